"""How wrong official forecasts are in track and intensity, as noise that is correlated in time."""

from dataclasses import dataclass

import numpy as np

from model.core.units import MS_PER_KNOT
from model.risk.fitted import fitted
from model.risk.plane import resampled

KM_PER_NMI = 1.852
# The leads of the fitted tables.
LEADS_H = np.array([0.0, 12, 24, 36, 48, 72, 96, 120])
# An analysis is not exact, so at lead 0 the errors are taken to have grown for this long already.
ERROR_AGE_AT_ANALYSIS_H = 3

# Only NHC's forecasts could be fitted. The others get NHC's Atlantic cone of 2018, which held two thirds of its track
# errors of 2013-2017, widened by a fifth. The radius at lead 0 is our own.
CONE_RADII_NMI = np.array([12.0, 26, 43, 56, 74, 103, 151, 198])
CONE_SHARE = 2 / 3
UNFITTED_CONE_RATIO = 1.2
# Track errors are not taken to go on changing with a predictor beyond these.
WIND_LIMITS_MS = (13, 65)
LATITUDE_LIMITS_DEG = (15, 45)
SPEED_LIMITS_KM_PER_H = (15, 60)

# The forecast winds of the table of intensity errors, and its quantiles as deviates of a standard normal distribution.
WINDS_KT = np.array([20.0, 30, 40, 50, 65, 80, 100, 125])
DEVIATES = np.array([-3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3])


@dataclass(frozen=True)
class CorrelatedNoise:
    """The source of the scenarios' errors. Every draw advances `random`, so the order of draws decides the result."""

    # None gives no noise at all.
    random: np.random.Generator | None
    scenario_count: int

    def draw(self, leads_h: np.ndarray, forgetting: float = 0.5) -> np.ndarray:
        """Scenario by lead: standard normal noise, correlated in time as `correlation` says.

        It is a scaled random walk, on a clock that `forgetting` speeds up or slows down.
        """
        shape = (self.scenario_count, len(leads_h))
        if self.random is None:
            return np.zeros(shape)
        clock = _ages_h(leads_h) ** (2 * forgetting)
        steps = self.random.standard_normal(shape) * np.sqrt(np.diff(clock, prepend=0))
        return steps.cumsum(axis=1) / np.sqrt(clock)

    def tail_factors(self, degrees_of_freedom: float) -> np.ndarray:
        """A column of one factor for each scenario, which turns its normal noise into Student's t."""
        if self.random is None:
            return np.ones((self.scenario_count, 1))
        return np.sqrt(degrees_of_freedom / self.random.chisquare(degrees_of_freedom, (self.scenario_count, 1)))


def correlation(earlier_h: np.ndarray, later_h: np.ndarray, forgetting: float) -> np.ndarray:
    """The correlation of the errors at two leads: the ratio of their ages to a power, a half for a random walk."""
    return (_ages_h(earlier_h) / _ages_h(later_h)) ** forgetting


def _ages_h(leads_h: np.ndarray) -> np.ndarray:
    return np.maximum(leads_h, 0) + ERROR_AGE_AT_ANALYSIS_H


def track_predictors(
    leads_h: np.ndarray, start_ms: np.ndarray, wind_ms: np.ndarray, latitude: np.ndarray, speed_km_per_h: np.ndarray
) -> np.ndarray:
    """Predictor by lead: what makes a forecast easier or harder than the usual one, for which they are 0."""
    start_strength = np.log(np.clip(start_ms, *WIND_LIMITS_MS) / 30)
    strength = np.log(wind_ms.clip(*WIND_LIMITS_MS) / 30)
    poleward = (np.abs(latitude).clip(*LATITUDE_LIMITS_DEG) - 20) / 10
    haste = np.log(speed_km_per_h.clip(*SPEED_LIMITS_KM_PER_H) / 20)
    lateness = leads_h.clip(0, LEADS_H[-1]) / LEADS_H[-1]
    return np.array([start_strength * (1 - lateness), strength, poleward, poleward * lateness, haste])


def track_scales_km(basin: str | None, leads_h: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """The scale of the track error along the track, then across it, by lead.

    `basin` is that of a forecast by NHC. Any other forecast gets the widened cone.
    """
    track = fitted("track")
    if basin not in track["basins"]:
        return np.tile(cone_scale_km(leads_h), (2, 1))
    usual_km = track["scales_km"][list(track["basins"]).index(basin)]
    return resampled(usual_km, LEADS_H, np.maximum(leads_h, 0), extends=True) * np.exp(track["weights"] @ predictors)


def persistence_scales_km(leads_h: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """The same for a storm that is carried on its last motion.

    It is fitted to best tracks, whose motion has been smoothed with hindsight. The cone is added for the noise of
    live fixes, and so a storm that loses its forecast never gets narrower errors.
    """
    persistence = fitted("persistence")
    (usual_km,) = persistence["scales_km"]
    at_leads_km = resampled(usual_km, LEADS_H, np.maximum(leads_h, 0), extends=True)
    return np.hypot(at_leads_km * np.exp(persistence["weights"] @ predictors), cone_scale_km(leads_h))


def cone_scale_km(leads_h: np.ndarray) -> np.ndarray:
    """By lead: the scale at which a circular t distribution has two thirds of its draws within the widened cone."""
    freedom = fitted("track")["degrees_of_freedom"]
    scales_per_radius = np.sqrt(freedom * ((1 - CONE_SHARE) ** (-2 / freedom) - 1))
    radii_nmi = resampled(CONE_RADII_NMI, LEADS_H, np.maximum(leads_h, 0), extends=True)
    return UNFITTED_CONE_RATIO * radii_nmi * KM_PER_NMI / scales_per_radius


def track_errors_km(
    leads_h: np.ndarray, scales_km: np.ndarray, heading_rad: np.ndarray, noise: CorrelatedNoise, fit: str = "track"
) -> tuple[np.ndarray, np.ndarray]:
    """Scenario by lead: the northward and the eastward error, with the tails and the memory of that fit.

    The noise is drawn by the compass and then stretched along the heading, so that a scenario stays on its own side
    of a track that turns back.
    """
    track = fitted(fit)
    tails = noise.tail_factors(track["degrees_of_freedom"])
    north = tails * noise.draw(leads_h, track["forgetting"])
    east = tails * noise.draw(leads_h, track["forgetting"])
    along_km, across_km = scales_km
    ahead_north, ahead_east = np.cos(heading_rad), np.sin(heading_rad)
    further_ahead_km = (along_km - across_km) * (north * ahead_north + east * ahead_east)
    return across_km * north + further_ahead_km * ahead_north, across_km * east + further_ahead_km * ahead_east


def intensity_quantiles_ms(leads_h: np.ndarray, wind_ms: np.ndarray | float) -> np.ndarray:
    """The true wind less the official one, at each of DEVIATES on a new last axis.

    `wind_ms` is the official wind, with the leads on its last axis. Below the table's weakest wind the errors shrink
    in proportion, so that a storm that has faded away stays so.
    """
    wind_kt = np.asarray(wind_ms) / MS_PER_KNOT + np.zeros(len(leads_h))
    # Deviate by wind by lead.
    table_kt = resampled(fitted("intensity")["quantiles_kt"].T, LEADS_H, leads_h)
    share_by_wind = np.stack([np.interp(wind_kt, WINDS_KT, row) for row in np.eye(len(WINDS_KT))], axis=-1)
    quantiles_kt = np.einsum("...lw,dwl->...ld", share_by_wind, table_kt)
    return MS_PER_KNOT * quantiles_kt * np.minimum(wind_kt / WINDS_KT[0], 1)[..., None]


def intensity_deviation_ms(leads_h: np.ndarray, wind_ms: np.ndarray | float) -> np.ndarray:
    """Half the width of the middle 68% of the intensity errors. Of normal ones, it would be the standard deviation."""
    lower_ms, upper_ms = np.moveaxis(intensity_quantiles_ms(leads_h, wind_ms)[..., np.abs(DEVIATES) == 1], -1, 0)
    return (upper_ms - lower_ms) / 2


def intensity_errors_ms(leads_h: np.ndarray, wind_ms: np.ndarray | float, noise: CorrelatedNoise) -> np.ndarray:
    """Scenario by lead: errors round an official wind, whose median is 0."""
    deviates = noise.draw(leads_h, fitted("intensity")["forgetting"])
    quantiles_ms = intensity_quantiles_ms(leads_h, wind_ms)
    by_lead = [np.interp(drawn, DEVIATES, lead_ms) for drawn, lead_ms in zip(deviates.T, quantiles_ms, strict=True)]
    return np.transpose(by_lead)
