"""Fits model/risk/climate.npz to HURDAT2, JTWC's best tracks and NHC's advisories up to 2019, in CYCLANE_HOME.

python -m tests.benchmarks.fit_unformed

`python -m tests.benchmarks.unformed` then checks it on later years.
"""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from model.risk import climate
from model.risk import young_storms as young
from model.risk.climate import BASINS, EDGE_LATITUDE, MONTHS, ONSET_HOURS, STEP_H
from model.risk.exposure import HORIZON_H
from model.risk.plane import offsets_km
from model.risk.scenarios import GALE_MS
from model.risk.vortex import QUADRANT_MEAN
from schemas.tables.tracks import RADII
from schemas.views import IS_SYNOPTIC
from tasks.sources.geography import is_land
from warehouse.home import open_home
from warehouse.query import basins_of, connect

# Maps need all the storms since satellites saw every one. Counts, sizes and the times at which storms are first
# tracked have drifted with the agencies' practice, so they come from the years in which every basin has radii.
YEARS = (1980, 2019)
RECENT_YEARS = (2005, 2019)
ONSET_CELL_DEG = 2
MAP_CELL_DEG = 4
# The standard deviations of the smoothing, in months, degrees of latitude and degrees of longitude.
ONSET_SMOOTHING = (0.6, 1.6, 3.5)
MAP_SMOOTHINGS = ((3, 6, 120), (2, 4, 15), (1, 2.2, 6))
# A finer smoothing outweighs the coarser one where it has more than this many fixes.
PRIOR_FIXES = 15
DOMAIN_MARGIN_DEG = 3
# JTWC warns on a depression in the West Pacific, as NHC does, and elsewhere only from gale force.
BASINS_WARNED_FROM_GALE = ("NI", "SI", "SP")
GALE_RADII = list(RADII[:4])
BEARINGS_RAD = np.radians(np.arange(5, 360, 10))

FIXES = f"""
    SELECT storm_id, time, latitude, longitude, wind_ms, {", ".join(RADII)}
    FROM tracks WHERE source IN ('hurdat2', 'jtwc') AND {IS_SYNOPTIC} AND year(time) >= {YEARS[0] - 1}
    QUALIFY row_number() OVER (PARTITION BY storm_id, time ORDER BY source, track_id) = 1 ORDER BY storm_id, time
"""
FIRST_WARNINGS = """
    SELECT storm_id, min(issued_at) AS warned_at,
        min(issued_at) FILTER (wind_ms >= $gale_ms AND valid_at <= issued_at + INTERVAL 3 HOURS) AS called_gale_at
    FROM advisories WHERE is_forecast AND agency = 'NHC' GROUP BY storm_id
"""


def read_fixes():
    """The fixes of every storm that blew a gale, each with its storm's onset, basin, first fix and first warning."""
    with connect(open_home()) as connection:
        fixes = connection.sql(FIXES).df()
        warnings = connection.execute(FIRST_WARNINGS, {"gale_ms": GALE_MS}).df()
    onsets = fixes[fixes["wind_ms"] >= GALE_MS].drop_duplicates("storm_id")
    storms = pd.DataFrame({"storm_id": onsets["storm_id"], "onset_at": onsets["time"]})
    storms["basin"] = basins_of(onsets["latitude"].to_numpy(), onsets["longitude"].to_numpy())
    storms = storms[storms["basin"].isin(BASINS)].merge(warnings, how="left")
    fixes = fixes.merge(storms)
    fixes["tracked_at"] = fixes.groupby("storm_id")["time"].transform("min")
    fixes["age_h"] = hours_between(fixes["onset_at"], fixes["time"])
    fixes["year"] = fixes["onset_at"].dt.year
    return fixes


def hours_between(earlier, later):
    return (later - earlier) / pd.Timedelta(hours=1)


def with_steps(fixes):
    """Adds what each fix's next step brought, which is NaN at a track's end or a gap."""
    fixes = fixes.assign(is_over_land=is_land(fixes["latitude"], fixes["longitude"]))
    following = fixes.groupby("storm_id")[["time", "latitude", "longitude", "wind_ms", "is_over_land"]].shift(-1)
    fixes["is_last"] = following["time"].isna()
    following = following.where(hours_between(fixes["time"], following["time"]) == STEP_H)
    north_km, east_km = offsets_km(fixes["latitude"], fixes["longitude"], following["latitude"], following["longitude"])
    fixes["north_ms"] = north_km / young.KM_PER_STEP_PER_MS
    fixes["east_ms"] = east_km / young.KM_PER_STEP_PER_MS
    fixes["gain_ms"] = following["wind_ms"] - fixes["wind_ms"]
    fixes["last_gain_ms"] = fixes.groupby("storm_id")["gain_ms"].shift()
    fixes["ends_over_land"] = following["is_over_land"].eq(True)
    return fixes


def empty_maps(cell_deg):
    return np.zeros((MONTHS, 2 * EDGE_LATITUDE // cell_deg, 360 // cell_deg))


def cells_of(maps, fixes):
    rows, columns = climate.cells_of(maps, fixes["latitude"].to_numpy(), fixes["longitude"].to_numpy())
    return fixes["time"].dt.month.to_numpy() - 1, rows, columns


def smoothed_sums(fixes, values, cell_deg, smoothing):
    sums = empty_maps(cell_deg)
    np.add.at(sums, cells_of(sums, fixes), values)
    return gaussian_filter(sums, sigmas_in_cells(smoothing, cell_deg), mode=("wrap", "constant", "wrap"))


def sigmas_in_cells(smoothing, cell_deg):
    return np.array(smoothing) / (1, cell_deg, cell_deg)


def mean_maps(fixes, values):
    """The local mean of the values. Where fixes are few it leans on that of a wider place and season."""
    means = np.mean(values)
    for smoothing in MAP_SMOOTHINGS:
        kernel_cells = np.prod(np.sqrt(2 * np.pi) * sigmas_in_cells(smoothing, MAP_CELL_DEG))
        sums = kernel_cells * smoothed_sums(fixes, values, MAP_CELL_DEG, smoothing)
        counts = kernel_cells * smoothed_sums(fixes, 1, MAP_CELL_DEG, smoothing)
        means = (sums + PRIOR_FIXES * means) / (counts + PRIOR_FIXES)
    return means


def fit_onsets(onsets):
    """The map of onsets, kept to the sea, and scaled to each basin's count in the recent years."""
    counts = smoothed_sums(onsets, 1, ONSET_CELL_DEG, ONSET_SMOOTHING)
    rows, columns = np.indices(counts.shape[1:])
    latitude = (rows + 0.5) * ONSET_CELL_DEG - EDGE_LATITUDE
    longitude = ((columns + 0.5) * ONSET_CELL_DEG + 180) % 360 - 180
    basins = basins_of(latitude.ravel(), longitude.ravel()).reshape(latitude.shape)
    # The smoothing's far tails would put storms in seas that have never had one.
    counts *= ~is_land(latitude, longitude) & (counts > 0.001)

    recent = onsets[onsets["year"].between(*RECENT_YEARS)]
    recent_days = (RECENT_YEARS[1] - RECENT_YEARS[0] + 1) * climate.DAYS_PER_YEAR
    per_day = np.zeros(counts.shape)
    cell_basins = np.full(basins.shape, -1)
    for index, basin in enumerate(BASINS):
        own = counts * (basins == basin)
        per_day += own * MONTHS / own.sum() * (recent["basin"] == basin).sum() / recent_days
        cell_basins[basins == basin] = index
    return {"onsets_per_day": to_significant_bits(per_day), "cell_basins": cell_basins}


def fit_domains(fixes):
    domains = []
    for basin in BASINS:
        own = fixes[fixes["basin"] == basin]
        middle = own["longitude"].mod(360).median()
        longitude = (own["longitude"] - middle + 180) % 360 - 180 + middle
        south, north = own["latitude"].min(), own["latitude"].max()
        edges = np.array([south, north, longitude.min(), longitude.max()])
        domains.append(edges + DOMAIN_MARGIN_DEG * np.array([-1, 1, -1, 1]))
    return {"domains": np.round(domains)}


def shares_unknown(onsets, known_at):
    """By ONSET_HOURS: the share of storms that were first known less than that long before their first gale.

    A storm counts by the size of its first gale, since those that come unannounced start twice as large.
    """
    known = onsets.dropna(subset=known_at)
    # An advisory is stored under its cycle or 3 h after it.
    notice_h = np.ceil(hours_between(known[known_at], known["onset_at"]).to_numpy() / STEP_H) * STEP_H
    radii_km = known[GALE_RADII].fillna(0).mean(axis=1)
    return np.average(notice_h[:, None] < ONSET_HOURS, axis=0, weights=radii_km)


def fit_notice(onsets):
    """No archive of JTWC's warnings is at hand, so its basins take NHC's notice of a storm, or of its gale."""
    untracked = []
    unwarned = []
    for basin in BASINS:
        own = onsets[onsets["basin"] == basin]
        untracked.append(shares_unknown(own, "tracked_at"))
        alike = own if basin == "NA" else onsets[onsets["basin"] == "EP"]
        unwarned.append(shares_unknown(alike, "called_gale_at" if basin in BASINS_WARNED_FROM_GALE else "warned_at"))
    return {"shares_untracked": np.array(untracked), "shares_unwarned": np.maximum(unwarned, untracked)}


def fit_motion(fixes):
    moving = fixes.dropna(subset="north_ms")
    means, deviations, memories = [], [], []
    for speeds_ms in (moving["north_ms"], moving["east_ms"]):
        means.append(mean_maps(moving, speeds_ms))
        cells = cells_of(means[-1], moving)
        departures_ms = speeds_ms - means[-1][cells]
        deviations.append(np.sqrt(mean_maps(moving, departures_ms**2)))
        departures = departures_ms / deviations[-1][cells]
        # Measured over a day, since the rounding of positions hides how much one step remembers.
        day_later = departures.groupby(moving["storm_id"]).shift(-24 // STEP_H)
        memories.append(departures.corr(day_later) ** (STEP_H / 24))
    return {
        "motion_ms": to_multiples(means, 1 / 8),
        "motion_deviation_ms": to_multiples(deviations, 1 / 8),
        "motion_memory": np.array(memories),
    }


def least_squares(predictors, values):
    return np.linalg.lstsq(predictors.astype(float), values, rcond=None)[0]


def fit_gains(fixes):
    """The weights and the map are fitted in turn, each to what the other leaves."""
    at_sea = fixes[~fixes["ends_over_land"]].dropna(subset=["gain_ms", "last_gain_ms"])
    predictors = young.gain_predictors(at_sea["wind_ms"], at_sea["last_gain_ms"], at_sea["age_h"])
    local_ms = 0
    for _ in range(3):
        weights = least_squares(predictors, at_sea["gain_ms"] - local_ms)
        maps_ms = mean_maps(at_sea, at_sea["gain_ms"] - predictors @ weights)
        local_ms = maps_ms[cells_of(maps_ms, at_sea)]
    misses_ms = at_sea["gain_ms"] - predictors @ weights - local_ms
    strengths = young.strength_predictors(at_sea["wind_ms"])
    # A normal distribution's deviation is this many times its mean absolute miss.
    deviation_weights = least_squares(strengths, misses_ms.abs()) * misses_ms.std() / misses_ms.abs().mean()

    inland = fixes[fixes["ends_over_land"]].dropna(subset="gain_ms")
    return {
        "gain_weights": weights,
        "local_gain_ms": to_multiples(maps_ms, 1 / 16),
        "gain_deviation_weights": deviation_weights,
        "inland_weights": least_squares(young.strength_predictors(inland["wind_ms"]), inland["gain_ms"]),
    }


def fit_endings(fixes):
    predictors = young.ending_predictors(fixes["wind_ms"], fixes["latitude"], fixes["is_over_land"])
    regression = LogisticRegression(C=100, fit_intercept=False, max_iter=500).fit(predictors, fixes["is_last"])
    return {"ending_weights": regression.coef_[0]}


def swath_widths_km(fixes, radii_km):
    """How wide a strip each fix's gales sweep, from their radii, fix by BEARINGS_RAD."""
    heading_rad = np.arctan2(fixes["east_ms"], fixes["north_ms"]).to_numpy()[:, None]
    rightward_km = radii_km * np.sin(BEARINGS_RAD - heading_rad)
    return np.ptp(rightward_km, axis=1)


def average_gale_radii_km(fixes):
    """Fix by BEARINGS_RAD: the gale radii that the average vortex would have."""
    state = [fixes[name].to_numpy(np.float32)[:, None] for name in ("latitude", "wind_ms", "north_ms", "east_ms")]
    vortex = young.young_vortex(*state, log_size=np.zeros((1, 1), np.float32))
    ranges_km = np.geomspace(15, 700, 120)
    radii_km = []
    for bearing_rad in BEARINGS_RAD:
        winds_ms = vortex.wind_ms(np.cos(bearing_rad) * ranges_km, np.sin(bearing_rad) * ranges_km)
        radii_km.append(np.where(winds_ms >= GALE_MS, ranges_km, 0).max(axis=1))
    return np.column_stack(radii_km)


def fit_sizes(fixes):
    """A Poisson regression with the average vortex as its exposure, so that the mean swath comes out right."""
    gales = fixes[(fixes["wind_ms"] >= GALE_MS) & ~fixes["is_over_land"]].dropna(subset="north_ms")
    gales = gales.dropna(subset=GALE_RADII, how="all")
    quadrants = (BEARINGS_RAD // (np.pi / 2)).astype(int)
    analysed_radii_km = QUADRANT_MEAN * gales[GALE_RADII].fillna(0).to_numpy()[:, quadrants]
    analysed_km = pd.Series(swath_widths_km(gales, analysed_radii_km), gales.index)
    average_km = np.maximum(swath_widths_km(gales, average_gale_radii_km(gales)), 1)
    sizes = analysed_km / average_km

    is_in_basin = gales["basin"].to_numpy()[:, None] == np.array(BASINS)
    predictors = np.hstack([is_in_basin, young.size_predictors(gales["wind_ms"], gales["latitude"])]).astype(float)
    regression = PoissonRegressor(alpha=0, fit_intercept=False, max_iter=500).fit(predictors, sizes, average_km)
    relative_sizes = (sizes / regression.predict(predictors)).groupby(gales["storm_id"]).mean()
    return {
        "basin_log_sizes": regression.coef_[: len(BASINS)],
        "size_weights": regression.coef_[len(BASINS) :],
        "size_deviation": np.sqrt(np.log1p(relative_sizes.var())),
    }


def to_multiples(values, step):
    """Rounded, so that the file packs well."""
    return np.round(np.array(values) / step) * step


def to_significant_bits(values, bits=4):
    mantissas, exponents = np.frexp(values)
    return np.ldexp(to_multiples(mantissas, 2.0**-bits), exponents)


def fit(fixes):
    """The fields of a Climate."""
    fixes = with_steps(fixes[fixes["year"].between(*YEARS)].dropna(subset="wind_ms"))
    first_days = fixes[fixes["age_h"].between(0, HORIZON_H)]
    onsets = fixes[fixes["age_h"] == 0]
    recent = first_days[first_days["year"].between(*RECENT_YEARS)]
    recent_onsets = recent[recent["age_h"] == 0]
    return {
        **fit_onsets(onsets),
        **fit_domains(first_days),
        **fit_notice(recent_onsets),
        **fit_motion(first_days),
        **fit_gains(first_days),
        **fit_endings(recent),
        **fit_sizes(recent),
        "onset_wind_ms": recent_onsets["wind_ms"].median(),
        "onset_gain_ms": recent_onsets["last_gain_ms"].median(),
    }


if __name__ == "__main__":
    fitted = fit(read_fixes())
    np.savez_compressed(climate.CLIMATE_FILE, **{name: np.float32(values) for name, values in fitted.items()})
    print(f"Wrote {climate.CLIMATE_FILE.name}, {climate.CLIMATE_FILE.stat().st_size // 1000} kB.")
