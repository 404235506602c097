"""Zips and tars of a source's files."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from schemas.errors import CyclaneError

MAX_MEMBERS = 50_000
MAX_UNPACKED_BYTES = 512 * 2**20


def is_bundle(path: Path) -> bool:
    return zipfile.is_zipfile(path) or ".tar" in path.suffixes or path.suffix.lower() == ".tgz"


def unpack(bundle: Path, folder: Path) -> dict[str, Path]:
    """Writes each member into the folder, and returns the files by their names in the bundle, in order.

    Only the last part of a name is used, so that no member is written anywhere else.
    """
    files: dict[str, Path] = {}
    room_bytes = MAX_UNPACKED_BYTES
    try:
        for number, (name, member) in enumerate(_members(bundle)):
            content = member.read(room_bytes + 1)
            room_bytes -= len(content)
            if room_bytes < 0 or number >= MAX_MEMBERS:
                raise CyclaneError(
                    f"{bundle.name} holds over {MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES // 2**20} MB; split it."
                )
            file_name = PurePosixPath(name).name
            # macOS and editors leave hidden files beside the real ones.
            if file_name and not file_name.startswith("."):
                files[name] = folder / str(number) / file_name
                files[name].parent.mkdir(parents=True)
                files[name].write_bytes(content)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise CyclaneError(f"{bundle.name} cannot be unpacked ({cause}); fetch it again.") from None
    if not files:
        raise CyclaneError(f"{bundle.name} holds no file; give one that does.")
    return dict(sorted(files.items()))


def _members(bundle: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if zipfile.is_zipfile(bundle):
        with zipfile.ZipFile(bundle) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield entry.filename, archive.open(entry)
        return
    with tarfile.open(bundle) as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                yield member.name, content
