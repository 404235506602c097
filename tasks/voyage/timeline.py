"""The briefing's plot of the wind at the ship over time, as parts of an SVG."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tasks.voyage.answer import RANGE_PERCENTS, Answer
from tasks.voyage.assess import FLOOR_KT
from tasks.voyage.svg import Tick, closed_path, day_and_hour, line_path, tick_step

TIME_STEPS_H = (1, 3, 6, 12, 24)
# The wind's axis always shows a hurricane, and leaves some room above the strongest wind.
MIN_AXIS_KT = 70
HEADROOM = 1.08
# These are ruled as well as the thresholds, if the axis reaches them.
HIGH_LEVELS_KT = (100, 140)


@dataclass(frozen=True)
class Axes:
    first_h: float
    last_h: float
    top_kt: float
    # The plot's edges, in drawing units.
    left: int = 34
    right: int = 470
    top: int = 22
    bottom: int = 170

    def project(self, leads_h: np.ndarray | float, winds_kt: np.ndarray | float) -> np.ndarray:
        """Leads and winds as points of x and y."""
        x = self.left + (self.right - self.left) * (leads_h - self.first_h) / (self.last_h - self.first_h)
        y = self.bottom - (self.bottom - self.top) * winds_kt / self.top_kt
        return np.column_stack([x, y])


@dataclass(frozen=True)
class Timeline:
    axes: Axes
    range_path: str
    median_path: str
    wind_ticks: list[Tick]
    time_ticks: list[Tick]


def draw_timeline(answer: Answer) -> Timeline | None:
    """The scenarios' median and range along the planned passage, or None if its wind is unknown."""
    planned = answer.planned
    if planned.status == "unknown":
        return None
    leads_h = planned.leads_h
    low_kt, median_kt, high_kt = np.percentile(planned.winds_kt, RANGE_PERCENTS, axis=0)
    top_kt = HEADROOM * max(MIN_AXIS_KT, high_kt.max(), answer.limit_kt or 0)
    axes = Axes(leads_h[0], leads_h[-1], top_kt)
    upper_edge = axes.project(leads_h, high_kt)
    lower_edge = axes.project(leads_h, low_kt)
    return Timeline(
        axes,
        range_path=closed_path(np.vstack([upper_edge, lower_edge[::-1]])),
        median_path=line_path(axes.project(leads_h, median_kt)),
        wind_ticks=_wind_ticks(answer, axes),
        time_ticks=_time_ticks(answer, axes),
    )


def _wind_ticks(answer: Answer, axes: Axes) -> list[Tick]:
    high_levels_kt = [level_kt for level_kt in HIGH_LEVELS_KT if level_kt < axes.top_kt]
    ticks = []
    for level_kt in sorted({0, *answer.thresholds_kt.values(), *high_levels_kt}):
        _, y = axes.project(axes.first_h, level_kt)[0]
        label = f"{level_kt:g}" if level_kt else f"<{FLOOR_KT}"
        ticks.append(Tick(round(y, 1), label))
    return ticks


def _time_ticks(answer: Answer, axes: Axes) -> list[Tick]:
    step = f"{tick_step(axes.last_h - axes.first_h, TIME_STEPS_H)}h"
    first_tick_at = pd.Timestamp(answer.time_at(axes.first_h)).ceil(step)
    ticks = []
    for time in pd.date_range(first_tick_at, answer.time_at(axes.last_h), freq=step):
        x, _ = axes.project(answer.lead_h(time), 0)[0]
        ticks.append(Tick(round(x), day_and_hour(time)))
    return ticks
