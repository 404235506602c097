"""Samples as index windows over arrays, their scaling, and the ensembles forecast for them."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

MAX_DEVIATIONS = 8.0

# Each stream's windows, and each array that has one row per sample, by name.
TensorBatch = dict[str, Tensor]


@dataclass(frozen=True)
class Stream:
    """One modality. Each record is held once, however many windows it is in."""

    # Record by channel; NaN where a value is missing.
    records: np.ndarray
    # Sample by step, oldest first: the record, or -1 where there is none.
    windows: np.ndarray

    @property
    def used(self) -> np.ndarray:
        """The records that some window holds."""
        return np.unique(self.windows[self.windows >= 0])

    def values(self) -> np.ndarray:
        """Sample by step by channel. This is a copy, so it is for streams of a few numbers."""
        return np.vstack([self.records, np.full(self.records.shape[1], np.nan, np.float32)])[self.windows]


@dataclass(frozen=True)
class Samples:
    issued_at: np.ndarray
    # The wind at the issue time, and what is known then beside the streams.
    current_ms: np.ndarray
    streams: dict[str, Stream]
    facts: dict[str, np.ndarray] = field(default_factory=dict)
    # Only training and scoring have these. The target is sample by lead, NaN where unknown.
    target_ms: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    hindsight: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.issued_at)

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        """Some of the samples, sharing the same records."""
        return Samples(
            self.issued_at[rows],
            self.current_ms[rows],
            {name: replace(stream, windows=stream.windows[rows]) for name, stream in self.streams.items()},
            {name: values[rows] for name, values in self.facts.items()},
            self.target_ms[rows] if len(self.target_ms) else self.target_ms,
            {name: values[rows] for name, values in self.hindsight.items()},
        )

    @property
    def change_ms(self) -> np.ndarray:
        return self.target_ms - self.current_ms[:, None]

    def digest(self) -> str:
        """The same for the same content."""
        arrays = [self.issued_at.astype("datetime64[h]").astype(int), self.current_ms, self.target_ms]
        arrays += [array for stream in self.streams.values() for array in (stream.records, stream.windows)]
        digest = hashlib.sha256()
        for array in (*arrays, *self.facts.values(), *self.hindsight.values()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


@dataclass(frozen=True)
class Ensemble:
    # Sample by lead by member. Members 2k and 2k + 1 may be a mirrored pair.
    members_ms: np.ndarray
    # Sample by lead: a baseline's own forecast, round which its members only spread.
    point_ms: np.ndarray | None = None
    # Sample by lead: the chance that the storm has dissipated by then.
    dissipation: np.ndarray | None = None
    # Per sample: the chance of rapid intensification, from a method that does not count its members.
    intensification: np.ndarray | None = None


@dataclass(frozen=True)
class Scale:
    centre: list[float]
    spread: list[float]

    @classmethod
    def fit(cls, values: np.ndarray, is_range: bool = False) -> "Scale":
        """Per column. One that never varies, or was never seen, gets no spread and is ignored from then on."""
        seen = np.ma.masked_invalid(values.astype(float))
        centre, spread = (seen.min(0), np.ma.ptp(seen, 0)) if is_range else (seen.mean(0), seen.std(0))
        return cls(centre.filled(0).tolist(), np.where(spread.filled(0) > 1e-9, spread.filled(0), 0).tolist())

    def apply(self, values: np.ndarray) -> np.ndarray:
        spread = np.array(self.spread, np.float32)
        scaled = (values - np.array(self.centre, np.float32)) / np.where(spread > 0, spread, np.float32("nan"))
        # A place or a storm unlike any in training must not run away.
        return scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS).astype(np.float32, copy=False)


@dataclass(frozen=True)
class Scaling:
    """What a model keeps of its training samples, beside its weights."""

    # The target's, and one for each input that the model takes.
    scales: dict[str, Scale]
    # The waypoints that it learnt, if it tells them apart.
    places: list[str] = field(default_factory=list)


class DeviceSamples:
    """Samples that stay on a device, from which batches are gathered."""

    def __init__(self, streams: dict[str, Stream], arrays: dict[str, np.ndarray], device: torch.device) -> None:
        def place(array: np.ndarray) -> Tensor:
            array = array.astype(np.float32) if array.dtype == float else array
            return torch.as_tensor(np.require(array, requirements=["C", "W"]), device=device)

        self.streams = {name: (place(stream.records), place(stream.windows)) for name, stream in streams.items()}
        self.arrays = {name: place(array) for name, array in arrays.items()}

    def __getitem__(self, rows: Tensor) -> TensorBatch:
        batch = {name: array[rows] for name, array in self.arrays.items()}
        for name, (records, windows) in self.streams.items():
            window = windows[rows]
            values = records[window].float() if len(records) else records.new_empty(*window.shape, *records.shape[1:])
            batch[name] = values.float().masked_fill_(
                (window < 0).view(*window.shape, *[1] * (records.dim() - 1)), np.nan
            )
        return batch


def with_flags(values: Tensor) -> Tensor:
    """Zeros for missing values, then a flag for each channel, so that a gap is not read as an average."""
    return torch.cat([values.nan_to_num(), values.isnan().to(values.dtype)], dim=-1)


def known_mean(values: Tensor, is_known: Tensor) -> Tensor:
    is_known = is_known.expand_as(values)
    return torch.where(is_known, values, 0.0).sum() / is_known.sum().clamp(min=1)
