"""Coverage as a picture: sources down, days across."""

import io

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
WORST_BY_DAY = """
    SELECT source, day, max(list_position($statuses, status)) - 1 AS level FROM (
        SELECT source, status, unnest(generate_series(first_day, last_day, INTERVAL 1 DAY)) AS day FROM coverage
    ) WHERE day >= $start AND day < $end GROUP BY ALL
"""


def coverage_png(home: Home, period: Period) -> bytes | None:
    """The picture for the period, or None if coverage has nothing in it."""
    with connect(home) as connection:
        parameters = {"statuses": list(COLOURS), "start": period.start, "end": period.end}
        days = connection.execute(WORST_BY_DAY, parameters).df()
    if days.empty:
        return None
    day_edges = pd.date_range(period.start, period.end)
    levels = days.pivot(index="source", columns="day", values="level")
    levels = levels.reindex(columns=day_edges[:-1]).astype(float)
    figure = Figure(figsize=(8, 1.3 + 0.35 * len(levels)), layout="constrained")
    _draw_levels(figure.add_subplot(), levels, day_edges)
    _add_legend(figure)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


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
    colours = COLOURS | {"not needed": "white"}
    keys = [Patch(facecolor=colour, edgecolor="#999999", label=status) for status, colour in colours.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False, fontsize=8)
