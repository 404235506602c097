"""Some variables of a remote NetCDF-4 file, by HTTP range requests."""

import io
from pathlib import Path
from typing import Any

import h5py
import requests

from schemas.errors import CyclaneError
from schemas.settings import Settings
from tasks.sources.clients import http

BLOCK_BYTES = 64 * 2**10
MAX_VARIABLE_BYTES = 256 * 2**20
ATTRIBUTES = ("scale_factor", "add_offset", "_FillValue", "missing_value", "valid_range", "units", "calendar")
AXES = ("time", "lat", "lon")


class _SeekableUrl(io.RawIOBase):
    """A remote file that h5py can seek in. Its metadata is scattered, so small reads fetch whole blocks."""

    def __init__(self, settings: Settings, session: requests.Session, url: str, head: bytes, size: int) -> None:
        self.settings = settings
        self.session = session
        self.url = url
        self.size = size
        self.position = 0
        # The blocks fetched so far, by their first byte.
        self.blocks = {0: head}

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}
        self.position = origins[whence] + offset
        return self.position

    def readinto(self, buffer: Any) -> int:
        stop = min(self.position + len(buffer), self.size)
        content = self._from_blocks(self.position, stop)
        buffer[: len(content)] = content
        self.position += len(content)
        return len(content)

    def fetch(self, start: int, stop: int) -> bytes:
        """Exactly those bytes, in one request."""
        body = io.BytesIO()
        response = http.get(self.settings, self.session, self.url, body, range(start, stop))
        if response.headers.get("Content-Range") != f"bytes {start}-{stop - 1}/{self.size}":
            raise ValueError("the file changed while it was read")
        return body.getvalue()

    def _from_blocks(self, start: int, stop: int) -> bytes:
        skipped = start % BLOCK_BYTES
        block_starts = range(start - skipped, stop, BLOCK_BYTES)
        for block_start in block_starts:
            if block_start not in self.blocks:
                self.blocks[block_start] = self.fetch(block_start, min(block_start + BLOCK_BYTES, self.size))
        content = b"".join(self.blocks[block_start] for block_start in block_starts)
        return content[skipped : skipped + stop - start]


def fetch_variables(settings: Settings, url: str, names: list[str], target: Path) -> None:
    """Saves a small NetCDF file with the first variable, its axes, and those of the rest that exist.

    A server without ranges sends the whole file.
    """
    with http.explained(url), requests.Session() as session:
        with target.open("wb") as file:
            response = http.get(settings, session, url, file, range(BLOCK_BYTES))
        if response.status_code == http.WHOLE_FILE:
            return
        head = target.read_bytes()
        try:
            _, _, size = response.headers["Content-Range"].rpartition("/")
            copy = _copy_file(_SeekableUrl(settings, session, url, head, int(size)), names)
        except (requests.RequestException, InterruptedError):
            raise
        except (OSError, KeyError, ValueError, RuntimeError, TypeError) as error:
            cause = " ".join(str(error).split())[:150]
            raise CyclaneError(f"{http.without_password(url)} is damaged ({cause}); try again later.") from None
    target.write_bytes(copy)


def _copy_file(remote: _SeekableUrl, names: list[str]) -> bytes:
    content = io.BytesIO()
    with h5py.File(remote, "r") as source, h5py.File(content, "w") as copy:
        for axis in AXES:
            copy.create_dataset(axis, data=source[axis][:], track_times=False).make_scale(axis)
        required_name = names[0]
        for name in names:
            if name == required_name or name in source:
                _copy_variable(remote, source[name], copy)
        for name in copy:
            attributes = source[name].attrs
            copy[name].attrs.update({key: attributes[key] for key in ATTRIBUTES if key in attributes})
    return content.getvalue()


def _copy_variable(remote: _SeekableUrl, original: h5py.Dataset, copy: h5py.File) -> None:
    """Chunks are copied still compressed, and fetched while no HDF5 call holds that library's one lock."""
    axis_lengths = tuple(len(copy[axis]) for axis in AXES)
    if original.nbytes > MAX_VARIABLE_BYTES or original.shape != axis_lengths:
        raise ValueError(f"{original.name} has the shape {original.shape}")
    variable = copy.create_dataset_like(original.name, original, track_times=False)
    for place, axis in enumerate(AXES):
        variable.dims[place].attach_scale(copy[axis])
    if original.chunks:
        _copy_chunks(remote, original, variable)
    else:
        variable[...] = original[...]


def _copy_chunks(remote: _SeekableUrl, original: h5py.Dataset, variable: h5py.Dataset) -> None:
    chunks = [original.id.get_chunk_info(number) for number in range(original.id.get_num_chunks())]
    if not chunks:
        return
    # A variable's chunks lie together, so one request brings them all.
    start = min(chunk.byte_offset for chunk in chunks)
    stop = max(chunk.byte_offset + chunk.size for chunk in chunks)
    span = remote.fetch(start, stop)
    for chunk in chunks:
        offset = chunk.byte_offset - start
        variable.id.write_direct_chunk(chunk.chunk_offset, span[offset : offset + chunk.size], chunk.filter_mask)
