"""From a route's file, which may be packed, to its XML."""

import codecs
import re
import zipfile
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from schemas.errors import RefusedError
from tasks.sources.formats.errors import is_decoding_error
from tasks.sources.formats.text import MB, open_text
from tasks.voyage.routes.route import MAX_ROUTE_BYTES
from tasks.voyage.routes.unread import unread_notes

XML_SUFFIXES = (".rtz", ".gpx", ".xml")
ZIP_SUFFIXES = (".rtzp", ".zip")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".ods")
ZIP_MARK = b"PK\x03\x04"
OPENING_BYTES = 1000
DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]{0,100}\sencoding\s*=\s*["']([\w.-]{1,40})["']""")


def is_xml(path: Path, max_bytes: int = MAX_ROUTE_BYTES) -> bool:
    """True for XML, packed or not, by its name or by how it starts."""
    if path.suffix.lower() in XML_SUFFIXES or _is_zip(path):
        return True
    with open_text(path, None, max_bytes) as file:
        opening = file.buffer.read(OPENING_BYTES)
    return opening.lstrip(codecs.BOM_UTF8 + b" \r\n\t").startswith(b"<")


def unpack(path: Path) -> tuple[bytes, list[str]]:
    """The route's bytes, and a note on whatever else was packed with it."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise RefusedError("It is a spreadsheet's workbook; save the route's sheet as CSV.")
    if not _is_zip(path):
        with open_text(path, None, MAX_ROUTE_BYTES) as file:
            return file.buffer.read(), []
    _require_small(path.stat().st_size)
    try:
        with zipfile.ZipFile(path) as archive:
            return _route_in(archive)
    except Exception as error:
        if not is_decoding_error(error):
            raise
        raise RefusedError("It is a zip that is damaged or locked; export it again, or unzip it yourself.") from None


def parse_xml(content: bytes, encoding: str | None) -> Element:
    """The root element. The file is in the encoding that it declares, unless another is given."""
    encoding = encoding or _declared_encoding(content)
    try:
        # The XML parser cannot itself decode those of East Asia.
        return ElementTree.fromstring((content.decode(encoding) if encoding else content).lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise RefusedError("It has a DTD or entities, which no route needs; export it again without them.") from None
    except (LookupError, UnicodeError):
        raise RefusedError(f"It is not {encoding or 'UTF-8'} text; name its encoding with --encoding.") from None
    except (ParseError, ValueError) as error:
        raise RefusedError(f"It is not well-formed XML ({error}); export it again.") from None


def _declared_encoding(content: bytes) -> str | None:
    declaration = DECLARED_ENCODING.match(content.lstrip())
    if not declaration:
        return None
    encoding = declaration[1].decode()
    # .NET declares UTF-16 in files that it then saves as UTF-8. In true UTF-16 the declaration would not have matched.
    return "UTF-8" if encoding.upper() == "UTF-16" else encoding


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(ZIP_MARK)) == ZIP_MARK or path.suffix.lower() in ZIP_SUFFIXES


def _route_in(archive: zipfile.ZipFile) -> tuple[bytes, list[str]]:
    members = [member for member in archive.infolist() if _is_visible_file(member)]
    routes = [member for member in members if member.filename.lower().endswith((".rtz", ".gpx"))]
    if len(routes) != 1:
        raise RefusedError(f"It is a zip with {len(routes)} RTZ or GPX files; give one route, as RTZ, GPX or CSV.")
    (route,) = routes
    _require_small(route.file_size)
    # zipfile unpacks the other methods with no limit on memory.
    if route.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise RefusedError("It is a zip of an unusual kind; unzip it yourself.")
    with archive.open(route) as file:
        content = file.read(MAX_ROUTE_BYTES)
    return content, unread_notes([member.filename for member in members if member is not route])


def _is_visible_file(member: zipfile.ZipInfo) -> bool:
    """macOS packs a hidden file beside each real one."""
    return not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")


def _require_small(size_bytes: int) -> None:
    if size_bytes > MAX_ROUTE_BYTES:
        raise RefusedError(f"It holds more than {MAX_ROUTE_BYTES // MB} MB; give a file that holds only the route.")
