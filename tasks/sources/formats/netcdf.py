"""The one way NetCDF files are opened."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from schemas.errors import RefusedError

# The netCDF and HDF5 libraries crash when two threads are in them, even on different files.
NETCDF_LOCK = threading.RLock()

# netCDF-C reads the lost end of a truncated classic file as zeros, where SciPy refuses it.
ENGINES = {b"\x89HDF": "netcdf4", b"CDF\x01": "scipy", b"CDF\x02": "scipy"}


def magic_bytes(path: Path) -> bytes:
    """The first four bytes, which show a binary file's format."""
    with path.open("rb") as file:
        return file.read(4)


@contextmanager
def open_netcdf(path: Path, **options: Any) -> Iterator[xr.Dataset]:
    """Opens the file lazily. The lock is held until it is closed, so read every value inside the block."""
    engine = ENGINES.get(magic_bytes(path))
    if not engine:
        raise RefusedError("It is not a NetCDF file; fetch it again, and check that it is not an error page.")
    with NETCDF_LOCK, xr.open_dataset(path, engine=engine, decode_timedelta=False, **options) as dataset:
        yield dataset
