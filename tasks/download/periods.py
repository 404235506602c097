"""The periods that are kept complete."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from uuid import uuid4

import pandas as pd

from schemas.period import Period, merge_periods
from schemas.tables import BACKFILLS
from schemas.units import utc_now
from tasks.download.plan import possible_part
from tasks.ingest.edits import Edit
from tasks.sources.base import DownloadableSource, Wanted
from warehouse.commit import Rewrite, upsert
from warehouse.home import Home
from warehouse.query import read_table

NIGHTLY_REACHES_BACK = timedelta(days=30)
# In the backfills table, in place of a waypoint's id.
EVERY_WAYPOINT = ""


def nightly_period(home: Home) -> Period:
    """The nightly run's own days: from a while before the home was made, up to today."""
    first_day = (home.created_at - NIGHTLY_REACHES_BACK).date()
    return Period.of_days(first_day, utc_now().date())


def keep_complete(home: Home, sources: list[DownloadableSource], wanted: Wanted) -> None:
    """Records the days in the backfills table, so that coverage expects them and the nightly run fills their gaps."""
    rows = []
    for source in sources:
        period = possible_part(source, wanted.period)
        if period is None:
            continue
        for waypoint_id in wanted.waypoint_ids or (EVERY_WAYPOINT,):
            rows.append((source.name, waypoint_id, wanted.all_imagery, period.first_day, period.last_day))
    upsert(home, BACKFILLS, pd.DataFrame(rows, columns=BACKFILLS.column_names))


def plan_backfill_removal(home: Home, period: Period) -> Edit:
    """Cuts the days out of every kept period. What is stored for them stays."""
    first_day = f"DATE '{period.first_day}'"
    last_day = f"DATE '{period.last_day}'"
    what_is_left = f"""
        SELECT * EXCLUDE (last_day), max(last_day) AS last_day FROM (
            SELECT * REPLACE (least(last_day, {first_day} - 1) AS last_day) FROM chosen WHERE first_day < {first_day}
            UNION ALL
            SELECT * REPLACE (greatest(first_day, {last_day} + 1) AS first_day) FROM chosen WHERE last_day > {last_day}
        ) GROUP BY ALL
    """
    notes = ["What is stored for those days stays."]
    own_period = nightly_period(home)
    if own_period.overlaps(period):
        notes.append(f"The nightly run's own days, from {own_period.first_day}, are kept again from its next run.")
    steps = [Rewrite(BACKFILLS, "true", what_is_left)]
    return Edit("remove backfill", str(period), f"{period} from the periods that are kept complete", steps, notes=notes)


def kept_wants(home: Home, source: DownloadableSource) -> list[Wanted]:
    """What the nightly run asks of a source: every kept period, less the days that a running backfill has claimed."""
    kept_periods = _kept_periods(home, source)
    claimed_periods = _claimed_periods(home, source)
    wants = []
    for (waypoint_ids, all_imagery), periods in kept_periods.items():
        unclaimed = merge_periods(periods)
        for claimed in claimed_periods:
            unclaimed = [part for period in unclaimed for part in period.without(claimed)]
        wants += [Wanted(period, waypoint_ids, all_imagery, is_nightly=True) for period in unclaimed]
    return wants


def all_kept_periods(home: Home) -> list[Period]:
    """The days that are kept complete for any source, in order."""
    backfills = read_table(home, BACKFILLS).drop_duplicates(["first_day", "last_day"])
    return merge_periods(Period.of_days(row.first_day.date(), row.last_day.date()) for row in backfills.itertuples())


def _kept_periods(home: Home, source: DownloadableSource) -> dict[tuple[tuple[str, ...], bool], list[Period]]:
    """The source's periods in the backfills table, by their waypoints and by whether all imagery is wanted."""
    backfills = read_table(home, BACKFILLS)
    backfills = backfills[backfills["source"] == source.name]
    kept: dict[tuple[tuple[str, ...], bool], list[Period]] = {}
    for (all_imagery, first_day, last_day), rows in backfills.groupby(["has_all_imagery", "first_day", "last_day"]):
        waypoint_ids = tuple(rows["waypoint_id"])
        if EVERY_WAYPOINT in waypoint_ids:
            waypoint_ids = ()
        period = Period.of_days(first_day.date(), last_day.date())
        kept.setdefault((waypoint_ids, bool(all_imagery)), []).append(period)
    return kept


@contextmanager
def claim(home: Home, sources: list[DownloadableSource], period: Period) -> Iterator[None]:
    """Tells the nightly run to leave these days to a backfill, all but its own. The claim dies with its process."""
    names = "+".join(source.name for source in sources)
    with home.lock(f"claim_{names}_{period.first_day}_{period.last_day}_{uuid4().hex[:8]}"):
        yield


def _claimed_periods(home: Home, source: DownloadableSource) -> list[Period]:
    """The days that running backfills have claimed for the source. Removes the claims of dead ones."""
    periods = []
    for path in home.folder("locks").glob("claim_*.lock"):
        _, names, first_day, last_day, _ = path.stem.split("_")
        if not home.is_locked(path.stem):
            path.unlink(missing_ok=True)
        elif source.name in names.split("+"):
            claimed = Period.of_days(date.fromisoformat(first_day), date.fromisoformat(last_day))
            periods += claimed.without(nightly_period(home))
    return periods
