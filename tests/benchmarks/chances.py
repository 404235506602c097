"""The speed of wind_risk and of a voyage beside the last release's, and of advice and a fleet beside one voyage.

Each is a whole process, timed in CPU seconds, with a simulated typhoon and ensemble at the height of the season.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np

from tasks.simulation.services import StandIn, serve
from tasks.simulation.weather import season_active_at
from tasks.voyage.fleet.ships import add_ship
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes import read_route
from tests.benchmarks.timing import Pair
from tests.helpers import ROOT, fixed_clock, query
from warehouse.home import open_home

RELEASE = "fd66420"
NOW = datetime(2021, 9, 20, 10, 2)
SEASON = season_active_at(NOW)
COMMAND = Path(__file__).with_name("chances_command.py")
ROUNDS = 3
SPEED_KT = 10
# The exit codes of a voyage that is assessed or partial.
ANSWERED = (0, 3)


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mb: float


@dataclass(frozen=True)
class Install:
    """One version of the code, with a home of its own."""

    code: Path
    home: Path

    def run(self, *arguments):
        environment = os.environ | {"PYTHONPATH": str(self.code), "CYCLANE_HOME": str(self.home)}
        command = [sys.executable, "-P", COMMAND, NOW.isoformat(), *map(str, arguments)]
        process = subprocess.Popen(command, env=environment | {"OMP_NUM_THREADS": "1"}, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert os.waitstatus_to_exitcode(status) in ANSWERED, arguments
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)

    def voyage(self, route, *options):
        return self.run("voyage", route, "--depart", "now", "--speed", SPEED_KT, *options)


def released_code(folder):
    archive = folder / "release.tar"
    subprocess.run(["git", "archive", "--output", archive, RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, folder / "release", filter="data")
    return folder / "release"


def write_route(path, east_deg=0.0):
    """Five days due south, across the typhoon's track as it passes."""
    fix = SEASON.storms[0].fix(NOW + timedelta(hours=36))
    longitude = fix.longitude + east_deg
    path.write_text(f"latitude,longitude\n{fix.latitude + 6},{longitude}\n{fix.latitude - 13.9},{longitude}\n")
    return path


def installed(code, home, waypoint_count, route):
    """Its first voyage reads the feeds."""
    install = Install(code, home)
    install.run("waypoints", waypoint_count)
    with serve(StandIn(SEASON)) as stand_in, patch.dict(os.environ, stand_in.environment):
        install.voyage(route)
    return install


def in_turns(*works):
    """Each one's median CPU seconds."""
    rounds = [[work().cpu_s for work in works] for _ in range(ROUNDS)]
    return [median(each) for each in zip(*rounds, strict=True)]


def pairs(folder):
    route = write_route(folder / "route.csv")
    with patch("schemas.units.datetime", fixed_clock(NOW)):
        ours = installed(ROOT, folder / "chances", 4800, route)
        larger = installed(ROOT, folder / "chances-10000", 10_000, route)
        released = installed(released_code(folder), folder / "chances-released", 4800, route)
        one, hundred = fleets(folder, route)
    yield Pair(
        "`wind_risk`, 4,800 waypoints", ours.run("wind-risk").cpu_s, RELEASE, released.run("wind-risk").cpu_s, "s", 0.25
    )
    yield Pair("`wind_risk`, 10,000 waypoints", larger.run("wind-risk").peak_mb, "1 GB", 1000, "MB", 1)
    yield from voyages(ours, released, route)
    one_s, hundred_s = in_turns(lambda: one.run("assess-fleet"), lambda: hundred.run("assess-fleet"))
    ((advised_count,),) = query(open_home(hundred.home), "SELECT count(*) FROM voyage_risk WHERE verdict = 'avoid'")
    yield Pair(f"100 ships with briefings, {advised_count} with advice", hundred_s, "One, with advice", one_s, "s", 10)


def voyages(ours, released, route):
    plain_s, advised_s, released_s = in_turns(
        lambda: ours.voyage(route, "--offline", "--no-advice"),
        lambda: ours.voyage(route, "--offline"),
        lambda: released.voyage(route, "--offline"),
    )
    yield Pair("A five-day voyage", plain_s, RELEASE, released_s, "s", 1)
    yield Pair("The same with advice", advised_s, "Without", plain_s, "s", 2)


def fleets(folder, route):
    """The one ship crosses the typhoon. The hundred sail side by side, to 10 degrees west and east of it."""
    one, hundred = (installed(ROOT, folder / f"fleet-{count}", 80, route) for count in (1, 100))
    for install, offsets_deg in ((one, [0.0]), (hundred, np.linspace(-10, 10, 100))):
        home = open_home(install.home)
        for number, east_deg in enumerate(offsets_deg):
            own_route = read_route(write_route(folder / "ship.csv", east_deg))
            add_ship(home, f"Ship {number}", own_route, VoyageRequest(NOW, SPEED_KT))
    return one, hundred
