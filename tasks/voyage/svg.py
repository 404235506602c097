"""What the briefing's pictures share. A point is x and y in drawing units, with y downwards."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

# Drawing units across every picture. Their text is sized to be read on a phone.
WIDTH = 480
MAX_AXIS_INTERVALS = 6


class Tick(NamedTuple):
    # Its x or its y.
    position: float
    label: str


def line_path(points: np.ndarray) -> str:
    """SVG path data through the points, or nothing if they all fall together.

    Each point is rounded to half a unit and given from the last, which keeps the file small.
    """
    half_units = np.rint(points * 2).astype(int)
    steps = np.diff(half_units, axis=0)
    moves = steps[steps.any(axis=1)] / 2
    if not len(moves):
        return ""
    start_x, start_y = half_units[0] / 2
    moves_text = " ".join(f"{x:g} {y:g}" for x, y in moves.tolist())
    return f"M{start_x:g} {start_y:g}l{moves_text}"


def closed_path(points: np.ndarray) -> str:
    """SVG path data round the points and back to the first."""
    path = line_path(points)
    return f"{path}z" if path else ""


def tick_step(span: float, steps: Sequence[int]) -> int:
    """The smallest of the steps that does not crowd an axis of that span, or else the largest."""
    roomy_steps = [step for step in steps if span / step <= MAX_AXIS_INTERVALS]
    return min(roomy_steps, default=max(steps))


def day_and_hour(time: datetime) -> str:
    return f"{time:%d/%H}Z"
