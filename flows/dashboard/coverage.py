"""Coverage as bars: for each kept period, each source's days in runs of one status."""

from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

from schemas.period import Period, merge_periods
from warehouse.query import Connection

# From best to worst: a day shows its worst waypoint.
STATUSES = ["complete", "not yet published", "missing", "late", "broken"]
RUNS = """
    WITH spans AS (
        SELECT source, first_day, last_day, max(list_position($statuses, status)) AS level FROM coverage GROUP BY ALL
    ), days AS (
        SELECT source, day, max(level) AS level FROM (
            SELECT source, level, unnest(generate_series(first_day, last_day, INTERVAL 1 DAY))::DATE AS day FROM spans
        ) GROUP BY ALL
    ), numbered AS (
        SELECT *, day - (row_number() OVER (PARTITION BY source, level ORDER BY day))::INTEGER AS run FROM days
    )
    SELECT source, $statuses[level], min(day), max(day) FROM numbered GROUP BY source, level, run ORDER BY source, level
"""
KEPT = "SELECT DISTINCT source, first_day, last_day FROM backfills"


class Run(NamedTuple):
    """Days on end with one status, and where they lie along their period's bar."""

    status: str
    first_day: date
    last_day: date
    left_percent: float
    width_percent: float


class Bar(NamedTuple):
    source: str
    # The worst come last, to be drawn on top.
    runs: list[Run]

    @property
    def worst(self) -> str:
        return self.runs[-1].status

    @property
    def worst_days(self) -> int:
        return sum((run.last_day - run.first_day).days + 1 for run in self.runs if run.status == self.worst)


class KeptPeriod(NamedTuple):
    period: Period
    bars: list[Bar]


def kept_periods(connection: Connection) -> list[KeptPeriod]:
    """Every period that is kept complete, the latest first. Those that touch are one."""
    kept = [(source, Period.of_days(*days)) for source, *days in connection.execute(KEPT).fetchall()]
    rows = connection.execute(RUNS, {"statuses": STATUSES}).fetchall()
    runs_by_source = {
        source: [(status, Period.of_days(first_day, last_day)) for _, status, first_day, last_day in source_rows]
        for source, source_rows in groupby(rows, key=lambda row: row[0])
    }
    periods = []
    for period in reversed(merge_periods(days for _, days in kept)):
        sources = sorted({source for source, days in kept if days.overlaps(period)})
        bars = [_bar(source, runs_by_source.get(source, []), period) for source in sources]
        periods.append(KeptPeriod(period, [bar for bar in bars if bar.runs]))
    return periods


def _bar(source: str, runs: list[tuple[str, Period]], period: Period) -> Bar:
    return Bar(source, [_run(status, days & period, period) for status, days in runs if days.overlaps(period)])


def _run(status: str, days: Period, period: Period) -> Run:
    def percent(length: timedelta) -> float:
        return round(100 * length / (period.end - period.start), 3)

    return Run(
        status, days.first_day, days.last_day, percent(days.start - period.start), percent(days.end - days.start)
    )
