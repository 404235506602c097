"""Zips and tars of a source's files."""

import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from schemas.errors import CyclaneError
from tasks.sources.formats.errors import is_decoding_error

MAX_MEMBERS = 50_000
MAX_UNPACKED_BYTES = 512 * 2**20


def is_bundle(path: Path) -> bool:
    """True for a zip, known by its content, or a tar, known by its name."""
    return zipfile.is_zipfile(path) or ".tar" in path.suffixes or path.suffix.lower() == ".tgz"


def unpack(bundle: Path, folder: Path) -> dict[str, Path]:
    """Writes each member into the folder, and returns the files by their names in the bundle, in order.

    Only the last part of a name is used, so that no member is written anywhere else.
    """
    try:
        files = _write_members(bundle, folder)
    except Exception as error:
        if not is_decoding_error(error):
            raise
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise CyclaneError(f"{bundle.name} cannot be unpacked ({cause}); fetch it again.") from None
    if not files:
        raise CyclaneError(f"{bundle.name} holds no file; give one that does.")
    return dict(sorted(files.items()))


def _write_members(bundle: Path, folder: Path) -> dict[str, Path]:
    files = {}
    bytes_left = MAX_UNPACKED_BYTES
    for number, (name, member) in enumerate(_members(bundle)):
        content = member.read(bytes_left + 1)
        bytes_left -= len(content)
        if bytes_left < 0 or number >= MAX_MEMBERS:
            raise CyclaneError(
                f"{bundle.name} holds over {MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES // 2**20} MB; split it."
            )
        file_name = PurePosixPath(name).name
        # macOS and editors leave hidden files beside the real ones.
        if file_name and not file_name.startswith("."):
            path = folder / str(number) / file_name
            path.parent.mkdir(parents=True)
            path.write_bytes(content)
            files[name] = path
    return files


def _members(bundle: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if zipfile.is_zipfile(bundle):
        with zipfile.ZipFile(bundle) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield entry.filename, archive.open(entry)
        return
    with tarfile.open(bundle) as tar:
        for member in tar:
            content = tar.extractfile(member) if member.isfile() else None
            if content:
                yield member.name, content
