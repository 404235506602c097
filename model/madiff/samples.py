"""Samples as index windows over arrays, and their scaling."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from model.madiff.config import LOOK_BACK_H, MadiffConfig
from model.madiff.timestamps import calendar_fields

# Standardised inputs stop here, so that a place or a storm unlike any in training cannot run away.
MAX_DEVIATIONS = 8.0


@dataclass(frozen=True)
class Stream:
    """One modality. Each record is held once, however many windows it is in."""

    # Record by channel; NaN where a value is missing.
    records: np.ndarray
    # Sample by step, oldest first: the record, or -1 where there is none.
    windows: np.ndarray


@dataclass(frozen=True)
class Samples:
    issued_at: np.ndarray
    # "surface" is always there, with the wind in m/s as its first channel and present at the issue time.
    streams: dict[str, Stream]
    # Sample by lead, NaN where unknown. Only training and scoring have these two.
    target_ms: np.ndarray | None = None
    # Sample by lead by (distance km, maximum wind m/s, radius of maximum wind km), for Eq. 7.
    storm_ahead: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.issued_at)

    @property
    def current_ms(self) -> np.ndarray:
        surface = self.streams["surface"]
        return surface.records[surface.windows[:, -1], 0]


@dataclass(frozen=True)
class Scale:
    centre: list[float]
    spread: list[float]

    @classmethod
    def fit(cls, values: np.ndarray, is_range: bool) -> "Scale":
        """Per column. One that never varies, or was never seen, gets no spread and is ignored from then on."""
        seen = np.ma.masked_invalid(values.astype(float))
        centre, spread = (seen.min(0), np.ma.ptp(seen, 0)) if is_range else (seen.mean(0), seen.std(0))
        return cls(centre.filled(0).tolist(), np.where(spread.filled(0) > 1e-9, spread.filled(0), 0).tolist())

    def apply(self, values: np.ndarray) -> np.ndarray:
        spread = np.array(self.spread)
        return ((values - np.array(self.centre)) / np.where(spread > 0, spread, np.nan)).astype(np.float32)


def _anchor_ms(samples: Samples, config: MadiffConfig) -> np.ndarray:
    return samples.current_ms if config.scaling == "change" else np.zeros(len(samples), np.float32)


def fit_scales(train: Samples, config: MadiffConfig) -> dict[str, Scale]:
    """From the records that training samples use, and no others. The paper leaves encoded features unscaled."""
    assert train.target_ms is not None
    is_range = config.scaling == "range"
    scales = {}
    for name, stream in train.streams.items():
        used = stream.records[np.unique(stream.windows[stream.windows >= 0])]
        channels = used.shape[1]
        is_raw = is_range and name in ("image", "text")
        scales[name] = Scale([0.0] * channels, [1.0] * channels) if is_raw else Scale.fit(used, is_range)
    target = Scale.fit(train.target_ms - _anchor_ms(train, config)[:, None], is_range)
    if is_range:
        target = Scale(
            scales["surface"].centre[:1] * len(target.centre), scales["surface"].spread[:1] * len(target.centre)
        )
    return scales | {"target": Scale(target.centre, [max(spread, 0.01) for spread in target.spread])}


@dataclass(frozen=True)
class Batch:
    # Sample by step by channel, scaled; NaN where missing.
    inputs: dict[str, Tensor]
    # Sample by hour of the look-back by calendar field.
    calendar: Tensor
    # What the path is measured from, m/s.
    anchor_ms: Tensor


class Inputs:
    """Scaled samples on a device, from which batches are gathered."""

    def __init__(self, samples: Samples, scales: dict[str, Scale], config: MadiffConfig, device: torch.device) -> None:
        self.streams = {}
        for name, stream in samples.streams.items():
            records = scales[name].apply(stream.records)
            if config.scaling == "change":
                records = records.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
            # Index -1 finds this last record, which is all missing.
            records = np.vstack([records, np.full((1, records.shape[1]), np.nan, np.float32)])
            self.streams[name] = (torch.tensor(records, device=device), torch.tensor(stream.windows, device=device))
        times, issue_numbers = np.unique(samples.issued_at, return_inverse=True)
        look_back = times[:, None] + np.arange(-LOOK_BACK_H, 1) * np.timedelta64(1, "h")
        self.calendars = torch.tensor(calendar_fields(look_back), dtype=torch.float32, device=device)
        self.issue_numbers = torch.tensor(issue_numbers, device=device)
        self.anchor_ms = torch.tensor(_anchor_ms(samples, config), dtype=torch.float32, device=device)

    def __getitem__(self, rows: Tensor) -> Batch:
        inputs = {name: records[windows[rows]] for name, (records, windows) in self.streams.items()}
        return Batch(inputs, self.calendars[self.issue_numbers[rows]], self.anchor_ms[rows])
