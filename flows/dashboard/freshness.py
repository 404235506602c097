"""The age of every input, judged by the clock and never by what a run has said of itself."""

from datetime import datetime, timedelta
from typing import NamedTuple

from schemas.period import CYCLE, HOUR
from schemas.units import utc_now
from tasks.reports.last_night import read_last_night
from tasks.reports.overview import Overview
from tasks.reports.status import NIGHT_OVERDUE_AFTER
from tasks.sources.feeds.registry import FEEDS
from tasks.voyage.fleet.standing import STALE_AFTER
from warehouse.home import Home
from warehouse.query import Connection, rows_of

# GFS is most of a cycle old when a run first reads it.
WEATHER_STALE_AFTER = STALE_AFTER + CYCLE
MADIFF_INPUTS = {"gfs": "GFS weather", "gmgsi": "GMGSI imagery"}
LOOKS = """
    SELECT feed, max(checked_at) FILTER (problem IS NULL) AS good_at, max(checked_at) AS checked_at,
        arg_max(problem, checked_at) AS problem, max(checked_at) FILTER (problem IS NOT NULL) AS failed_at
    FROM feed_checks GROUP BY feed
"""
FETCHED = "SELECT source, max(start_at) FROM fetches WHERE loaded_at IS NOT NULL AND start_at <= utc_now() GROUP BY 1"
HAS_MADIFF = "SELECT count(*) > 0 FROM models WHERE is_current AND model = 'madiff'"


class InputAge(NamedTuple):
    name: str
    time: datetime | None
    # fresh, stale, failed or never; or empty, if nothing rests on its age.
    state: str
    detail: str = ""


def is_stale(time: datetime | None, lasts: timedelta = STALE_AFTER) -> bool:
    """Also true with no time, and for one in the future, which shows that a clock is wrong."""
    return time is None or not -HOUR <= utc_now() - time <= lasts


def _judged(name: str, time: datetime | None, lasts: timedelta, detail: str = "") -> InputAge:
    if time is None:
        return InputAge(name, None, "never", detail)
    return InputAge(name, time, "stale" if is_stale(time, lasts) else "fresh", detail)


def feed_ages(connection: Connection) -> list[InputAge]:
    """Each feed's last good look, and why its latest failed, if it did."""
    looks = {look["feed"]: look for look in rows_of(connection, LOOKS)}
    ages = []
    for feed in FEEDS.values():
        look = looks.get(feed.name)
        if look and look["failed_at"] == look["checked_at"]:
            ages.append(InputAge(feed.title, look["good_at"], "failed", look["problem"]))
        else:
            ages.append(_judged(feed.title, look["good_at"] if look else None, STALE_AFTER))
    return ages


def storm_input_ages(overview: Overview) -> list[InputAge]:
    return [InputAge(each.subject, each.time, "", each.source) for each in overview.inputs]


def madiff_input_ages(connection: Connection) -> list[InputAge]:
    fetched_at = dict(connection.execute(FETCHED).fetchall())
    [(is_used,)] = connection.execute(HAS_MADIFF).fetchall()
    if not is_used:
        unused = "unused, as no MADiff is current"
        return [InputAge(title, fetched_at.get(source), "", unused) for source, title in MADIFF_INPUTS.items()]
    return [_judged(title, fetched_at.get(source), WEATHER_STALE_AFTER) for source, title in MADIFF_INPUTS.items()]


def live_run_age(issued_at: datetime | None) -> InputAge:
    return _judged("Live run", issued_at, STALE_AFTER, "counted from the hour that its chances start at")


def nightly_run_age(home: Home) -> InputAge:
    night = read_last_night(home)
    age = _judged("Nightly run", night.ended_at if night else None, NIGHT_OVERDUE_AFTER)
    if night and night.problems and age.state == "fresh":
        return age._replace(state="failed", detail=night.problems[0])
    return age
