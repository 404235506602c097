"""A NetCDF-4 variable that is one deflated chunk, inflated by libdeflate, which is twice as fast as zlib."""

from pathlib import Path

import deflate
import h5py
import numpy as np

DEFLATED = [h5py.h5z.FILTER_DEFLATE]
SHUFFLED_THEN_DEFLATED = [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]


def read_only_chunk(path: Path, name: str) -> np.ndarray | None:
    """Its 16-bit integers as they are stored. None if it is laid out in any other way."""
    if not h5py.is_hdf5(path):
        return None
    with h5py.File(path, locking=False) as file:
        variable, shape = file[name], file[name].shape
        layout = variable.id.get_create_plist()
        filters = [layout.get_filter(place)[0] for place in range(layout.get_nfilters())]
        if variable.dtype != "<i2" or variable.chunks != shape or filters not in (DEFLATED, SHUFFLED_THEN_DEFLATED):
            return None
        if not variable.id.get_num_chunks() or variable.id.get_chunk_info(0).filter_mask:
            return None
        size, (_, content) = variable.nbytes, variable.id.read_direct_chunk((0,) * len(shape))
    inflated = np.frombuffer(deflate.zlib_decompress(content, size), np.uint8)
    if filters == SHUFFLED_THEN_DEFLATED:
        inflated = np.column_stack(np.split(inflated, 2))
    return inflated.view("<i2").reshape(shape)
