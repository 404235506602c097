"""The Warehouse page: its health, its gaps, what is kept and what was refused."""

from collections.abc import Callable
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response

from flows.dashboard.coverage import STATUSES, kept_periods
from flows.dashboard.site import ThisSite
from flows.dashboard.words import days_text, sentence_html
from schemas.errors import CyclaneError
from schemas.period import ALL_TIME, Period
from tasks.download.periods import plan_backfill_removal
from tasks.ingest.edits import Edit, as_only_writer, count_changes, finish_edit, start_edit, undo_advice
from tasks.reports.status import GAPS, read_health, unless_damaged
from tasks.sources.registry import find_downloadable
from warehouse.catalog import one_catalog_refresh
from warehouse.home import Home
from warehouse.query import Connection, connect, rows_of

MAX_GAPS = 200
MAX_WAYPOINTS = 1000
# A finding says so for the terminal's sake.
TERMINAL_CURE = "; `cyclane status` shows how to fill it"
# A backfill keeps whatever it is asked for, so a gap names its waypoints unless its days are kept for every one.
WORST_GAPS = f"""
    SELECT *, count(*) OVER () AS total, (
        SELECT if(min(waypoint_id) != '', string_agg(DISTINCT waypoint_id, ',' ORDER BY waypoint_id), '')
        FROM backfills AS kept
        WHERE kept.source = gap.source AND kept.first_day <= gap.last_day AND kept.last_day >= gap.first_day
    ) AS waypoints
    FROM ({GAPS}) AS gap
    ORDER BY list_position(['broken', 'late', 'missing'], status), last_day DESC, source LIMIT {MAX_GAPS}
"""
# A load of format 1 does not say which times it held, and coverage leaves out the live sources.
FRESHNESS = """
    SELECT source, coalesce(loaded.newest_day, covered.newest_day) AS newest_day, loaded_at, status FROM (
        SELECT source, max(last_at)::DATE AS newest_day, max(loaded_at) AS loaded_at
        FROM loads WHERE status = 'accepted' AND source != 'waypoints' GROUP BY source
    ) AS loaded FULL JOIN (
        SELECT source, max(last_day) FILTER (stored > 0 AND last_day <= utc_now()) AS newest_day,
            $statuses[max(list_position($statuses, status))] AS status
        FROM coverage GROUP BY source
    ) AS covered USING (source)
    ORDER BY source
"""
SEASONS = "SELECT season, count(*) AS storms FROM storms GROUP BY season ORDER BY season DESC"
STORMS = """
    SELECT storm_id, name, basin, agency, first_fix_at::DATE AS first_day, last_fix_at::DATE AS last_day,
        knots(peak_wind_ms) AS peak_kt
    FROM storms WHERE season = coalesce(?, (SELECT max(season) FROM storms)) ORDER BY first_fix_at DESC
"""
WAYPOINTS = f"SELECT *, count(*) OVER () AS total FROM waypoints ORDER BY waypoint_id LIMIT {MAX_WAYPOINTS}"

Day = Annotated[date, Form()]

router = APIRouter()


@router.get("/warehouse")
def show_warehouse(
    site: ThisSite, done: str = "", season: Annotated[int | None, Query(ge=0, le=9999)] = None
) -> Response:
    with connect(site.home) as connection:
        health = read_health(site.home, connection)
        sections = _sections(connection, season)
    return site.page(
        "warehouse.html",
        done=done,
        findings=[finding.replace(TERMINAL_CURE, "") for finding in health.findings],
        health=health.as_json(),
        last_night=health.last_night,
        statuses=STATUSES,
        season=season,
        **sections,
    )


def _sections(connection: Connection, season: int | None) -> dict:
    """The rows of each section, by its name. One that rests on a damaged table is None."""
    readers: dict[str, Callable[[], list]] = {
        "gaps": lambda: rows_of(connection, WORST_GAPS),
        "periods": lambda: kept_periods(connection),
        "sources": lambda: rows_of(connection, FRESHNESS, {"statuses": STATUSES}),
        "seasons": lambda: rows_of(connection, SEASONS),
        "storms": lambda: rows_of(connection, STORMS, [season]),
        "waypoints": lambda: rows_of(connection, WAYPOINTS),
    }
    with unless_damaged():
        connection.execute("CREATE TEMPORARY TABLE storms AS FROM storms")
    sections: dict[str, list | None] = dict.fromkeys(readers)
    for name, read in readers.items():
        with unless_damaged():
            sections[name] = read()
    return sections


@router.post("/warehouse/fill")
def fill_gap(
    site: ThisSite,
    source: Annotated[str, Form()],
    first_day: Day,
    last_day: Day,
    waypoints: Annotated[str, Form()] = "",
    all_imagery: Annotated[bool, Form()] = False,
) -> Response:
    """Starts the backfill of one source's gap."""
    period = _period(first_day, last_day)
    name = find_downloadable(source).name
    days = {"first_day": str(period.first_day), "last_day": str(period.last_day)}
    form = {**days, "sources": [name], "waypoints": waypoints, "all_imagery": all_imagery}
    run_url = site.runs.start("backfill", form)
    return site.done("/warehouse", f"The backfill of {name} for {days_text(first_day, last_day)} is queued.", run_url)


@router.get("/warehouse/withdraw")
def ask_to_withdraw(site: ThisSite, first_day: date, last_day: date) -> Response:
    period = _period(first_day, last_day)
    return site.page("withdraw.html", period=period, notes=_withdrawal(site.home, period).notes)


@router.post("/warehouse/withdraw")
def withdraw(site: ThisSite, first_day: Day, last_day: Day) -> Response:
    """Stops keeping those days complete, as `cyclane remove backfill` does."""
    home = site.home
    with one_catalog_refresh(home), as_only_writer(home):
        edit = _withdrawal(home, _period(first_day, last_day))
        start_edit(home, edit)
        advice = undo_advice(home, edit)
        finish_edit(home, edit)
    sentence = f"{days_text(first_day, last_day)} is no longer kept complete. {advice}"
    return site.done("/warehouse", sentence_html(sentence))


def _period(first_day: date, last_day: date) -> Period:
    if first_day < ALL_TIME.first_day or last_day > ALL_TIME.last_day:
        raise CyclaneError(f"Those days are not within {ALL_TIME}; check their years.")
    return Period.of_days(first_day, last_day)


def _withdrawal(home: Home, period: Period) -> Edit:
    edit = plan_backfill_removal(home, period)
    if not count_changes(home, edit):
        raise CyclaneError(f"No day from {period} is kept complete; the Warehouse page lists those that are.")
    return edit
