"""Made-up storms on straight tracks, and voyages past them, with no warehouse."""

from datetime import datetime
from functools import cache

import numpy as np
import pandas as pd

from schemas.geo import BASINS, wrap_longitude
from schemas.period import HOUR
from schemas.units import KM_PER_NMI, KNOTS_PER_MS
from tasks.risk.coverage import Voucher
from tasks.risk.known import KnownStorms
from tasks.risk.merge import MergedStorm
from tasks.risk.reports import AgencyReport, Fix, WindRadii
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import Weather
from tasks.voyage.answer import answer_voyage
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes.route import Route, Schedule
from warehouse.query import basins_of

# Few storms form in the north in this month, so what is calm is clear.
CYCLE = datetime(2022, 2, 10, 6)
NOW = CYCLE + 4 * HOUR
FEED_FAULT = "JTWC's warnings: http://127.0.0.1/jtwc.rss could not be fetched (HTTP 503); check jtwc_warnings_url"


def storm(name, place, wind_kt=100, per_day=(0, -5), age_h=0, is_official=True):
    """Its gales reach 160 nmi, and 200 in the north-east. One whose fix is old is overdue."""
    radii_nmi = np.array([[200, 160, 160, 160], [80] * 4, [40] * 4], float)
    radii_nmi[np.array([34, 50, 64]) > wind_kt] = 0
    radii = WindRadii(np.array([34, 50, 64]) / KNOTS_PER_MS, radii_nmi * KM_PER_NMI, np.nan)
    cycle = CYCLE - age_h * HOUR

    def fix(lead_h):
        north, east = np.array(place) + np.array(per_day) * lead_h / 24
        return Fix(cycle + lead_h * HOUR, north, float(wrap_longitude(east)), wind_kt / KNOTS_PER_MS, 950, radii=radii)

    def report(*leads_h):
        fixes = tuple(map(fix, leads_h))
        published_at = fixes[0].time + 3 * HOUR
        return AgencyReport(name, name, "atcf", "JTWC", name, fixes, published_at, is_warning=len(fixes) > 1)

    latest = report(0, 12, 24, 48, 72, 96, 120) if is_official else report(0)
    merged = MergedStorm([report(-12), report(-6), latest])
    (basin,) = basins_of(np.array([place[0]]), np.array([place[1]]))
    return KnownStorm(merged, basin, State.OVERDUE if age_h else State.ACTIVE, NOW)


def weather(*storms, unknown=(), disturbances=(), at=NOW):
    """`unknown` are the basins that nothing vouches for."""
    vouchers = {basin: Voucher("made-up feed", 0.0, is_list=True) for basin in BASINS if basin not in unknown}
    return Weather(KnownStorms(at, list(storms), list(disturbances), vouchers, dict.fromkeys(unknown, FEED_FAULT)))


@cache
def typhoon():
    """Due west along 18N, through 135E at the last fix."""
    return weather(storm("Alpha", (18, 135)))


def route(*points, name="Test", names=None, stays_h=None):
    latitudes, longitudes = np.array(points, float).T
    count = len(points)
    table = pd.DataFrame(
        {"name": names or [""] * count, "latitude": latitudes, "longitude": longitudes, "is_great_circle": False}
    )
    no_times = pd.Series([pd.NaT] * count, dtype="datetime64[ns]")
    schedule = pd.DataFrame({"eta": no_times, "etd": no_times, "speed_kt": np.nan, "stay_h": stays_h or np.nan})
    return Route(name, table, Schedule(schedule))


def ask(weather, route, **request):
    """At 10 kt, leaving at once, and with no advice, unless the request says otherwise."""
    defaults = {"departs_at": weather.known.at, "speed_kt": 10, "wants_advice": False}
    return answer_voyage(weather, route, VoyageRequest(**(defaults | request)), is_simulated=True)
