"""Fits how far doubt reaches from a basin, and checks how far it reaches from an overdue storm.

`make reach` runs this on JTWC's and NHC's best tracks of 1980-2019, and rewrites tasks/risk/basin_reach.csv.
"""

import gzip
import re
import zipfile
from collections import defaultdict
from datetime import datetime

import numpy as np
import pandas as pd

from schemas.geo import BASINS, distance_km
from tasks.risk.doubt import CELL_DEG, GALE_REACH_KM, GROWTH_KM_PER_H, REACH_FILE
from tests.helpers import DATA
from warehouse.query import basins_of

YEARS = range(1980, 2020)
STEP_H = 6
# One or two storms in forty years are far under 1% of issue times, and may be errors in the tracks.
PRECEDENTS = 3
LEADS_H = range(0, 121, STEP_H)
DECK_FIX = re.compile(r"(\d{10}), *\w*, *BEST, *\d+, *(\d+)([NS]), *(\d+)([EW]), *(-?\d+)")
HURDAT_FIX = re.compile(r"(\d{8}), (\d\d)00,.*?, *([\d.]+)([NS]), *([\d.]+)([EW]), *(-?\d+)")


def track(fixes):
    """Evenly 6-hourly, with NaN in any gap."""
    rows = [
        (
            datetime.strptime(time, "%Y%m%d%H"),
            north * (-1 if ns == "S" else 1),
            east * (-1 if ew == "W" else 1),
            int(kt),
        )
        for time, north, ns, east, ew, kt in fixes
    ]
    table = pd.DataFrame(rows, columns=["time", "latitude", "longitude", "wind_kt"]).drop_duplicates("time")
    table = table[table["time"].dt.hour % STEP_H == 0].set_index("time").sort_index()
    table["longitude"] = (table["longitude"] + 180) % 360 - 180
    return table.asfreq(f"{STEP_H}h")


def best_tracks():
    for path in sorted((DATA / "best-tracks" / "jtwc").glob("*.zip")):
        if int(path.stem[-4:]) in YEARS:
            with zipfile.ZipFile(path) as archive:
                for name in archive.namelist():
                    if found := DECK_FIX.findall(archive.read(name).decode("latin1")):
                        yield track((time, int(n) / 10, ns, int(e) / 10, ew, kt) for time, n, ns, e, ew, kt in found)
    for path in sorted((DATA / "best-tracks" / "hurdat2").glob("*.gz")):
        for storm in re.split(r"\n(?=[A-Z]{2}\d{6})", gzip.decompress(path.read_bytes()).decode()):
            if int(storm[4:8]) in YEARS:
                found = HURDAT_FIX.findall(storm)
                yield track((day + hour, float(n), ns, float(e), ew, kt) for day, hour, n, ns, e, ew, kt in found)


def basin_reach(tracks):
    """The time within which PRECEDENTS storms, from anywhere in a basin, came near each cell's centre with a gale."""
    centres = np.arange(-90, 90, CELL_DEG) + CELL_DEG / 2, np.arange(-180, 180, CELL_DEG) + CELL_DEG / 2
    latitudes, longitudes = (axis.ravel() for axis in np.meshgrid(*centres, indexing="ij"))
    reach_h = {basin: np.full((PRECEDENTS, len(latitudes)), np.inf) for basin in BASINS}
    for fixes in (each.dropna() for each in tracks):
        last_in = {}
        own_h = defaultdict(lambda: np.full(len(latitudes), np.inf))
        for fix, basin in zip(fixes.itertuples(), basins_of(fixes["latitude"], fixes["longitude"]), strict=True):
            last_in[basin] = fix.Index
            if fix.wind_kt >= 34:
                rows = np.flatnonzero(np.abs(latitudes - fix.latitude) < 7)
                ranges_km = distance_km(fix.latitude, fix.longitude, latitudes[rows], longitudes[rows])
                near = rows[ranges_km <= GALE_REACH_KM]
                for origin, time in last_in.items():
                    # It left the basin up to one step after its last fix there.
                    hours = max((fix.Index - time) / pd.Timedelta(hours=1) - STEP_H, 0)
                    own_h[origin][near] = np.minimum(own_h[origin][near], hours)
        for origin, hours in own_h.items():
            reach_h[origin] = np.sort(np.vstack([reach_h[origin], hours]), axis=0)[:PRECEDENTS]
    tables = []
    corners = [(north, east) for north in (-0.499, 0.499) for east in (-0.499, 0.499)]
    for basin, (*_, hours) in reach_h.items():
        inside = [
            basins_of(latitudes + CELL_DEG * north, longitudes + CELL_DEG * east) == basin for north, east in corners
        ]
        table = pd.DataFrame({"basin": basin, "lat": latitudes, "lon": longitudes, "hours": hours})
        tables.append(table[(hours <= LEADS_H[-1]) & ~np.all(inside, axis=0)])
    return pd.concat(tables).astype({"lat": int, "lon": int, "hours": int})


def within_stray_circle(tracks):
    """By hours since the last fix: the share of gale-force centres within the circle round the last 12 h's motion."""
    hits = {hours: [] for hours in (12, 24, 48, 72, 120)}
    for fixes in tracks:
        east_deg = (fixes["longitude"].diff(2) + 180) % 360 - 180
        for hours, found in hits.items():
            later = fixes.shift(-hours // STEP_H)
            carried = (
                fixes["latitude"] + fixes["latitude"].diff(2) * hours / 12,
                fixes["longitude"] + east_deg * hours / 12,
            )
            misses_km = distance_km(*carried, later["latitude"], later["longitude"])[later["wind_kt"] >= 34].dropna()
            found += list(misses_km <= GROWTH_KM_PER_H * hours)
    return {hours: f"{np.mean(found):.1%} of {len(found):,}" for hours, found in hits.items()}


if __name__ == "__main__":
    tracks = list(best_tracks())
    reach = basin_reach(tracks)
    reach.to_csv(REACH_FILE, index=False)
    print(f"{len(tracks):,} storms reach {len(reach):,} cells outside their basins.")
    print("Centres within the circle of doubt:", within_stray_circle(tracks))
