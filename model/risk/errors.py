"""How wrong official forecasts are, from published figures, as noise that is correlated in time."""

from dataclasses import dataclass

import numpy as np

from model.core.units import MS_PER_KNOT
from model.risk.plane import resampled

KM_PER_NMI = 1.852
# NHC's Atlantic cone of 2018, which held two thirds of its track errors of 2013-2017. The first is our own.
CONE_LEADS_H = np.array([0.0, 3, 12, 24, 36, 48, 72, 96, 120])
CONE_RADII_NMI = np.array([12.0, 16, 26, 43, 56, 74, 103, 151, 198])
# A circular normal distribution holds two thirds of its draws within this many standard deviations, 1.48.
DEVIATIONS_PER_CONE_RADIUS = np.sqrt(2 * np.log(3))
# Four West Pacific centres' mean intensity error at 24 h in 2012 was 8 to 9 kt.
INTENSITY_ERROR_MS = 9 * MS_PER_KNOT
INTENSITY_ERROR_LEAD_H = 24
# A normal distribution's standard deviation is 1.25 times its mean absolute error.
DEVIATION_PER_MEAN_ERROR = np.sqrt(np.pi / 2)
# The rest are assumptions, which docs/voyages.md lists.
INTENSITY_ERROR_LEVELS_OFF_H = 72
FULL_ERROR_ABOVE_MS = 60 * MS_PER_KNOT
# An analysis is not exact, so at lead 0 the errors are taken to have grown for this long already.
ERROR_AGE_AT_ANALYSIS_H = 3


@dataclass(frozen=True)
class CorrelatedNoise:
    """The source of the scenarios' errors. Every draw advances `random`, so the order of draws decides the result."""

    # None gives no noise at all.
    random: np.random.Generator | None
    scenario_count: int

    def draw(self, leads_h: np.ndarray) -> np.ndarray:
        """Scenario by lead: standard normal noise, correlated in time.

        It is a scaled random walk, so two leads correlate as the square root of their ratio.
        """
        shape = (self.scenario_count, len(leads_h))
        if self.random is None:
            return np.zeros(shape)
        ages_h = np.maximum(leads_h, 0) + ERROR_AGE_AT_ANALYSIS_H
        intervals_h = np.diff(ages_h, prepend=0)
        steps = self.random.standard_normal(shape) * np.sqrt(intervals_h)
        return steps.cumsum(axis=1) / np.sqrt(ages_h)


def track_deviation_km(leads_h: np.ndarray) -> np.ndarray:
    """The standard deviation of NHC's track error at each lead, northward and eastward alike."""
    radii_nmi = resampled(CONE_RADII_NMI, CONE_LEADS_H, np.maximum(leads_h, 0), extends=True)
    return radii_nmi * KM_PER_NMI / DEVIATIONS_PER_CONE_RADIUS


def intensity_deviation_ms(leads_h: np.ndarray, wind_ms: np.ndarray | float) -> np.ndarray:
    """The standard deviation of the official intensity error at each lead.

    It grows as the square root of the lead, and is smaller for a weak storm.
    """
    ages_h = leads_h.clip(0, INTENSITY_ERROR_LEVELS_OFF_H) + ERROR_AGE_AT_ANALYSIS_H
    growth = np.sqrt(ages_h / (INTENSITY_ERROR_LEAD_H + ERROR_AGE_AT_ANALYSIS_H))
    share_of_full_error = np.minimum(wind_ms / FULL_ERROR_ABOVE_MS, 1)
    return DEVIATION_PER_MEAN_ERROR * INTENSITY_ERROR_MS * growth * share_of_full_error
