"""Fits model/risk/seas.json to NHC's advisories and NDBC's buoys up to 2019, and makes model/risk/wide_land.npz.

CYCLANE_HOME must hold HURDAT2, and REAL_DATA the folders nhc/ and ndbc/.

python -m tests.benchmarks.fit_seas
"""

import json
from dataclasses import asdict, dataclass, fields, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit, least_squares, minimize
from scipy.special import log_ndtr

from model.risk import seas, shelter
from model.risk.plane import moved
from model.risk.scenarios import GALE_MS
from model.risk.seas import Forcing, SeasFit, corrected, forcing_of, own_part_m, surprises, typical_seas
from model.risk.vortex import QUADRANT_EAST, QUADRANT_NORTH
from schemas.tables.live import SEAS_RADII
from tasks.risk.weather import HIGH_SEAS_M
from tasks.sources import geography
from tests.benchmarks import sea_records
from tests.benchmarks.adecks import PUBLISHED_AFTER_H
from tests.benchmarks.sea_records import HOUR, SHALLOW_BUOYS, TWELVE_FEET_M
from warehouse.home import open_home
from warehouse.query import connect

CREDIT = "Fitted to NOAA's NHC advisories and NDBC buoys up to 2019 by `python -m tests.benchmarks.fit_seas`."
# HURDAT2 has wind radii from 2004, and NDBC's files have four-digit years from 1999.
BEST_TRACK_YEARS = (2004, 2019)
ADVISORY_BUOY_YEARS = (1999, 2019)
# A radius's miss counts as a share of itself plus this, so that the smallest do not rule the fit.
MISS_SCALE_KM = 100
# A radius counts for less than a buoy's hour, since it is a forecaster's estimate.
RADIUS_WEIGHT = 0.3
ROBUST_BEYOND = 0.2
# A quadrant is open water if there is little land round the point so far out in it.
OPEN_WATER_KM = 300
# The error is fitted where the storm's own sea is expected to be this high, and so stands out from other weather.
STANDS_OUT_M = 2.0
REPORT_LAGS_H = np.arange(6, 73, 6)
ERROR_LAGS_H = np.arange(3, 25, 3)
FIRST_GUESS = SeasFit(
    peak=(1.8, 0.7, 0.2, 0, 0),
    decay=(6, -0.5, 0.9, 0, 0),
    stretch=(0, 0, 0, 0),
    upwind_land_weight=0.3,
    radius_share=0.8,
    widening_weight=0.5,
    narrowing_weight=0.5,
    stretch_weight=0.5,
    scale_lasts_h=24,
    stretch_lasts_h=24,
    bias=0,
    deviation=0.3,
    reported_deviation=0.3,
    error_lasts_h=24,
)


@dataclass(frozen=True)
class Cases:
    """Moments of many storms, with the forcing at each."""

    rows: pd.DataFrame
    forcing: Forcing

    def where(self, is_kept):
        arrays = [getattr(self.forcing, field.name)[..., is_kept] for field in fields(Forcing)]
        return Cases(self.rows[is_kept].reset_index(drop=True), Forcing(*arrays))

    @property
    def offsets_km(self):
        return self.rows["north_km"].to_numpy(), self.rows["east_km"].to_numpy()

    @property
    def radii_km(self):
        return self.rows[list(SEAS_RADII)].to_numpy().T


def cases_of(storms_and_rows):
    tables, arrays_by_storm = [], []
    for storm, rows in storms_and_rows:
        forcing = forcing_of(storm.longitude, storm.vortex)
        arrays_by_storm.append([storm.at(rows["time"], getattr(forcing, field.name)) for field in fields(Forcing)])
        tables.append(rows.assign(track_id=storm.track_id))
    arrays = [np.concatenate(same_field, axis=-1) for same_field in zip(*arrays_by_storm, strict=True)]
    return Cases(pd.concat(tables, ignore_index=True), Forcing(*arrays))


def buoy_cases(storms_and_passages):
    """In deep water. A buoy's hour belongs to the nearest storm."""
    cases = cases_of(storms_and_passages)
    nearest_first = cases.rows.iloc[np.hypot(*cases.offsets_km).argsort()]
    is_nearest = ~nearest_first.duplicated(["station", "time"]).sort_index()
    return cases.where((is_nearest & ~cases.rows["station"].isin(SHALLOW_BUOYS)).to_numpy())


def write_wide_land():
    parts = geography.CELLS_PER_DEG // shelter.CELLS_PER_DEG
    latitudes = (np.arange(geography.MASK_ROWS) + 0.5) / geography.CELLS_PER_DEG - 90
    longitudes = (np.arange(geography.MASK_COLUMNS) + 0.5) / geography.CELLS_PER_DEG - 180
    is_land = geography.is_land(latitudes[:, None], longitudes)
    is_wide_land = is_land.reshape(shelter.ROWS, parts, shelter.COLUMNS, parts).all(axis=(1, 3))
    np.savez_compressed(shelter.MAP_FILE, is_land=np.packbits(is_wide_land))


def expected_radii_km(forcing, fit):
    """Quadrant by case: the radii of 12-ft seas that an advisory would give."""
    typical = typical_seas(forcing, fit)
    e_foldings = np.log(typical.peak_m / own_part_m(TWELVE_FEET_M))
    # A peak just under 12 ft gets a part of the core's radius, or the search would meet a step there.
    stretched_km = typical.decay_km * np.maximum(seas.CORE_SHARE + e_foldings, 0)
    stretch = QUADRANT_NORTH[:, None] * typical.north_stretch + QUADRANT_EAST[:, None] * typical.east_stretch
    return stretched_km / (1 - stretch) / fit.radius_share


def open_water_radii_km(advisories):
    """Quadrant by case, NaN near land. NHC gives a depression no radii when it has no 12-ft seas."""
    is_depression = advisories.rows["wind_ms"].to_numpy() < GALE_MS
    radii_km = np.where(np.isnan(advisories.radii_km) & is_depression, 0, advisories.radii_km)
    centres = advisories.forcing.latitude, advisories.forcing.longitude
    points = moved(*centres, QUADRANT_NORTH[:, None] * OPEN_WATER_KM, QUADRANT_EAST[:, None] * OPEN_WATER_KM)
    return np.where(shelter.land_share_round(*points) < seas.COASTAL_LAND_SHARE, radii_km, np.nan)


def own_heights_m(buoys, fit):
    return typical_seas(buoys.forcing, fit).own_height_m(*buoys.offsets_km, fit)


def heights_m(buoys, fit):
    typical = typical_seas(buoys.forcing, fit)
    return typical.with_background_m(typical.own_height_m(*buoys.offsets_km, fit))


def fit_field(fit, advisories, buoys):
    """The radii say how the seas' extent follows the storm. The buoys give the profile, and the radii's meaning."""
    radii_km = open_water_radii_km(advisories)
    is_given = ~np.isnan(radii_km)
    ends = np.cumsum([len(fit.peak), len(fit.decay), len(fit.stretch)])

    def with_numbers(numbers):
        peak, decay, stretch, (upwind, share) = map(tuple, np.split(numbers, ends))
        return replace(fit, peak=peak, decay=decay, stretch=stretch, upwind_land_weight=upwind, radius_share=share)

    def misses(numbers):
        trial = with_numbers(numbers)
        ratios = (expected_radii_km(advisories.forcing, trial) + MISS_SCALE_KM) / (radii_km + MISS_SCALE_KM)
        # Square roots, since the buoys' scatter grows with the height.
        at_buoys = np.sqrt(heights_m(buoys, trial)) - np.sqrt(buoys.rows["seen_m"].to_numpy())
        return np.concatenate([RADIUS_WEIGHT * np.log(ratios[is_given]), at_buoys])

    start = [*fit.peak, *fit.decay, *fit.stretch, fit.upwind_land_weight, fit.radius_share]
    return with_numbers(least_squares(misses, start, loss="soft_l1", f_scale=ROBUST_BEYOND, ftol=1e-5).x)


def lasts_h(values, keys, lags_h):
    """The e-folding time of the correlation between each column's values, within each series of keys and times."""
    table = pd.DataFrame(values).set_index(pd.MultiIndex.from_frame(keys))
    table = table[~table.index.duplicated()]
    correlations = []
    for lag_h in lags_h:
        later = table.reindex(pd.MultiIndex.from_frame(table.index.to_frame().assign(time=_later(table, lag_h))))
        correlations.append(pd.Series(table.to_numpy().ravel()).corr(pd.Series(later.to_numpy().ravel())))
    (e_folding_h,), _ = curve_fit(lambda lag_h, e_folding_h: np.exp(-lag_h / e_folding_h), lags_h, correlations, [24])
    return e_folding_h


def _later(table, lag_h):
    return table.index.get_level_values("time") + lag_h * HOUR


def surprises_of(advisories, fit):
    return surprises(typical_seas(advisories.forcing, fit), TWELVE_FEET_M, advisories.radii_km, fit)


def fit_persistence(fit, reported):
    """How long a storm's seas stay higher than is typical, and more lopsided."""
    surprise = surprises_of(reported, fit)
    keys = reported.rows[["track_id", "time"]]
    lopsided = np.column_stack([QUADRANT_NORTH @ surprise, QUADRANT_EAST @ surprise])
    scale_lasts_h = lasts_h(surprise.mean(axis=0), keys, REPORT_LAGS_H)
    return replace(fit, scale_lasts_h=scale_lasts_h, stretch_lasts_h=lasts_h(lopsided, keys, REPORT_LAGS_H))


def high_seas_cost(own_m, buoys, bias, deviation):
    """The mean negative log likelihood of the buoys' hours with and without 4 m, if the log height has that error."""
    margins = np.log(own_m / own_part_m(HIGH_SEAS_M)) + bias
    signs = np.where(buoys.rows["seen_m"] >= HIGH_SEAS_M, 1, -1)
    return -log_ndtr(signs * margins / deviation).mean()


def least_cost(cost, start):
    return minimize(lambda numbers: cost(*numbers), start, method="Nelder-Mead", tol=1e-3).x


def fit_error(fit, buoys):
    """The error's size makes the chance of 4 m most reliable. Its memory is that of the misses at one buoy."""
    buoys = buoys.where(own_heights_m(buoys, fit) > STANDS_OUT_M)
    cost = partial(high_seas_cost, own_heights_m(buoys, fit), buoys)
    bias, deviation = least_cost(cost, [0.1, fit.deviation])
    errors = np.log(buoys.rows["seen_m"].to_numpy() / heights_m(buoys, fit))
    error_lasts_h = lasts_h(errors, buoys.rows[["track_id", "station", "time"]], ERROR_LAGS_H)
    return replace(fit, bias=bias, deviation=deviation, error_lasts_h=error_lasts_h)


def with_latest_reports(buoys, reported):
    """The buoys' hours that had radii from the last six hours, each with that report's number and age."""
    times = buoys.rows["time"]
    ages_h = (times.dt.hour - PUBLISHED_AFTER_H) % seas.STEP_H
    numbers = reported.rows[["track_id", "time"]].assign(report=reported.rows.index)
    report = buoys.rows[["track_id"]].assign(time=times - ages_h * HOUR).merge(numbers, how="left")["report"]
    rows = buoys.rows.assign(report=report.fillna(-1).astype(int), age_h=ages_h)
    return Cases(rows, buoys.forcing).where(report.notna().to_numpy())


def fit_report_weights(fit, reported, buoys):
    """How far the buoys bear out the latest radii, and how much of the error that removes."""
    buoys = with_latest_reports(buoys, reported)
    is_within_radii = np.hypot(*buoys.offsets_km) < reported.radii_km[:, buoys.rows["report"]].mean(axis=0)
    stands_out = own_heights_m(buoys, fit) > STANDS_OUT_M
    buoys = buoys.where(is_within_radii | stands_out)
    typical = typical_seas(buoys.forcing, fit)
    surprise = surprises_of(reported, fit)[:, buoys.rows["report"]]

    def with_weights(widening, narrowing, stretch):
        return replace(fit, widening_weight=widening, narrowing_weight=narrowing, stretch_weight=stretch)

    def cost(deviation, *weights):
        field = corrected(typical, surprise, buoys.rows["age_h"].to_numpy(), with_weights(*weights))
        return high_seas_cost(field.own_height_m(*buoys.offsets_km, fit), buoys, fit.bias, deviation)

    start = [fit.deviation, fit.widening_weight, fit.narrowing_weight, fit.stretch_weight]
    deviation_with, *weights = least_cost(cost, start)
    (deviation_without,) = least_cost(lambda deviation: cost(deviation, 0, 0, 0), [fit.deviation])
    return replace(with_weights(*weights), reported_deviation=fit.deviation * deviation_with / deviation_without)


def fit_all(advised_storms, storms_at_buoys):
    advisories = cases_of((storm, storm.fixes) for storm in advised_storms)
    reported = advisories.where(~np.isnan(advisories.radii_km).all(axis=0))
    buoys = buoy_cases(storms_at_buoys)
    recorded_m = sea_records.buoy_heights_m(*ADVISORY_BUOY_YEARS)
    passages = [(storm, sea_records.passages(storm.fixes, recorded_m)) for storm in advised_storms]
    advised_buoys = buoy_cases((storm, seen) for storm, seen in passages if len(seen))
    print(f"{len(reported.rows):,} advisories with radii, and {len(buoys.rows):,} buoy hours in", end=" ")
    print(f"{buoys.rows['track_id'].nunique()} storms")

    fit = fit_field(FIRST_GUESS, advisories, buoys)
    fit = fit_persistence(fit, reported)
    fit = fit_error(fit, buoys)
    return fit_report_weights(fit, reported, advised_buoys)


def write_fit(fit):
    numbers = {name: np.round(value, 3).tolist() for name, value in asdict(fit).items()}
    seas.FIT_FILE.write_text(json.dumps({"credit": CREDIT, "fit": numbers}, indent=1) + "\n")
    print(numbers)


if __name__ == "__main__":
    write_wide_land()
    with connect(open_home()) as connection:
        at_buoys = sea_records.storms_at_buoys(connection, *BEST_TRACK_YEARS)
    write_fit(fit_all(sea_records.advised_storms(), at_buoys))
