"""What the size of a warehouse costs: queries, the nightly run, a backfill, a training epoch and the commands."""

import math
import os
import subprocess
import sys
import time
from datetime import date, datetime, timedelta
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import torch

from model.core.training import Run, fit
from schemas import grid
from schemas.catalog import VIEWS
from schemas.period import Period
from schemas.tables import SURFACE, TABLES, TILES, TRACKS
from schemas.units import utc_now
from schemas.views import MACROS
from tasks.download.periods import keep_complete
from tasks.modelling.registry import promote
from tasks.modelling.training_set import TrainingSet
from tasks.simulation.weather import Season
from tasks.sources.base import Wanted
from tasks.sources.registry import SOURCES
from tests.benchmarks.imagery import clouds, image_server, paper_home
from tests.benchmarks.timing import Pair, side_by_side
from tests.helpers import CYCLANE, brief_request, frame, query, train_briefly
from warehouse.catalog import catalog_path
from warehouse.commit import upsert
from warehouse.query import connect, typed
from warehouse.scenes import cut_scene, write_image
from warehouse.upkeep import tidy

DAYS = 2922
TODAY = datetime.combine(utc_now().date(), datetime.min.time())
# The first day that is not stored. The stand-ins have published that one day more.
NEW_DAY = TODAY - timedelta(days=6)
STORM_EVERY = timedelta(days=13)
STORM_FIXES = 32
ONE_WAYPOINT = f"waypoint_id = 'CW02' AND time >= '{TODAY.year - 1}-09-01' AND time < '{TODAY.year - 1}"
QUERIES = {
    "One waypoint's month": f"FROM surface WHERE {ONE_WAYPOINT}-10-01'",
    "Monthly winds": "SELECT waypoint_id, month(time), avg(wind_ms), max(wind_ms) FROM surface GROUP BY ALL",
    "The coldest tiles": "SELECT waypoint_id, time, min_k FROM tiles ORDER BY min_k LIMIT 100",
    "A week's conditions": f"FROM conditions WHERE {ONE_WAYPOINT}-09-08'",
    "Each storm's peak wind": "SELECT storm_id, max(wind_kt) FROM conditions WHERE distance_km < 500 GROUP BY ALL",
}
# A child's peak memory starts at its parent's, so its parent must be small.
MEASURER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def simulated_tracks(start):
    """28 storms a year, each of 8 days. The last is active on the new day."""
    random = np.random.default_rng(0)
    rows = []
    for number in range((NEW_DAY - start) // STORM_EVERY):
        born_at = NEW_DAY - timedelta(days=4) - number * STORM_EVERY
        north, east = random.uniform((8, 130), (18, 150))
        storm = {"storm_id": f"S{number}", "track_id": f"S{number}", "name": f"Sim{number}", "season": born_at.year}
        for step in range(STORM_FIXES):
            fix = {
                "time": born_at + timedelta(hours=6 * step),
                "latitude": north + step / 2,
                "longitude": east - 0.7 * step,
                "wind_ms": round(15 + 35 * np.sin(np.pi * step / STORM_FIXES)),
                "pressure_hpa": 1000 - 2 * step,
            }
            rows.append(storm | fix)
    return pd.DataFrame(rows).assign(source="cma", agency="CMA", basin="WP", is_best_track=True, wind_averaging_min=2)


def home_with_history(path, days):
    """The paper's waypoints, committed month by month and tidied as backfills do. All its tiles share one scene."""
    home = paper_home(path)
    start = NEW_DAY - timedelta(days=days)
    random = np.random.default_rng(0)
    waypoints = frame(home, "FROM waypoints")
    corners = [grid.tile_corner(each.latitude, each.longitude) for each in waypoints.itertuples()]
    places = pd.DataFrame(corners, columns=["south_row", "west_column"]).assign(waypoint_id=waypoints["waypoint_id"])
    scene = cut_scene(start, clouds(0), corners)
    write_image(home, scene)
    upsert(home, TRACKS, simulated_tracks(start))
    hours = pd.DataFrame({"time": pd.date_range(start, NEW_DAY, freq="h", inclusive="left")})
    for month, month_hours in hours.groupby(hours["time"].dt.to_period("M")):
        rows = places.merge(month_hours, how="cross").assign(load_id=str(month))
        wind_ms, temperature_k, pressure_hpa = random.normal([8, 300, 1008], 1, (len(rows), 3)).round(3).T
        values = {"wind_ms": wind_ms, "temperature_k": temperature_k, "pressure_hpa": pressure_hpa}
        upsert(home, SURFACE, rows.assign(**values, source="era5", is_preliminary=False))
        tiles = rows.assign(min_k=(temperature_k - 90).round(2), mean_k=temperature_k - 20, missing_fraction=0.0)
        upsert(home, TILES, tiles[rows["time"].dt.hour % 3 == 0].assign(source="gridsat", scene=scene.name))
    kept = Wanted(Period(start, NEW_DAY + timedelta(days=1)), all_imagery=True)
    keep_complete(home, [SOURCES["era5"], SOURCES["gridsat"]], kept)
    tidy(home)
    return home


def fetch(connection, sql):
    return connection.sql(sql).to_arrow_table()


def queries(home):
    """A stock client on the catalog, beside one on the same tables in DuckDB's own format, under the same views."""
    with duckdb.connect(home.path.with_suffix(".db")) as native, connect(home) as source:
        for table in TABLES:
            native.from_arrow(source.table(table.name).to_arrow_table()).create(table.name)
        for macro in MACROS:
            native.execute(f"CREATE MACRO {macro.name}({macro.parameters}) AS {macro.sql}")
        for view in VIEWS:
            native.execute(f"CREATE VIEW {view.name} AS {typed(view, view.sql)}")
        native.execute("CHECKPOINT")
        with duckdb.connect(catalog_path(home), read_only=True) as ours:
            for name, sql in QUERIES.items():
                works = [partial(fetch, ours, sql), partial(fetch, native, sql)]
                assert len(works[0]()) == len(works[1]()) > 0
                ours_ms, native_ms = side_by_side(*works, clock=time.perf_counter)
                yield Pair(name, ours_ms, "On native tables", native_ms, "ms", 3, enough=100)


def run(home, *arguments):
    """The command's seconds, and its peak memory in MB."""
    environment = os.environ | {"CYCLANE_HOME": str(home.path)}
    command = [sys.executable, "-c", MEASURER, CYCLANE, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1000


def recent_years():
    """The same days for both homes to train and validate on."""
    edges = [(NEW_DAY - timedelta(days=days)).date() for days in (85, 33, 7)]
    return f"{edges[0]}:{edges[1] - timedelta(days=1)}", f"{edges[1]}:{edges[2]}"


def nights(large, small, stand_in):
    """Each loads a day of ERA5 and of imagery, checks its whole history, and forecasts with both models."""
    stand_in.season = Season(NEW_DAY - timedelta(days=3), storms=1)
    stand_in.era5_edge = stand_in.gridsat_edge = NEW_DAY + timedelta(hours=23)
    for home in (large, small):
        for model in ("madiff", "tcdm"):
            promote(home, train_briefly(home, model, years=recent_years()).model_id)
    for hour in range(0, 24, 3):
        stand_in.image(NEW_DAY + timedelta(hours=hour))
    large_s, large_mb = run(large, "nightly")
    small_s, small_mb = run(small, "nightly")
    for home in (large, small):
        assert query(home, "SELECT count(*) FROM tiles WHERE time >= ?", NEW_DAY) == [(8 * 48,)]
        assert query(home, "SELECT max(issued_at) FROM wind_forecasts") == [(NEW_DAY + timedelta(hours=18),)]
    yield Pair("A night on 8 years", large_s, "On a tenth", small_s, "s", 1.5)
    yield Pair("A night on 8 years", large_mb, "On a tenth", small_mb, "MB", 1.5)


def backfills(folder, stand_in, days=4):
    """ERA5 and full-size imagery. The stand-in serves one image under every time, so that it costs little itself."""
    stand_in.era5_edge = stand_in.gridsat_edge = None
    stand_in.image = image_server()
    first = date(2021, 7, 20)
    results = []
    for count in (days, 10 * days):
        sources = ["--source", "era5", "--source", "gridsat", "--all-imagery"]
        home = paper_home(folder / f"backfill-{count}")
        results.append(run(home, "backfill", first, first + timedelta(days=count - 1), *sources))
        assert query(home, "SELECT count(*) FROM tiles") == [(count * 8 * 48,)]
    (short_s, short_mb), (long_s, long_mb) = results
    yield Pair(f"A backfill of {10 * days} days", long_s, f"Of {days}", short_s, "s", 11)
    yield Pair(f"A backfill of {10 * days} days", long_mb, f"Of {days}", short_mb, "MB", 1.3)


def epoch(home):
    """With its share of reading the samples, whose features are cached, beside batches that are gathered already."""
    request = brief_request("madiff", "recipe.max_epochs=1", recent_years())
    config = request.config
    spec = request.spec

    def read():
        with connect(home) as connection:
            samples = TrainingSet(home, connection, request).training_samples
        network = spec.network(config, spec.network.fit_scaling(samples, config))
        return network, network.on_device(samples), len(samples)

    network, on_device, count = read()
    # An epoch's batches are as even as they can be, so they have one of two sizes.
    batch_count = math.ceil(count / config.recipe.batch_size)
    larger_size = math.ceil(count / batch_count)
    ready = {size: on_device[torch.randperm(count)[:size]] for size in (larger_size, larger_size - 1)}

    def train(batch_of):
        def loss(trained, rows):
            return trained.losses(batch_of(rows))[1]

        fit(network, loss, lambda _: 0.0, count, config.recipe, Run(0, torch.device("cpu")))

    def ready_batch(rows):
        return ready[len(rows)]

    works = read, partial(train, on_device.__getitem__), partial(train, ready_batch)
    read_ms, ours_ms, ready_ms = side_by_side(*works, rounds=3, clock=time.perf_counter)
    share_ms = read_ms / spec.presets["default"].recipe.max_epochs
    yield Pair(f"An epoch of {count:,} samples", ours_ms + share_ms, "On ready tensors", ready_ms, "ms", 1.2)


def commands(home):
    for arguments in (["--help"], ["sql", "FROM surface LIMIT 1"], ["status"]):
        seconds = min(run(home, *arguments)[0] for _ in range(3))
        yield Pair(f"`cyclane {arguments[0]}` on 8 years", seconds, "A second", 1, "s", 1)
