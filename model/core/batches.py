"""Samples as tensors: batches gathered on a device, and arithmetic that allows for their missing values."""

import numpy as np
import torch
from torch import Tensor

from model.core.samples import Stream

# Each stream's windows, and each array that has one row per sample, by name.
TensorBatch = dict[str, Tensor]


class DeviceSamples:
    """Samples that stay on a device, from which batches are gathered."""

    def __init__(self, streams: dict[str, Stream], arrays: dict[str, np.ndarray], device: torch.device) -> None:
        self.records = {name: _to_tensor(stream.records, device) for name, stream in streams.items()}
        self.windows = {name: _to_tensor(stream.windows, device) for name, stream in streams.items()}
        self.arrays = {name: _to_tensor(array, device) for name, array in arrays.items()}

    def __getitem__(self, rows: Tensor) -> TensorBatch:
        batch = {name: array[rows] for name, array in self.arrays.items()}
        for name, records in self.records.items():
            batch[name] = _gather_windows(records, self.windows[name][rows])
        return batch


def _to_tensor(array: np.ndarray, device: torch.device) -> Tensor:
    if array.dtype == np.float64:
        array = array.astype(np.float32)
    # torch shares an array's memory, and warns if that is read-only.
    array = np.require(array, requirements=["C_CONTIGUOUS", "WRITEABLE"])
    return torch.as_tensor(array, device=device)


def _gather_windows(records: Tensor, windows: Tensor) -> Tensor:
    """Sample by step by a record's own axes, with NaN where a window has no record."""
    if not len(records):
        shape = (*windows.shape, *records.shape[1:])
        return torch.full(shape, torch.nan, dtype=torch.float32, device=records.device)
    values = records[windows].float()
    record_axes = [1] * (records.dim() - 1)
    is_missing = (windows < 0).view(*windows.shape, *record_axes)
    return values.masked_fill_(is_missing, torch.nan)


def with_flags(values: Tensor) -> Tensor:
    """Returns the channels with zeros for missing values, then a flag for each, so that no gap passes for a mean."""
    return torch.cat([values.nan_to_num(), values.isnan().to(values.dtype)], dim=-1)


def known_mean(values: Tensor, is_known: Tensor) -> Tensor:
    """Returns the mean of the values that are known, or 0 if none is."""
    is_known = is_known.expand_as(values)
    total = torch.where(is_known, values, 0.0).sum()
    return total / is_known.sum().clamp(min=1)
