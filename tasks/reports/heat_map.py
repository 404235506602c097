"""Coverage as a picture: sources down, days across."""

import io
from calendar import month_abbr
from datetime import timedelta

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.dates import ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from schemas.period import Period
from warehouse.home import Home
from warehouse.query import connect

# From best to worst: a day shows its worst waypoint.
COLOURS = {
    "complete": "#2f8f5b",
    "not yet published": "#c7d3de",
    "missing": "#6b7280",
    "late": "#f0b429",
    "broken": "#c81e1e",
}
# A longer span is drawn as one row for each year and source.
MAX_SPAN_IN_ONE_ROW = timedelta(days=366)
# In a leap year, so that every year's days have a place.
DAYS_OF_A_YEAR = pd.date_range("2000-01-01", "2001-01-01")
WORST_BY_DAY = """
    SELECT source, day, max(list_position($statuses, status)) - 1 AS level,
        bool_or(stored > 0) AS has_data, bool_or(status = 'not yet published') AS is_awaited
    FROM (SELECT *, unnest(generate_series(first_day, last_day, INTERVAL 1 DAY)) AS day FROM coverage)
    SEMI JOIN (SELECT unnest($starts::TIMESTAMP[]) AS start_at, unnest($ends::TIMESTAMP[]) AS end_at)
        ON day >= start_at AND day < end_at
    GROUP BY ALL ORDER BY ALL
"""


def coverage_by_day(home: Home, periods: list[Period]) -> pd.DataFrame:
    """One row for each source and day of the periods. Its `level` is its worst status's place in COLOURS."""
    starts = [period.start for period in periods]
    ends = [period.end for period in periods]
    with connect(home) as connection:
        return connection.execute(WORST_BY_DAY, {"statuses": list(COLOURS), "starts": starts, "ends": ends}).df()


def gap_sentences(days: pd.DataFrame) -> list[str]:
    """One for each source and fault, since a single day is easily missed in a picture of years."""
    sentences = []
    gaps = days[days["level"] >= list(COLOURS).index("missing")]
    for (source, level), gap in gaps.groupby(["source", "level"]):
        first_day = gap["day"].min().date()
        last_day = gap["day"].max().date()
        when = f"{first_day}" if len(gap) == 1 else f"{len(gap):,} days from {first_day} to {last_day}"
        sentences.append(f"{source} is {list(COLOURS)[level]} on {when}.")
    return sentences


def coverage_png(days: pd.DataFrame, span: Period) -> bytes:
    """The picture of `coverage_by_day`'s rows, which all lie in the span."""
    is_by_year = span.end - span.start > MAX_SPAN_IN_ONE_ROW
    day_edges = DAYS_OF_A_YEAR if is_by_year else pd.date_range(span.start, span.end)
    bands = _by_year(days) if is_by_year else days
    levels = bands.pivot(index="source", columns="day", values="level")
    levels = levels.reindex(columns=day_edges[:-1]).astype(float)
    band_height_inches = 0.2 if is_by_year else 0.35
    figure = Figure(figsize=(8, 1.3 + band_height_inches * len(levels)), layout="constrained")
    axes = figure.add_subplot()
    _draw_levels(axes, levels, day_edges)
    if is_by_year:
        axes.set_xticks(date2num(day_edges[day_edges.day == 1][:12]), month_abbr[1:])
    _add_legend(figure)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def _by_year(days: pd.DataFrame) -> pd.DataFrame:
    """The rows with the year moved into the source's name, and each day placed in DAYS_OF_A_YEAR."""
    calendar = days["day"].dt
    same_days = pd.to_datetime({"year": DAYS_OF_A_YEAR[0].year, "month": calendar.month, "day": calendar.day})
    return days.assign(source=calendar.year.astype(str) + " " + days["source"], day=same_days)


def _draw_levels(axes: Axes, levels: pd.DataFrame, day_edges: pd.DatetimeIndex) -> None:
    """One band for each source. A level is a status's place in COLOURS."""
    x_edges = date2num(day_edges)
    y_edges = np.arange(len(levels) + 1)
    palette = ListedColormap(list(COLOURS.values()))
    axes.pcolormesh(x_edges, y_edges, levels, cmap=palette, vmin=0, vmax=len(COLOURS) - 1)
    axes.set_yticks(y_edges[:-1] + 0.5, levels.index)
    axes.hlines(y_edges[1:-1], x_edges[0], x_edges[-1], color="white", linewidth=3)
    axes.xaxis_date()
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    axes.invert_yaxis()


def _add_legend(figure: Figure) -> None:
    colours = COLOURS | {"not needed or not kept": "white"}
    keys = [Patch(facecolor=colour, edgecolor="#999999", label=status) for status, colour in colours.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False, fontsize=8)
