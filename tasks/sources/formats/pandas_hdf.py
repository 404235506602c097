"""A table in pandas' old fixed HDF5 layout, read without letting its pickle call anything."""

import io
import pickle

import h5py
import numpy as np
import pandas as pd

from schemas.errors import RefusedError

MAX_PICKLE_BYTES = 64 * 2**20
NUMPY_NAMES = {
    ("numpy.core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
}


class _Inert:
    """Takes the place of NumPy's array and type. The real ones can be made to treat any bytes as pointers."""

    state: tuple

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: tuple) -> None:
        self.state = state


class _TextUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if (module, name) in NUMPY_NAMES:
            return _Inert
        # How Python 3 writes bytes in protocol 2.
        if (module, name) == ("_codecs", "encode"):
            return _latin1_bytes
        raise RefusedError(
            f"Its table asks to run {module[:40]}.{name[:40]}, which no data needs; do not trust this file."
        )


def _latin1_bytes(text: str, _encoding: str) -> bytes:
    return str.encode(text, "latin1")


def _unpickled_text(content: np.ndarray) -> np.ndarray:
    if content.nbytes > MAX_PICKLE_BYTES:
        raise RefusedError(f"Its table holds more than {MAX_PICKLE_BYTES // 2**20} MB of text; split the file.")
    array = _TextUnpickler(io.BytesIO(content.tobytes()), encoding="latin1").load()
    _version, shape, _dtype, _is_fortran_order, cells = array.state
    return np.array([_text(cell) for cell in cells], object).reshape(shape)


def _text(cell: object) -> str:
    if not isinstance(cell, str | bytes | int):
        raise pickle.UnpicklingError(f"a cell of its table is a {type(cell).__name__}")
    return cell.decode("latin1") if isinstance(cell, bytes) else str(cell)


def read_fixed_table(group: h5py.Group, rows: int) -> pd.DataFrame:
    """The table in the group, which must have that many rows.

    Its columns come in blocks of one type, each with the list of its names.
    """
    block_names = sorted(name.removesuffix("_items") for name in group if name.endswith("_items"))
    return pd.concat([_read_block(group, name, rows) for name in block_names], axis="columns")


def _read_block(group: h5py.Group, block_name: str, rows: int) -> pd.DataFrame:
    columns = [_text(name) for name in group[f"{block_name}_items"][:].tolist()]
    stored = group[f"{block_name}_values"]
    is_pickled = h5py.check_vlen_dtype(stored.dtype)
    values = _unpickled_text(stored[0]) if is_pickled else stored[:]
    if values.size != rows * len(columns):
        raise RefusedError(
            f"It has {rows} frames and {values.size // len(columns)} rows to describe them; fetch it again."
        )
    return pd.DataFrame(values.reshape(rows, len(columns)), columns=columns)
