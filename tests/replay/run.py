"""Runs the first two steps of the live flow every 6 hours, in one home with healthy feeds and in one with faults."""

import os
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, lru_cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from schemas.geo import wrap_longitude
from tasks.download.feeds import read_feeds
from tasks.risk.rows import risk_rows
from tasks.risk.table import issue_live_risk
from tasks.risk.weather import Weather
from tasks.simulation.services import Reply, StandIn, serve
from tasks.simulation.weather import DEMO_SEASON
from tasks.sources.feeds.base import basins_of_id
from tasks.sources.feeds.client import UNATTENDED
from tasks.sources.geography import is_land
from tests.helpers import add_waypoints, fixed_clock, query
from tests.replay.faults import RUN, UNDETECTABLE
from tests.replay.jtwc import JtwcArchive
from tests.replay.nhc import NhcArchive
from warehouse.home import create_home
from warehouse.query import basins_of
from warehouse.upkeep import compact

WAYPOINTS = {"WP": (20, 130), "NI": (15, 88), "SI": (-15, 70), "SP": (-18, 170), "EP": (17, -115), "NA": (25, -65)}
# The live run's own schedule, and a few minutes to start.
FIRST_RUN = timedelta(hours=4, minutes=2)
# NHC's captures cover these days. Outside them its list is served empty, and its basins are not counted.
NHC_DAYS = datetime(2023, 6, 1), datetime(2023, 11, 7)
# A storm that has no warning puts the seas on either side of its basin in doubt too.
NEIGHBOURS = {"WP": ("NI", "EP"), "NI": ("WP",), "SI": (), "SP": (), "EP": ("WP", "NA"), "NA": ("EP",)}
PROBES_PER_STORM = 16
PROBE_LEADS_H = (24, 120)
HIGH, LOW = 0.5, 0.1


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    # A line for each storm that was missing, each basin-run in doubt, and each false all-clear.
    missing: list = field(default_factory=list)
    in_doubt: list = field(default_factory=list)
    false_clears: list = field(default_factory=list)


@cache
def archives():
    return NhcArchive(), JtwcArchive()


@lru_cache(maxsize=64)
def files_at(time):
    return {path: text for archive in archives() for path, text in archive.files(time).items()}


@cache
def sea_grid():
    """Every 5 degrees at sea within 40 of the equator, and each point's basin."""
    latitudes, longitudes = (axis.ravel() for axis in np.meshgrid(np.arange(-37.5, 40, 5), np.arange(-177.5, 180, 5)))
    places = latitudes[~is_land(latitudes, longitudes)], longitudes[~is_land(latitudes, longitudes)]
    return places, basins_of(*places)


def live_steps(home, stand_in, files):
    def answer(method, path):
        content = files.get(path[1:], 403 if path.startswith("/jtwc-warnings/") else 404)
        return Reply(content) if isinstance(content, int) else Reply(200, content.encode())

    stand_in.fault = answer
    stand_in.calls.clear()
    # The catalog is for other programs. No step reads it, and building it would add a sixth to the replay's time.
    with patch("warehouse.catalog.refresh_catalog"):
        read_feeds(home, UNATTENDED)
        return issue_live_risk(home)


def check_healthy(tally, home, known, time):
    warned = set().union(*(archive.under_warning(time) for archive in archives()))
    found = {track_id for storm in known.storms for track_id in storm.merged.track_ids}
    tally.counts["storm-runs under warning"] += len(warned)
    tally.missing += [f"{time} {track_id}" for track_id in sorted(warned - found)]
    gap_basins = {basin for archive in archives() for each in archive.gaps(time) for basin in basins_of_id(each)}
    gap_basins |= {other for basin in gap_basins for other in NEIGHBOURS[basin]}
    places, basins = sea_grid()
    doubts_h = known.doubts_at(*places)
    stored = dict(
        query(home, "SELECT waypoint_id, status FROM wind_risk WHERE issued_at = ? AND lead_h = 120", known.at)
    )
    for basin in WAYPOINTS:
        if basin in ("EP", "NA") and not NHC_DAYS[0] <= time < NHC_DAYS[1]:
            continue
        reasons = [reason for reason, hours in doubts_h.items() if (hours[basins == basin] <= 120).any()]
        is_assessed = not reasons and stored[basin] == "assessed"
        group = "gap" if basin in gap_basins else "whole"
        tally.counts["basin-runs", basin, group, is_assessed] += 1
        if not is_assessed and group == "whole":
            tally.in_doubt.append(f"{time} {basin} {' '.join(reasons)}")


def probes_round(known, random):
    """Places at sea, scattered round each storm's central track."""
    tables = []
    for storm in known.storms:
        hours = (120 * random.random(PROBES_PER_STORM) ** 2).astype(int)
        north_deg, east_deg = random.normal(0, 1, (2, PROBES_PER_STORM))
        places = (
            storm.central.latitude[0, hours] + north_deg,
            wrap_longitude(storm.central.longitude[0, hours] + east_deg),
        )
        tables.append(pd.DataFrame({"latitude": places[0], "longitude": places[1]})[~is_land(*places)])
    probes = pd.concat(tables, ignore_index=True)
    return probes.assign(waypoint_id=probes.index, basin=basins_of(probes["latitude"], probes["longitude"]))


def check_faulty(tally, healthy, faulty, spell, random):
    probes = probes_round(healthy, random)
    if probes.empty:
        return
    right, given = (risk_rows(Weather(known), probes) for known in (healthy, faulty))
    is_probe = right["lead_h"].isin(PROBE_LEADS_H) & (right["p34"] >= HIGH)
    is_assessed = is_probe & (given["status"] == "assessed")
    is_false = is_assessed & (given["p34"] < LOW)
    fault = spell.kind, spell.feeds
    for name, found in (("probes", is_probe), ("assessed", is_assessed), ("false all-clears", is_false)):
        tally.counts["faults", fault, name] += int(found.sum())
    if is_false.any() and fault != UNDETECTABLE:
        where = (
            probes.loc[right["waypoint_id"][is_false].iloc[0], ["latitude", "longitude"]]
            .astype(float)
            .round(1)
            .tolist()
        )
        storms = [f"{storm.name} {storm.state}" for storm in faulty.storms]
        tally.false_clears.append(f"{healthy.at} {spell} at {where}, knowing {storms}")


def replay(start, end, spells, seed=0):
    """From new homes, between two midnights. The faulty home runs from a day before the first spell to the last."""
    tally, random = Tally(), np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder, serve(StandIn(DEMO_SEASON)) as stand_in:
        urls = {"CYCLANE_NHC_URL": f"{stand_in.url}/nhc", "CYCLANE_HTTP_ATTEMPTS": "1"}
        with patch.dict(os.environ, stand_in.environment | urls):
            healthy_home, faulty_home = (create_home(Path(folder) / name) for name in ("healthy", "faulty"))
        for home in (healthy_home, faulty_home):
            add_waypoints(home, **WAYPOINTS)
        for time in pd.date_range(start + FIRST_RUN, end, freq=RUN).to_pydatetime():
            spell = next((each for each in spells if each.start <= time < each.end), None)
            with patch("schemas.units.datetime", fixed_clock(time)):
                healthy = live_steps(healthy_home, stand_in, files_at(time))
                check_healthy(tally, healthy_home, healthy, time)
                if spells and spells[0].start - 4 * RUN <= time < spells[-1].end:
                    served = spell.spoil(files_at, time) if spell else files_at(time)
                    faulty = live_steps(faulty_home, stand_in, served)
            if spell and healthy.storms:
                check_faulty(tally, healthy, faulty, spell, random)
            tally.counts["runs"] += 1
            # As the nightly run would.
            compact(healthy_home)
            compact(faulty_home)
    return tally
