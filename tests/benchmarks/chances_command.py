"""One piece of work for chances.py, in a process of its own. It runs on this checkout and on the last release alike.

The arguments are the clock's time, then `waypoints COUNT`, `wind-risk`, `assess-fleet`, or a command of Cyclane's.
"""

import sys
from datetime import datetime

import schemas.units

NOW = datetime.fromisoformat(sys.argv[1])


class Clock(datetime):
    @staticmethod
    def now(zone):
        return NOW.replace(tzinfo=zone)


def make_home(waypoint_count):
    """Its waypoints fill the western Pacific from 5 to 35 N and from 105 to 145 E."""
    import numpy as np
    import pandas as pd

    from schemas.settings import home_path
    from schemas.tables import WAYPOINTS
    from warehouse.commit import upsert
    from warehouse.home import create_home

    latitudes, longitudes = np.meshgrid(np.linspace(5, 35, waypoint_count // 80), np.linspace(105, 145, 80))
    rows = pd.DataFrame({"latitude": latitudes.ravel(), "longitude": longitudes.ravel()})
    upsert(create_home(home_path()), WAYPOINTS, rows.assign(waypoint_id=[f"W{row:05}" for row in rows.index]))


def fill_wind_risk():
    from tasks.risk import table
    from warehouse.home import open_home

    if hasattr(table, "issue_live_risk"):
        table.issue_live_risk(open_home())
    else:
        table.fill_risk(open_home(), [NOW.replace(minute=0)], is_live=True)


def assess_ships():
    from tasks.voyage.fleet.assess import assess_fleet, present_weather
    from warehouse.home import open_home

    home = open_home()
    assess_fleet(home, present_weather(home))


def run_command(arguments):
    from flows.cli.app import main

    sys.argv = ["cyclane", *arguments]
    main()


if __name__ == "__main__":
    schemas.units.datetime = Clock
    match sys.argv[2:]:
        case ["waypoints", count]:
            make_home(int(count))
        case ["wind-risk"]:
            fill_wind_risk()
        case ["assess-fleet"]:
            assess_ships()
        case arguments:
            run_command(arguments)
