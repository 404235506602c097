"""Finds each of a map's labels a place where it covers no other label and no mark. Sizes are in drawing units."""

import unicodedata
from typing import NamedTuple

import numpy as np

FONT_SIZE = 12
LINE_HEIGHT = 15
# From the top of a line to its letters' feet.
BASELINE = 11.5
# The reader's font is not known, so widths are those of the widest common one, as shares of its size.
NARROW_LETTERS = frozenset(" ./:,'ijlt()")
BROAD_LETTERS = frozenset("mwMW@%")
NARROW_SHARE = 0.42
PLAIN_SHARE = 0.66
CAPITAL_SHARE = 0.76
BROAD_SHARE = 1.02
BOLD_FACTOR = 1.12
MAX_LABEL_CHARACTERS = 26
# How far from its mark a label may stand. Past the first distance, it is tied to the mark by a line.
NEAR_GAP = 7
FAR_GAPS = (22, 40, 62, 90)
# The sides that are tried, in order, as steps across and down.
SIDES = ((1, 0), (-1, 0), (0, -1), (0, 1))
# A small label at a corner would seem to belong to the next mark along.
CORNERS = ((1, -1), (1, 1), (-1, -1), (-1, 1))


class Label(NamedTuple):
    text: str
    # Where its baseline starts.
    x: float
    y: float
    colour: str
    is_bold: bool
    # SVG path data for a line to its mark, if it stands apart.
    leader: str


class Rectangle(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Rectangle") -> bool:
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )


class Labeller:
    """Gives out the room on one map, first come first served."""

    def __init__(self, width: float, height: float) -> None:
        self.labels: list[Label] = []
        self._width = width
        self._height = height
        self._taken: list[Rectangle] = []
        self._line_points = np.empty((0, 2))

    def keep_clear(self, x: float, y: float, radius: float) -> None:
        self._taken.append(Rectangle(x - radius, y - radius, x + radius, y + radius))

    def shun(self, points: np.ndarray) -> None:
        """Labels keep off these points of a line where they can."""
        self._line_points = np.vstack([self._line_points, points])

    def put(self, text: str, left: float, top: float, colour: str) -> None:
        """A label at just that place, if it is free."""
        area = Rectangle(left, top, left + text_width(text), top + LINE_HEIGHT)
        if self._is_free(area):
            self._take(area, Label(text, round(left, 1), round(top + BASELINE, 1), colour, False, ""))

    def put_beside(self, text: str, x: float, y: float, colour: str, is_important: bool) -> None:
        """A label beside a mark. An important one is bold, and goes further off rather than be left out."""
        text = shortened(text, MAX_LABEL_CHARACTERS)
        width = text_width(text) * (BOLD_FACTOR if is_important else 1)
        sides = (*SIDES, *CORNERS) if is_important else SIDES
        for gap in (NEAR_GAP, *FAR_GAPS) if is_important else (NEAR_GAP,):
            areas = [area for side in sides if self._is_free(area := _area_beside(x, y, width, side, gap))]
            if not areas:
                continue
            area = min(areas, key=self._line_points_within)
            end_x, end_y = min(max(x, area.left), area.right), min(max(y, area.top), area.bottom)
            leader = f"M{x:.1f} {y:.1f}L{end_x:.1f} {end_y:.1f}" if gap > NEAR_GAP else ""
            self._take(
                area, Label(text, round(area.left, 1), round(area.top + BASELINE, 1), colour, is_important, leader)
            )
            return

    def _take(self, area: Rectangle, label: Label) -> None:
        self._taken.append(area)
        self.labels.append(label)

    def _is_free(self, area: Rectangle) -> bool:
        is_on_map = area.left >= 0 and area.top >= 0 and area.right <= self._width and area.bottom <= self._height
        return is_on_map and not any(map(area.overlaps, self._taken))

    def _line_points_within(self, area: Rectangle) -> int:
        x, y = self._line_points.T
        return int(((area.left < x) & (x < area.right) & (area.top < y) & (y < area.bottom)).sum())


def _area_beside(x: float, y: float, width: float, side: tuple[int, int], gap: float) -> Rectangle:
    across, down = side
    middle_x = x + across * (gap + width / 2)
    middle_y = y + down * (gap + LINE_HEIGHT / 2)
    return Rectangle(middle_x - width / 2, middle_y - LINE_HEIGHT / 2, middle_x + width / 2, middle_y + LINE_HEIGHT / 2)


def text_width(text: str) -> float:
    return FONT_SIZE * sum(map(_letter_share, text))


def _letter_share(letter: str) -> float:
    if letter in BROAD_LETTERS or unicodedata.east_asian_width(letter) in "WF":
        return BROAD_SHARE
    if letter in NARROW_LETTERS:
        return NARROW_SHARE
    return CAPITAL_SHARE if letter.isupper() else PLAIN_SHARE


def shortened(text: str, most_characters: int) -> str:
    """The text on one line, and cut with an ellipsis if it is longer than that."""
    text = " ".join(text.split())
    return text if len(text) <= most_characters else text[: most_characters - 1].rstrip() + "…"
