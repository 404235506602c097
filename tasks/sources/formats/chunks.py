"""A NetCDF-4 variable that is one deflated chunk, inflated by libdeflate, which is twice as fast as zlib."""

from pathlib import Path

import deflate
import h5py
import numpy as np

DEFLATED = [h5py.h5z.FILTER_DEFLATE]
SHUFFLED_THEN_DEFLATED = [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]


def read_only_chunk(path: Path, name: str) -> np.ndarray | None:
    """The variable's 16-bit integers as they are stored. None if it is laid out in any other way."""
    if not h5py.is_hdf5(path):
        return None
    with h5py.File(path, locking=False) as file:
        variable = file[name]
        if not _is_one_deflated_chunk(variable):
            return None
        shape = variable.shape
        inflated_bytes = variable.nbytes
        is_shuffled = _filters(variable) == SHUFFLED_THEN_DEFLATED
        _, deflated = variable.id.read_direct_chunk((0,) * len(shape))
    inflated = np.frombuffer(deflate.zlib_decompress(deflated, inflated_bytes), np.uint8)
    if is_shuffled:
        # The shuffle stores every value's low byte, and then every value's high byte.
        inflated = np.column_stack(np.split(inflated, 2))
    return inflated.view("<i2").reshape(shape)


def _is_one_deflated_chunk(variable: h5py.Dataset) -> bool:
    if variable.dtype != "<i2" or variable.chunks != variable.shape:
        return False
    if _filters(variable) not in (DEFLATED, SHUFFLED_THEN_DEFLATED):
        return False
    if not variable.id.get_num_chunks():
        return False
    # The mask lists the filters that were skipped for this chunk.
    return not variable.id.get_chunk_info(0).filter_mask


def _filters(variable: h5py.Dataset) -> list[int]:
    layout = variable.id.get_create_plist()
    return [layout.get_filter(place)[0] for place in range(layout.get_nfilters())]
