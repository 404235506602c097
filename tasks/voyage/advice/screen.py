"""A quick, rough count of the scenarios in which each of thousands of plans meets the wind.

Plans share most of their places and times. So the ship is put on a coarse grid every second hour, the scenarios that
reach each cell then are found once and kept as bits, and a plan's count is that of its cells' bits together.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H
from tasks.voyage.advice.judge import AFTER_ARRIVAL_H, Judge
from tasks.voyage.advice.options import Option

STEP_H = 2
CELLS_PER_DEG = 3
COLUMNS = 360 * CELLS_PER_DEG
CELLS = (180 * CELLS_PER_DEG + 1) * COLUMNS
# Later warnings leave time to avoid a wind that is days off, so its urgency halves with each of these.
URGENCY_HALF_LIFE_H = 48
STEPS_PER_COUNT = 3
WORD_BITS = 64


@dataclass(frozen=True)
class Screened:
    """Every array has a value for each plan, the soonest to arrive first and, of those that tie, the safest."""

    options: list[Option]
    option_numbers: np.ndarray
    waits_h: np.ndarray
    durations_h: np.ndarray
    # The share of the choosing scenarios in which it meets the wind.
    chances: np.ndarray
    # The same, with each scenario counting for less the later it meets the wind.
    urgencies: np.ndarray
    is_too_far_in_doubt: np.ndarray

    def option(self, plan: int) -> Option:
        """That plan, as an option with one wait."""
        return replace(self.options[self.option_numbers[plan]], waits_h=self.waits_h[plan : plan + 1])

    def seems_safe(self, accepted_chance: float) -> np.ndarray:
        return ~self.is_too_far_in_doubt & (self.chances <= accepted_chance)


def screen(judge: Judge, options: list[Option], longest_h: float) -> Screened:
    """Screens each option with each of its waits, unless the passage would then take that long or longer."""
    options = [_cut_short(each, longest_h) for each in options if len(each.waits_h)]
    options = [each for each in options if len(each.waits_h)]
    if not options:
        nothing = np.empty(0)
        return Screened([], nothing, nothing, nothing, nothing, nothing, nothing.astype(bool))
    option_numbers = np.arange(len(options)).repeat([len(each.waits_h) for each in options])
    waits_h = np.concatenate([each.waits_h for each in options])
    durations_h = np.array([each.track.duration_h for each in options])[option_numbers] + waits_h

    ends_h = judge.departure_h + np.maximum(durations_h, judge.planned_duration_h) + AFTER_ARRIVAL_H
    first_lead_h = np.ceil(max(judge.departure_h, 0))
    leads_h = np.arange(first_lead_h, min(ends_h.max(), judge.last_lead_h), STEP_H)
    cells = np.hstack([_cells(each, leads_h - judge.departure_h) for each in options])
    is_counted = leads_h[:, None] <= ends_h
    chances, urgencies = _chances_and_urgencies(judge, leads_h, cells, is_counted)
    doubt_shares = _doubt_shares(judge, leads_h, cells, is_counted)

    # Arrivals within minutes of each other tie.
    order = np.lexsort([chances, durations_h.round(1)])
    is_too_far_in_doubt = doubt_shares > judge.allowed_doubt_share
    by_plan = option_numbers, waits_h, durations_h, chances, urgencies, is_too_far_in_doubt
    return Screened(options, *[array[order] for array in by_plan])


def _cut_short(option: Option, longest_h: float) -> Option:
    is_short_enough = option.track.duration_h + option.waits_h < longest_h
    return option if is_short_enough[-1] else replace(option, waits_h=option.waits_h[is_short_enough])


def _cells(option: Option, hours: np.ndarray) -> np.ndarray:
    """Step by wait: the cell that the ship is in."""
    wait_starts_h = option.track.departures_h[option.waits_at]
    waited_h = np.minimum(np.maximum(hours - wait_starts_h, 0)[:, None], option.waits_h)
    latitudes, longitudes = option.track.places(hours[:, None] - waited_h)
    rows = np.rint((latitudes + 90) * CELLS_PER_DEG).astype(np.int32)
    columns = np.rint((longitudes + 180) * CELLS_PER_DEG).astype(np.int32) % COLUMNS
    return rows * COLUMNS + columns


def _centres(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.divmod(cells, COLUMNS)
    return rows / CELLS_PER_DEG - 90, columns / CELLS_PER_DEG - 180


def _chances_and_urgencies(
    judge: Judge, leads_h: np.ndarray, cells: np.ndarray, is_counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    plan_count = cells.shape[1]
    # Whole words are much quicker to join and to count than bytes.
    met_bits = np.zeros((plan_count, -(-judge.choosing_count // WORD_BITS)), np.uint64)
    chances = np.zeros(plan_count)
    urgencies = np.zeros(plan_count)
    for first in range(0, len(leads_h), STEPS_PER_COUNT):
        steps = slice(first, first + STEPS_PER_COUNT)
        for step in zip(leads_h[steps], cells[steps], is_counted[steps], strict=True):
            _mark_meetings(met_bits, judge, *step)
        earlier_chances = chances
        chances = np.bitwise_count(met_bits).sum(axis=1) / judge.choosing_count
        weight = 0.5 ** (first * STEP_H / URGENCY_HALF_LIFE_H)
        urgencies += weight * (chances - earlier_chances)
    return chances, urgencies


def _mark_meetings(met_bits: np.ndarray, judge: Judge, lead_h: int, cells: np.ndarray, is_counted: np.ndarray) -> None:
    """Sets each plan's bits for the scenarios in which the wind blows in its cell at that lead."""
    cell_of_plan, distinct_cells = pd.factorize(cells[is_counted])
    is_met = judge.meets(int(lead_h), *_centres(distinct_cells))
    if is_met.any():
        met_bytes = np.packbits(is_met, axis=1)
        cell_bits = np.zeros((len(distinct_cells), met_bits.shape[1]), np.uint64)
        cell_bits.view(np.uint8)[:, : met_bytes.shape[1]] = met_bytes
        met_bits[is_counted] |= cell_bits[cell_of_plan]


def _doubt_shares(judge: Judge, leads_h: np.ndarray, cells: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """For each plan, the share of its time within the forecast that it spends in water that is in doubt."""
    is_forecast = leads_h <= HORIZON_H
    cell_of_step, distinct_cells = pd.factorize(cells[is_forecast].ravel())
    doubt_from_h = judge.doubt_from_h(*_centres(distinct_cells))[cell_of_step].reshape(-1, cells.shape[1])
    is_in_doubt = (doubt_from_h <= leads_h[is_forecast, None]) & is_counted[is_forecast]
    return is_in_doubt.sum(axis=0) / np.maximum(is_counted[is_forecast].sum(axis=0), 1)
