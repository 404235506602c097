"""What a source's `missing` is built from: the times that are not stored, and their files as requests."""

from collections.abc import Iterable
from datetime import datetime
from itertools import groupby

from tasks.sources.base import WANTED_WAYPOINTS, RemoteFile, Request, Wanted
from warehouse.home import Home
from warehouse.query import connect

IS_IMAGERY_NEEDED = "time IN (FROM imagery_needed)"


def missing_times(home: Home, wanted: Wanted, step_h: int, stored: str, is_needed: str = "true") -> list[datetime]:
    """The period's times so far, every `step_h` hours from midnight, at which any wanted waypoint lacks a row.

    `stored` is SQL that gives one row for each `waypoint_id` and `time` that is validly stored.
    `is_needed` is an SQL condition on `time`.
    """
    query = f"""
        WITH chosen AS {WANTED_WAYPOINTS}, complete AS (
            SELECT time FROM ({stored}) SEMI JOIN chosen USING (waypoint_id)
            WHERE time >= $start AND time < $end
            GROUP BY time HAVING count(*) = (SELECT count(*) FROM chosen)
        )
        SELECT time
        FROM range(date_trunc('day', $start::TIMESTAMP), least($end::TIMESTAMP, utc_now()), INTERVAL {step_h} HOURS)
            AS times (time)
        WHERE time >= $start AND {is_needed} AND EXISTS (FROM chosen) AND ($reload OR time NOT IN (FROM complete))
        ORDER BY time
    """
    with connect(home) as connection:
        rows = connection.execute(query, wanted.sql_parameters | {"reload": wanted.reload}).fetchall()
    return [time for (time,) in rows]


def requests_by_day(files: Iterable[RemoteFile]) -> list[Request]:
    """One request for each day of the files, which are in order of time."""
    days = groupby(files, key=lambda file: file.period.first_day)
    return [Request(str(day), tuple(files_of_day)) for day, files_of_day in days]
