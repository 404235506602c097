"""Tells a file that cannot be decoded from a machine that cannot read it."""

import csv
import errno
import json
import pickle
import traceback
import zlib

import deflate

# What the operating system says of a path, a disk or a mount, whatever the file holds. EINVAL is not among them:
# a damaged offset within a file gives that.
LOCAL_ERRNOS = {
    errno.EACCES,
    errno.EAGAIN,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EIO,
    errno.EISDIR,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOENT,
    errno.ENOMEM,
    errno.ENOSPC,
    errno.EPERM,
    errno.EROFS,
    errno.ESTALE,
}
# These decoders have errors of their own.
DECODING_ERRORS = (
    csv.Error,
    deflate.DeflateError,
    EOFError,
    json.JSONDecodeError,
    pickle.UnpicklingError,
    UnicodeError,
    zlib.error,
)
# These meet damage with ValueError, KeyError and the like, just as a bug would show itself. Most also decode lazily,
# in the midst of a reader's own code. So their errors are known by where they arose.
DECODING_LIBRARIES = (
    "eccodes",
    "gribapi",
    "gzip",
    "h5py",
    "netCDF4",
    "scipy.io",
    "tarfile",
    "xarray.backends",
    "xarray.coding",
    "zipfile",
)


def is_local_io_error(error: Exception) -> bool:
    """True for a missing file, a lack of permission, a full or failing disk and the like."""
    return isinstance(error, OSError) and error.errno in LOCAL_ERRNOS


def is_decoding_error(error: Exception) -> bool:
    """True if a format's library raised the error over what a file holds."""
    if is_local_io_error(error):
        return False
    if isinstance(error, DECODING_ERRORS):
        return True
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(_is_in_decoding_library(module) for module in modules)


def _is_in_decoding_library(module: str) -> bool:
    return any(module == library or module.startswith(f"{library}.") for library in DECODING_LIBRARIES)
