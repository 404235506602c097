"""The fine-grained timestamp encoder (section 4.2.2)."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

# Season, month, day, hour, minute, second.
PERIODS = (4.0, 12.0, 31.0, 24.0, 60.0, 60.0)
DAY_FIELD = 2


def calendar_fields(times: np.ndarray) -> np.ndarray:
    """Returns section 3.1's six fields, on a new last axis."""
    month_start = times.astype("datetime64[M]")
    day_start = times.astype("datetime64[D]")
    month = month_start.astype(int) % 12 + 1
    # The paper's example makes October season 3, so March to May is season 1.
    season = (month - 3) % 12 // 3 + 1
    day = (day_start - month_start).astype(int) + 1
    second_of_day = (times - day_start).astype("timedelta64[s]").astype(int)
    minute_of_day, second = np.divmod(second_of_day, 60)
    hour, minute = np.divmod(minute_of_day, 60)
    return np.stack([season, month, day, hour, minute, second], axis=-1)


def printed_frequencies(width: int) -> Tensor:
    """Field by wave: the frequencies of Eq. 10 as printed. Its waves do not repeat with the field's period."""
    periods = torch.tensor(PERIODS)[:, None]
    exponents = 2 * torch.arange(width // 2) / width
    return 2 * math.pi / periods**exponents


def harmonic_frequencies(width: int) -> Tensor:
    """Field by wave: whole multiples of each field's own frequency, so that 23:00 lies next to 00:00."""
    periods = torch.tensor(PERIODS)[:, None]
    multiples = torch.arange(1, width // 2 + 1)
    frequencies = 2 * math.pi * multiples / periods
    # The day of the month says nothing of the weather, and would only identify the sample.
    frequencies[DAY_FIELD] = 0
    return frequencies


def field_waves(fields: Tensor, frequencies: Tensor) -> Tensor:
    """Each field as sines at the even positions and cosines at the odd: Eq. 10."""
    angle_rad = fields[..., None] * frequencies
    return torch.stack([angle_rad.sin(), angle_rad.cos()], dim=-1).flatten(-2)


class TimestampEncoder(nn.Module):
    frequencies: Tensor

    def __init__(self, waves: Literal["printed", "harmonic"], field_width: int, width: int) -> None:
        super().__init__()
        frequencies = printed_frequencies(field_width) if waves == "printed" else harmonic_frequencies(field_width)
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.mix = nn.Linear(len(PERIODS) * field_width, width, bias=False)

    def forward(self, fields: Tensor) -> Tensor:
        """Mixes the waves of all six fields into one vector: Eq. 9."""
        waves = field_waves(fields, self.frequencies)
        return self.mix(waves.flatten(-2))
