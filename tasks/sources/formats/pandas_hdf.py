"""A table in pandas' old fixed HDF5 layout, read without letting its pickle call anything."""

import io
import pickle

import h5py
import numpy as np
import pandas as pd

from schemas.errors import RefusedError

MAX_PICKLE_BYTES = 64 * 2**20
NUMPY_NAMES = {
    *((f"numpy.{core}.multiarray", "_reconstruct") for core in ("core", "_core")),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
}


class _Inert:
    """Stands for NumPy's array and type. The real ones can be made to treat any bytes as pointers."""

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
            return lambda text, _: str.encode(text, "latin1")
        raise RefusedError(
            f"Its table asks to run {module[:40]}.{name[:40]}, which no data needs; do not trust this file."
        )


def _unpickled_text(content: np.ndarray) -> np.ndarray:
    if content.nbytes > MAX_PICKLE_BYTES:
        raise RefusedError(f"Its table holds more than {MAX_PICKLE_BYTES // 2**20} MB of text; split the file.")
    _, shape, _, _, cells = _TextUnpickler(io.BytesIO(content.tobytes()), encoding="latin1").load().state
    return np.array([_text(cell) for cell in cells], object).reshape(shape)


def _text(cell: object) -> str:
    if not isinstance(cell, str | bytes | int):
        raise ValueError(f"a cell of its table is a {type(cell).__name__}")
    return cell.decode("latin1") if isinstance(cell, bytes) else str(cell)


def read_fixed_table(group: h5py.Group, rows: int) -> pd.DataFrame:
    """Columns come in blocks of one type, each with the list of its names."""
    blocks = []
    for key in sorted(name.removesuffix("_items") for name in group if name.endswith("_items")):
        names, stored = [_text(name) for name in group[f"{key}_items"][:].tolist()], group[f"{key}_values"]
        values = _unpickled_text(stored[0]) if h5py.check_vlen_dtype(stored.dtype) else stored[:]
        if values.size != rows * len(names):
            raise RefusedError(
                f"It has {rows} frames and {values.size // len(names)} rows to describe them; fetch it again."
            )
        blocks.append(pd.DataFrame(values.reshape(rows, len(names)), columns=names))
    return pd.concat(blocks, axis="columns")
