"""How long each page of the dashboard takes to open on the eight-year home. It keeps no cache, so each time is cold."""

import shutil
import time
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd

from flows.demo.morning import simulate_morning
from schemas.period import CYCLE
from schemas.tables import WIND_RISK
from schemas.units import utc_now
from tasks.simulation.services import StandIn, serve
from tasks.simulation.weather import season_active_at
from tests.benchmarks.timing import Pair, side_by_side
from tests.flows.dashboard.pages import client_of
from tests.helpers import frame
from warehouse.commit import upsert
from warehouse.home import open_home
from warehouse.upkeep import tidy

PAGES = {
    "Today": "",
    "A waypoint": "waypoint?id=CW03",
    "Check a voyage": "voyage",
    "Warehouse": "warehouse",
    "Models": "models",
}
LIVE_DAYS = 365
ISSUES_PER_COMMIT = 120


def with_live_runs(home, path, days=LIVE_DAYS):
    """A copy of the home with two storms now, three ships, and that many days of earlier live chances."""
    shutil.copytree(home.path, path, symlinks=True)
    with serve(StandIn(season_active_at(utc_now()))) as stand_in:
        urls = {name.removeprefix("CYCLANE_").lower(): url for name, url in stand_in.environment.items()}
        home = open_home(path)
        home = replace(home, settings=home.settings.model_copy(update=urls))
        simulate_morning(home)
    issue = frame(home, "FROM wind_risk")
    ages = pd.Series(np.arange(timedelta(days=days) // CYCLE, 0, -1) * pd.Timedelta(CYCLE), name="age")
    for start in range(0, len(ages), ISSUES_PER_COMMIT):
        rows = issue.merge(ages[start : start + ISSUES_PER_COMMIT], how="cross")
        upsert(home, WIND_RISK, rows.assign(issued_at=rows.issued_at - rows.age, valid_at=rows.valid_at - rows.age))
    tidy(home)
    return home


def open_page(client, path):
    client.get(path).raise_for_status()


def pages(home, clock=time.perf_counter):
    client = client_of(home)
    openings = [partial(open_page, client, path) for path in PAGES.values()]
    for name, page_ms in zip(PAGES, side_by_side(*openings, rounds=3, clock=clock), strict=True):
        yield Pair(f"The page “{name}” on 8 years", page_ms / 1000, "A second", 1, "s", 1)
