"""Losing an input may widen an answer or withhold it, and never calms it."""

import copy
import os
from datetime import datetime, timedelta
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.geo import wrap_longitude
from schemas.period import CYCLE, Period
from tasks.download.feeds import read_feeds
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.rows import risk_rows
from tasks.risk.weather import Weather
from tasks.simulation.services import StandIn, serve
from tasks.simulation.weather import season_active_at
from tasks.sources.feeds.client import UNATTENDED
from tasks.sources.feeds.registry import FEEDS
from tests.helpers import fixed_clock
from warehouse.home import create_home
from warehouse.query import basins_of, connect

# From before the two storms form until one has crossed the date line and the other is near its landfall.
RUNS = [datetime(2021, 9, 18, 22, 2) + CYCLE * number for number in range(12)]
SEASON = season_active_at(datetime(2021, 9, 20, 12))
REPORTS = [(agency, is_warning) for agency in ("JTWC", "NHC", "CMA") for is_warning in (False, True)]
# How many runs ago an input stopped coming. The largest removes it altogether.
AGES = st.sampled_from([0, 0, 0, 1, 2, 4, len(RUNS)])


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with serve(StandIn(SEASON)) as stand_in, patch.dict(os.environ, stand_in.environment):
        home = create_home(tmp_path_factory.mktemp("losing") / "home")
        for time in RUNS:
            with patch("schemas.units.datetime", fixed_clock(time)):
                read_feeds(home, UNATTENDED)
    with connect(home) as connection:
        yield StormHistory(home, connection, Period(RUNS[0], RUNS[-1]))


def without(history, at, report_ages, look_ages):
    damaged = copy.copy(history)
    damaged.evidence = copy.copy(history.evidence)
    damaged.reports = [
        each for each in history.reports if each.received_at <= at - CYCLE * report_ages[each.agency, each.is_warning]
    ]
    for name in ("checks", "listings"):
        rows = getattr(history.evidence, name)
        setattr(
            damaged.evidence, name, [row for row in rows if row["checked_at"] <= at - CYCLE * look_ages[row["feed"]]]
        )
    return damaged


def along_the_tracks(known):
    latitudes = np.concatenate([storm.central.latitude[0, :73:12] for storm in known.storms])
    longitudes = wrap_longitude(np.concatenate([storm.central.longitude[0, :73:12] for storm in known.storms]))
    places = {"latitude": latitudes, "longitude": longitudes, "basin": basins_of(latitudes, longitudes)}
    return pd.DataFrame(places).assign(waypoint_id=range(len(latitudes)))


@settings(max_examples=60)
@given(
    st.sampled_from(RUNS[1:]),
    st.sampled_from([0, 3]),
    st.fixed_dictionaries(dict.fromkeys(REPORTS, AGES)),
    st.fixed_dictionaries(dict.fromkeys(FEEDS, AGES)),
)
def test_no_loss_or_ageing_of_inputs_turns_a_likely_gale_into_an_all_clear(
    history, run, wait_h, report_ages, look_ages
):
    viewpoint = Viewpoint.replay(run + timedelta(hours=wait_h))
    healthy = history.known(viewpoint)
    probes = along_the_tracks(healthy)
    is_likely = risk_rows(Weather(healthy), probes)["p34"] >= 0.5
    damaged = without(history, run, report_ages, look_ages).known(viewpoint)
    answers = risk_rows(Weather(damaged), probes)[is_likely]
    assert len(answers) and answers[(answers["status"] == "assessed") & (answers["p34"] < 0.1)].empty
