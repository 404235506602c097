"""The 6-hourly times at which a hindcast of the wind risk is made."""

from datetime import datetime

import pandas as pd

from schemas.errors import NotEnoughDataError
from schemas.period import ALL_TIME, CYCLE, Period, cycle_of
from schemas.units import utc_now
from warehouse.home import Home
from warehouse.query import connect

STORED_SPAN = """
    SELECT min(time), max(time) FROM (SELECT time FROM tracks UNION ALL SELECT checked_at FROM feed_checks)
    WHERE time <= utc_now()
"""


def cycles_in(home: Home, period: Period | None) -> list[datetime]:
    """Every cycle of the period that has come. An open end stops where the tracks do, and None is their last cycle."""
    with connect(home) as connection:
        first_at, last_at = connection.sql(STORED_SPAN).fetchall()[0]
    if first_at is None:
        raise NotEnoughDataError("No track is stored to forecast from; run `cyclane live`, or `cyclane backfill`.")
    last_cycle = cycle_of(last_at)
    if period is None:
        return [last_cycle]
    start = first_at if period.start == ALL_TIME.start else period.start
    end = last_cycle + CYCLE if period.end == ALL_TIME.end else period.end
    times = pd.date_range(cycle_of(start), min(end, utc_now()), freq=CYCLE).to_pydatetime()
    cycles = [time for time in times if start <= time < end]
    if not cycles:
        raise NotEnoughDataError(
            "No 6-hourly time of that period has come yet; choose an earlier one, or run `cyclane live`."
        )
    return cycles
