"""The storm that may form from an invest: how likely it is, and when and where it first blows a gale.

`python -m tests.benchmarks.fit_invests` fits it to JTWC's invests of 2021-2023, which are in the public domain.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from model.core.units import MS_PER_KNOT
from model.risk.climate import STEP_H
from model.risk.exposure import HORIZON_H, SCENARIOS
from model.risk.scenarios import Course
from model.risk.young_storms import Nursery, Onsets, chance_of

PROSPECTS_FILE = Path(__file__).with_name("invests.json")
# Nearly all the invests that were fitted to have winds in this range.
FITTED_WINDS_MS = (15 * MS_PER_KNOT, 30 * MS_PER_KNOT)


@dataclass(frozen=True)
class Prospects:
    """Each is an intercept and a slope by the invest's wind in m/s."""

    # For the log odds of a gale within five days.
    gale_weights: tuple[float, float]
    # For the log of the mean hours until it, which are exponentially distributed.
    delay_weights: tuple[float, float]

    def chance(self, wind_ms: np.ndarray | float) -> np.ndarray:
        intercept, slope = self.gale_weights
        return chance_of(intercept + slope * np.clip(wind_ms, *FITTED_WINDS_MS))

    def mean_delay_h(self, wind_ms: np.ndarray | float) -> np.ndarray:
        intercept, slope = self.delay_weights
        return np.exp(intercept + slope * np.clip(wind_ms, *FITTED_WINDS_MS))


@cache
def fitted_prospects() -> Prospects:
    return Prospects(**json.loads(PROSPECTS_FILE.read_text()))


@dataclass(frozen=True)
class Invest:
    """An invest's last fix. Its hour counts from the scenarios' start."""

    hour: float
    latitude: float
    longitude: float
    wind_ms: float

    @property
    def course(self) -> Course:
        return Course(*np.array([[self.hour], [self.latitude], [self.longitude], [self.wind_ms]]))


def invest_onsets(invest: Invest, nursery: Nursery, random: np.random.Generator) -> Onsets:
    """The first gales of the scenarios in which it becomes a storm. Until then it moves as storms there do."""
    prospects = fitted_prospects()
    count = round(SCENARIOS * float(prospects.chance(invest.wind_ms)))
    owners = random.choice(SCENARIOS, count, replace=False)
    delays_h = np.minimum(random.exponential(prospects.mean_delay_h(invest.wind_ms), count), HORIZON_H)
    steps = np.rint(delays_h / STEP_H).astype(int)
    starts = np.full(count, invest.latitude), np.full(count, invest.longitude)
    latitude, longitude = nursery.tracks(*starts, steps.max(), random)
    rows = np.arange(count)
    return Onsets(owners, invest.hour + delays_h, latitude[rows, steps], longitude[rows, steps])
