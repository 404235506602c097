"""The periods that are kept complete."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from uuid import uuid4

import pandas as pd

from schemas.errors import CyclaneError
from schemas.period import Period, merge_periods
from schemas.tables import BACKFILLS
from schemas.units import utc_now
from tasks.download.plan import possible_part
from tasks.sources.base import Source, Wanted
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import connect, read_table

NIGHTLY_REACHES_BACK = timedelta(days=30)


def nightly_period(home: Home) -> Period:
    return Period.of_days((home.created_at - NIGHTLY_REACHES_BACK).date(), utc_now().date())


def keep_complete(home: Home, sources: list[Source], wanted: Wanted) -> None:
    """From now on, coverage counts these days as wanted, and the nightly run fills their gaps."""
    rows = [
        (source.name, waypoint_id, wanted.all_imagery, part.first_day, part.last_day)
        for source in sources
        if (part := possible_part(source, wanted.period))
        for waypoint_id in wanted.waypoint_ids or ("",)
    ]
    upsert(home, BACKFILLS, pd.DataFrame(rows, columns=BACKFILLS.column_names))


def kept_wants(home: Home, source: Source) -> list[Wanted]:
    """Every kept period, less the days that a running backfill is seeing to."""
    rows = read_table(home, BACKFILLS)
    asks = rows[rows["source"] == source.name].groupby(["has_all_imagery", "first_day", "last_day"])["waypoint_id"]
    alike: dict[tuple, list[Period]] = {}
    for (all_imagery, first, last), ids in asks:
        waypoint_ids = () if "" in set(ids) else tuple(ids)
        alike.setdefault((waypoint_ids, bool(all_imagery)), []).append(Period.of_days(first.date(), last.date()))
    wants, claims = [], _claims(home, source)
    for (waypoint_ids, all_imagery), periods in alike.items():
        periods = merge_periods(periods)
        for claimed in claims:
            periods = [part for period in periods for part in period.without(claimed)]
        wants += [Wanted(period, waypoint_ids, all_imagery, is_nightly=True) for period in periods]
    return wants


@contextmanager
def claim(home: Home, sources: list[Source], period: Period) -> Iterator[None]:
    """Tells the nightly run to leave these days to a backfill, all but its own. The claim dies with its process."""
    names = "+".join(source.name for source in sources)
    with home.lock(f"claim_{names}_{period.first_day}_{period.last_day}_{uuid4().hex[:8]}"):
        yield


def _claims(home: Home, source: Source) -> list[Period]:
    claims = []
    for path in home.folder("locks").glob("claim_*.lock"):
        _, names, first, last, _ = path.stem.split("_")
        if not home.is_locked(path.stem):
            path.unlink(missing_ok=True)
        elif source.name in names.split("+"):
            claims += Period.of_days(date.fromisoformat(first), date.fromisoformat(last)).without(nightly_period(home))
    return claims


def storm_period(home: Home, name: str, season: int) -> Period:
    """The storm's days, and a day on either side for the look-back and the forecast."""
    with connect(home) as connection:
        storms = connection.execute(
            "SELECT first_fix_at::DATE - 1, last_fix_at::DATE + 1 FROM storms "
            "WHERE lower(name) = lower(?) AND season = ? AND sub_centre = 0 ORDER BY 1",
            [name.strip(), season],
        ).fetchall()
    if not storms:
        raise CyclaneError(
            f"No stored track is named {name!r} in {season}; check the spelling in the storms view, or "
            f"load the tracks with `cyclane backfill {season}-01-01 {season}-12-31 --source cma --source ibtracs`."
        )
    periods = [Period.of_days(*days) for days in storms]
    if len(periods) > 1:
        raise CyclaneError(
            f"{season} had more than one {name} ({'; '.join(map(str, periods))}); give the days instead."
        )
    return periods[0]
