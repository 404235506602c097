"""The real records that the seas are fitted to and checked on: NHC's advisories, best tracks and NDBC's buoys."""

import io
import tarfile
from dataclasses import dataclass

import numpy as np
import pandas as pd

from model.risk import size
from model.risk.plane import offsets_km, resampled
from model.risk.scenarios import Course
from model.risk.vortex import QUADRANT_MEAN, SHAPE, Vortex, fit_shape
from schemas.tables.live import SEAS_RADII
from schemas.tables.tracks import QUADRANTS, RADII, THRESHOLDS_KT
from schemas.units import KM_PER_NMI, KNOTS_PER_MS
from schemas.views import IS_SYNOPTIC
from tests.benchmarks import adecks
from tests.helpers import DATA

HOUR = pd.Timedelta(hours=1)
STEP_H = 6
TWELVE_FEET_M = 3.66
NEAR_KM = 500 * KM_PER_NMI
# Waves feel the bottom at these.
SHALLOW_BUOYS = ("41008", "42012", "42035", "42067")
MISSING_HEIGHT_M = 99
BEST_TRACKS = f"""
    SELECT track_id, time, latitude, longitude, wind_ms, eyewall_km, {", ".join(RADII)} FROM tracks
    WHERE source = 'hurdat2' AND wind_ms > 0 AND {IS_SYNOPTIC} AND season BETWEEN ? AND ? ORDER BY track_id, time
"""


@dataclass(frozen=True)
class Storm:
    """A real storm every six hours, with the vortex that the scenarios would give it."""

    fixes: pd.DataFrame
    longitude: np.ndarray
    vortex: Vortex

    @property
    def track_id(self):
        return self.fixes["track_id"].iloc[0]

    def at(self, times, values):
        """Values that are given for each fix, at other times."""
        start = self.fixes["time"].iloc[0]
        given_h = ((self.fixes["time"] - start) / HOUR).to_numpy()
        return resampled(values, given_h, ((times - start) / HOUR).to_numpy())


def storm_of(fixes):
    hours = ((fixes["time"] - fixes["time"].iloc[0]) / HOUR).to_numpy()
    longitude = np.unwrap(fixes["longitude"], period=360)
    course = Course(hours, fixes["latitude"].to_numpy(), longitude, fixes["wind_ms"].to_numpy())
    states = np.column_stack([course.latitude, course.wind_ms, course.motion_ms(hours)])
    radii_km = fixes[list(RADII)].to_numpy(float).reshape(len(fixes), len(THRESHOLDS_KT), -1)
    thresholds_ms = np.array(THRESHOLDS_KT) / KNOTS_PER_MS
    eyewalls_km = fixes["eyewall_km"].to_numpy(float)

    shapes = np.zeros((len(fixes), len(SHAPE)))
    basin = "NA" if fixes["track_id"].iloc[0].startswith("AL") else "EP"
    gale_km = size.gale_radius_km(basin, course.wind_ms, course.latitude, np.zeros(len(fixes)))
    for fix in np.flatnonzero((radii_km[:, 0] > 0).any(axis=1)):
        shapes[fix] = fit_shape(tuple(states[fix]), thresholds_ms, radii_km[fix], eyewalls_km[fix])
        gale_km[fix] = np.nanmean(radii_km[fix, 0])
    vortex = Vortex(*states.T, *shapes.T).sized(size.GALE_MS, QUADRANT_MEAN * gale_km)
    return Storm(fixes.reset_index(drop=True), longitude, vortex)


def unbroken_runs(fixes):
    """Each storm's fixes, cut wherever one is missing."""
    is_start = fixes.groupby("track_id")["time"].diff() != STEP_H * HOUR
    return [run for _, run in fixes.groupby(is_start.cumsum()) if len(run) > 1]


def advised_storms():
    """The storms of 1998-2019 as NHC's regular advisories gave them. Their fixes have the radii of 12-ft seas."""
    folder = DATA / "nhc" / "1998-2019"
    rows = adecks.read(folder, "adv").dropna(subset=["Lat", "Lon", "Wind"]).drop_duplicates(["Key", "Date"])
    rows = rows[rows["Wind"] > 0].set_index(["Key", "Date"]).sort_index()
    fixes = pd.DataFrame({"latitude": rows["Lat"], "longitude": rows["Lon"], "wind_ms": rows["Wind"] / KNOTS_PER_MS})
    wind_radii = adecks.read(folder, "wr").drop_duplicates(["Key", "Date", "WindField"])
    wind_radii = wind_radii.set_index(["WindField", "Key", "Date"])
    for quadrant in QUADRANTS:
        fixes[f"seas_{quadrant}_km"] = rows[f"Seas{quadrant.upper()}"] * KM_PER_NMI
        for wind_kt in THRESHOLDS_KT:
            fixes[f"r{wind_kt}_{quadrant}_km"] = wind_radii[quadrant.upper()].loc[wind_kt] * KM_PER_NMI
    # Four zeros say only that no radius was given.
    fixes.loc[fixes[list(SEAS_RADII)].sum(axis=1) == 0, list(SEAS_RADII)] = np.nan
    fixes = fixes.rename_axis(["track_id", "time"]).reset_index().assign(eyewall_km=np.nan)
    return [storm_of(run) for run in unbroken_runs(fixes)]


def buoy_places():
    places = pd.read_csv(DATA / "ndbc" / "stations.csv", dtype={"station": str}, index_col="station")
    return places.rename(columns={"lat": "latitude", "lon": "longitude"})[["latitude", "longitude"]]


def buoy_heights_m(first_year, last_year):
    """Hour by buoy: the significant wave height."""
    records = [pd.read_parquet(DATA / "ndbc" / "wave-heights-2019-2022.parquet")]
    with tarfile.open(DATA / "ndbc" / "stdmet.tar.xz") as archive:
        for member in archive if first_year < records[0]["time"].min().year else ():
            station, _, year = member.name.rpartition("/")[2].removesuffix(".txt").partition("h")
            if member.isfile() and first_year <= int(year) <= last_year:
                records.append(_year_of_heights(archive.extractfile(member).read().decode()).assign(station=station))
    rows = pd.concat(records).query("hs > 0")
    rows = rows[rows["time"].dt.year.between(first_year, last_year)].drop_duplicates(["station", "time"])
    return rows.pivot(index="time", columns="station", values="hs").astype(float).asfreq("h")


def _year_of_heights(text):
    """One of NDBC's files since 1999, to the nearest hour."""
    rows = pd.read_csv(io.StringIO(text.removeprefix("#")), sep=r"\s+", comment="#")
    clock = {"year": rows.iloc[:, 0], "month": rows["MM"], "day": rows["DD"], "hour": rows["hh"]}
    times = pd.to_datetime(pd.DataFrame(clock).assign(minute=rows.get("mm", 0))).dt.round("h")
    return pd.DataFrame({"time": times, "hs": rows["WVHT"]})[rows["WVHT"] < MISSING_HEIGHT_M]


def passages(fixes, heights_m):
    """Every hour at which a buoy within 500 nmi of the storm has a record: its time, offset and wave height."""
    track = fixes.assign(longitude=np.unwrap(fixes["longitude"], period=360)).set_index("time")
    hourly = track[["latitude", "longitude"]].asfreq("h").interpolate()
    places = buoy_places().loc[heights_m.columns]
    centres = hourly[["latitude"]].to_numpy(), hourly[["longitude"]].to_numpy()
    north_km, east_km = offsets_km(*centres, places["latitude"].to_numpy(), places["longitude"].to_numpy())
    seen_m = heights_m.reindex(hourly.index).to_numpy()
    hour, buoy = np.nonzero((np.hypot(north_km, east_km) <= NEAR_KM) & ~np.isnan(seen_m))
    found = {"north_km": north_km[hour, buoy], "east_km": east_km[hour, buoy], "seen_m": seen_m[hour, buoy]}
    return pd.DataFrame({"time": hourly.index[hour], "station": places.index[buoy], **found})


def storms_at_buoys(connection, first_year, last_year):
    """HURDAT2's storms that came within 500 nmi of a working buoy, each with those passages."""
    heights_m = buoy_heights_m(first_year, last_year)
    runs = unbroken_runs(connection.execute(BEST_TRACKS, [first_year, last_year]).df())
    with_passages = [(run, passages(run, heights_m)) for run in runs]
    return [(storm_of(run), seen) for run, seen in with_passages if len(seen)]
