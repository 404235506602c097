"""The briefing's plots of the wind and the seas at the ship over time, as parts of SVGs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from model.risk.exposure import HORIZON_H
from schemas.period import HOUR, midnight_of
from tasks.risk.weather import FLOOR_KT, FLOOR_SEAS_M, HIGH_SEAS_M
from tasks.voyage.answer import Answer
from tasks.voyage.chart import SHOWN_AFTER_H
from tasks.voyage.labels import LINE_HEIGHT
from tasks.voyage.svg import Tick, closed_path, day_and_hour, line_path, tick_step

TIME_STEPS_H = (1, 3, 6, 12, 24)
# An axis leaves this much room above the highest value.
HEADROOM = 1.08
LEAST_PLOTTED_SEAS_M = 3.0


class Quantity(NamedTuple):
    name: str
    unit: str
    # The foot of the axis, and the least that its top may be.
    floor: float
    least_top: float
    # The levels that are ruled, if the axis reaches them.
    levels: tuple[float, ...]
    plot_height: int


WIND = Quantity("wind", "knots", FLOOR_KT, 70, (34, 50, 64, 100, 140), plot_height=140)
SEAS = Quantity("seas", "metres", FLOOR_SEAS_M, 6, (4, 6, 9, 14, 20), plot_height=90)


@dataclass(frozen=True)
class Axes:
    first_h: float
    last_h: float
    floor: float
    ceiling: float
    # The plot's edges, in drawing units.
    bottom: int
    left: int = 30
    right: int = 474
    top: int = 22

    def x(self, leads_h: np.ndarray | float) -> np.ndarray:
        shares = (np.asarray(leads_h) - self.first_h) / (self.last_h - self.first_h)
        return self.left + (self.right - self.left) * shares

    def y(self, values: np.ndarray | float) -> np.ndarray:
        shares = (np.maximum(values, self.floor) - self.floor) / (self.ceiling - self.floor)
        return self.bottom - (self.bottom - self.top) * shares


@dataclass(frozen=True)
class Timeline:
    quantity: Quantity
    axes: Axes
    range_path: str
    median_path: str
    # The left edge and the width of each stretch that is not assessed.
    unknown_spans: list[tuple[float, float]]
    # The y of the level that the ship should stay under.
    danger_y: float
    level_ticks: list[Tick]
    time_ticks: list[Tick]


def draw_timelines(answer: Answer) -> list[Timeline]:
    """The wind, unless it is wholly unknown or wholly calm, and the seas, if they come to anything."""
    conditions = answer.conditions
    if conditions is None:
        return []
    timelines = []
    if conditions.winds_kt.any() or answer.status != "assessed":
        timelines.append(_timeline(answer, WIND, conditions.winds_kt, answer.wind_kt))
    if conditions.seas_m.max() >= LEAST_PLOTTED_SEAS_M:
        timelines.append(_timeline(answer, SEAS, conditions.seas_m, HIGH_SEAS_M))
    return timelines


def _timeline(answer: Answer, quantity: Quantity, ranges: np.ndarray, danger_level: float) -> Timeline:
    steps = answer.planned.steps
    leads_h = steps.places.leads_h
    low, median, high = ranges
    last_h = min(answer.lead_h(answer.passage.arrives_at), HORIZON_H + SHOWN_AFTER_H)
    ceiling = HEADROOM * max(quantity.least_top, high.max(), danger_level)
    axes = Axes(leads_h[0], last_h, quantity.floor, ceiling, bottom=Axes.top + quantity.plot_height)
    x = axes.x(leads_h)

    upper_edge = np.column_stack([x, axes.y(high)])
    lower_edge = np.column_stack([x, axes.y(low)])
    middle = np.column_stack([x, axes.y(median)])
    # In doubt, a wind is drawn as the least to expect. A line along the foot would claim a calm.
    median_runs = _runs(steps.is_known | (median > 0))
    return Timeline(
        quantity,
        axes,
        range_path="".join(closed_path(np.vstack([upper_edge[run], lower_edge[run][::-1]])) for run in _runs(high > 0)),
        median_path="".join(line_path(middle[run]) for run in median_runs),
        unknown_spans=_unknown_spans(x, steps.is_known, axes.right),
        danger_y=round(float(axes.y(danger_level)), 1),
        level_ticks=_level_ticks(axes, [danger_level, quantity.floor, *quantity.levels]),
        time_ticks=_time_ticks(answer, axes),
    )


def _runs(is_true: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(is_true, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]


def _unknown_spans(x: np.ndarray, is_known: np.ndarray, right: float) -> list[tuple[float, float]]:
    """Each runs from the known step before it to the one after. All that follows the last step is unknown."""
    x = np.append(x, right)
    spans = []
    for run in _runs(np.append(~is_known, True)):
        left = x[max(run.start - 1, 0)]
        width = x[min(run.stop, len(x) - 1)] - left
        if width > 0.1:
            spans.append((round(float(left), 1), round(float(width), 1)))
    return spans


def _level_ticks(axes: Axes, levels: list[float]) -> list[Tick]:
    """A level that would crowd an earlier one is left out."""
    ticks: list[Tick] = []
    for level in levels:
        y = round(float(axes.y(level)), 1)
        if level < axes.ceiling and all(abs(y - tick.position) >= LINE_HEIGHT for tick in ticks):
            ticks.append(Tick(y, f"{level:g}"))
    return ticks


def _time_ticks(answer: Answer, axes: Axes) -> list[Tick]:
    step_h = tick_step(axes.last_h - axes.first_h, TIME_STEPS_H)
    midnight_h = answer.lead_h(midnight_of(answer.issued_at.date()))
    leads_h = np.arange(midnight_h, axes.last_h, step_h)
    # Half a minute keeps a lead that is rounded down from naming the hour before.
    nudge = HOUR / 120
    return [
        Tick(round(float(axes.x(lead_h))), day_and_hour(answer.time_at(lead_h) + nudge))
        for lead_h in leads_h[leads_h >= axes.first_h]
    ]
