"""Writes a small simulated home in the present format, for every later release to open. Run it once for each format.

python -m tests.releases.write
"""

import hashlib
import json
import os
import tarfile
import tempfile
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from schemas.period import Period
from schemas.tables import TABLES
from schemas.units import utc_now
from tasks.download.ensemble import refresh_ensemble
from tasks.download.feeds import read_feeds
from tasks.download.periods import keep_complete
from tasks.download.plan import make_plan
from tasks.modelling.forecast import forecast_model
from tasks.modelling.registry import promote
from tasks.risk.table import fill_hindcast_risk
from tasks.simulation.services import StandIn, serve
from tasks.simulation.weather import Season
from tasks.sources.base import Wanted
from tasks.sources.feeds.client import UNATTENDED
from tasks.sources.registry import SOURCES
from tasks.voyage.fleet.alerts import tell_of_ships
from tasks.voyage.fleet.assess import assess_fleet, present_weather
from tasks.voyage.fleet.ships import add_ship
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes import read_route

# It points every service at a closed port, and chooses the small encoders.
from tests import conftest  # noqa: F401
from tests.helpers import add_waypoints, fixed_clock, load_text, query, train_briefly, write
from tests.tasks.download.test_download import fill
from tests.tasks.sources.test_nhc_chances import TEXT as NHC_CHANCES
from warehouse.frames import read_frame
from warehouse.home import FORMAT_VERSION, MARKER_FILE, create_home
from warehouse.scenes import read_tile

FOLDER = Path(__file__).parent
SEASON = Season(datetime(2021, 7, 20), storms=2)
ISSUED = Period(datetime(2021, 7, 29), datetime(2021, 7, 29, 1))
TINY = {
    "madiff": "width=4 denoiser_width=8 diffusion.members=4 windows_h=6",
    "tcdm": "width=8 feed_forward_width=8 denoiser_width=8 diffusion.members=4 has_map=false patch_px=16",
}


def digests(home, columns):
    """The count and checksum of each table's rows in those columns, and of every image."""
    found = {}
    for table, names in columns.items():
        found[table] = query(home, f"SELECT {', '.join(map(json.dumps, names))} FROM {table} ORDER BY ALL")
    tiles = query(home, "SELECT scene, south_row, west_column FROM tiles ORDER BY ALL")
    frames = query(home, "SELECT scene FROM frames WHERE scene IS NOT NULL ORDER BY ALL")
    pixels = [read_tile(home, row[0], row[1:]) for row in tiles] + [read_frame(home, *row) for row in frames]
    found["pixels"] = [each.round(2).tobytes() for each in pixels]
    return {name: [len(rows), hashlib.sha256(repr(rows).encode()).hexdigest()] for name, rows in found.items()}


def populate(home):
    add_waypoints(home, A=(21.1, 126.1))
    days = Period.of_days(date(2021, 7, 20), date(2021, 8, 1))
    keep_complete(home, [SOURCES["era5"]], Wanted(days))
    for name in ("cma", "era5", "ships"):
        assert not fill(home, name, days).problems
    for day in (date(2021, 7, 23), date(2021, 7, 29)):
        for name in ("gridsat", "cmorph"):
            with patch("tests.tasks.download.test_download.plan", first_file_only):
                assert not fill(home, name, Period.of_days(day, day)).problems
    with patch("schemas.units.datetime", fixed_clock(ISSUED.start + timedelta(hours=4))):
        read_feeds(home, UNATTENDED)
        assert refresh_ensemble(home, UNATTENDED).files
        watch_a_ship(home)
    assert load_text(home, "nhc-chances", NHC_CHANCES).files
    assert load_text(home, "station", "time,wind_ms\n2021-07-20 00:00,5\n2021-07-20 01:00,999", waypoint="A").set_aside
    # A move leaves a row in `edits`.
    for latitude in (20, 19):
        load_text(home, "waypoints", f"waypoint_id,latitude,longitude,name,group\nB,{latitude},125,Buoy,Test")
    for model, settings in TINY.items():
        model_id = train_briefly(home, model, settings).model_id
        promote(home, model_id)
        forecast_model(home, model_id, ISSUED)
    fill_hindcast_risk(home, [ISSUED.start])


def watch_a_ship(home):
    fix = SEASON.storms[-1].fix(ISSUED.start)
    points = f"latitude,longitude\n{fix.latitude},{fix.longitude}\n{fix.latitude - 2},{fix.longitude}\n"
    add_ship(home, "Star", read_route(write(home, points, "route.csv")), VoyageRequest(utc_now(), speed_kt=10))
    tell_of_ships(home, assess_fleet(home, present_weather(home)), send=lambda subject, text: True)


def first_file_only(home, source, period):
    (request, *_) = make_plan(home, source, [Wanted(period, is_named=True)]).requests
    return [replace(request, files=request.files[:1])]


def main():
    with tempfile.TemporaryDirectory() as folder, serve(StandIn(SEASON)) as stand_in:
        os.environ.update(stand_in.environment)
        home = create_home(Path(folder) / "home", is_simulated=True)
        populate(home)
        columns = {table.name: table.column_names for table in TABLES}
        found = digests(home, columns)
        assert all(count for count, _ in found.values()), found
        (home.path / "expected.json").write_text(json.dumps({"columns": columns, "digests": found}))
        with tarfile.open(FOLDER / f"format-{FORMAT_VERSION}.tar.xz", "x:xz") as archive:
            for name in (MARKER_FILE, "expected.json", "delta", "scenes", "frames", "models"):
                archive.add(home.path / name, name)


if __name__ == "__main__":
    main()
