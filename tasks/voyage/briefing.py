"""The briefing: one small HTML file with no script and nothing to fetch. Its pictures are SVG, drawn here."""

from datetime import datetime

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H
from schemas.geo import wrap_longitude
from schemas.period import HOUR
from tasks.reports.page import TEMPLATES
from tasks.sources.geography import shorelines
from tasks.voyage import words
from tasks.voyage.answer import RANGE_PERCENTS, SCOPE, Answer
from tasks.voyage.assess import FLOOR_KT
from tasks.voyage.chart import CHANCES, Chart

# Drawing units across both pictures. Their text is sized to be read on a phone.
WIDTH = 480
SHADES = ("#fdf0c2", "#fbd38d", "#f6a262", "#e86a4f")
# The timeline's plot: left, right, top and bottom.
PLOT = (34, 470, 22, 170)


def _path(points: np.ndarray, is_closed: bool = False) -> str:
    """Steps of half a unit, each from the last point, which keeps the file small."""
    halves = np.rint(points * 2).astype(int)
    steps = np.diff(halves, axis=0)
    steps = steps[steps.any(axis=1)] / 2
    if not len(steps):
        return ""
    return f"M{halves[0, 0] / 2:g} {halves[0, 1] / 2:g}l{' '.join(f'{x:g} {y:g}' for x, y in steps)}{'z' * is_closed}"


class _Map:
    def __init__(self, answer: Answer, chart: Chart) -> None:
        self.answer, self.chart = answer, chart
        self.west, self.east, self.south, self.north = chart.box
        narrowing = max(np.cos(np.radians((self.south + self.north) / 2)), 0.3)
        self.scale = WIDTH / (self.east - self.west) * np.array([1, -1 / narrowing])
        self.height = round(float((self.south - self.north) * self.scale[1]))

    def project(self, points: np.ndarray) -> np.ndarray:
        return (points - [self.west, self.north]) * self.scale

    def is_inside(self, place: np.ndarray) -> bool:
        return bool(8 < place[0] < WIDTH - 8 and 8 < place[1] < self.height - 8)

    def land(self) -> str:
        """What lies outside is pressed onto the edge, which clips a filled shape."""
        unit_km = 111 / abs(self.scale[1])
        laps = range(int((self.west + 180) // 360), int((self.east + 180) // 360) + 1)
        outlines = (
            self.project(each + np.array([360 * lap, 0]))
            for each in shorelines(self.south, self.north, unit_km**2)
            for lap in laps
        )
        edges = np.array([-2, -2]), np.array([WIDTH + 2, self.height + 2])
        seen = (
            each for each in outlines if (each.max(axis=0) > edges[0]).all() and (each.min(axis=0) < edges[1]).all()
        )
        return "".join(_path(_without_runs(each.clip(*edges), edges), True) for each in seen)

    def bands(self) -> list[tuple[str, str]]:
        bands = []
        for chance, shade in zip(CHANCES, SHADES, strict=True):
            polygons = zip(*self.chart.contours.filled(chance, 2), strict=True)
            rings = (ring for points, starts in polygons for ring in np.split(points, starts[1:-1]))
            bands.append(("".join(_path(self.project(ring), True) for ring in rings), shade))
        return bands

    def graticule(self) -> tuple[list[tuple], list[tuple]]:
        step = next((each for each in (2, 5, 10, 20) if (self.east - self.west) / each <= 7), 40)
        meridians, parallels = (
            np.arange(np.ceil(low / step) * step, high, step) for low, high in (self.chart.box[:2], self.chart.box[2:])
        )
        return (
            [(round((each - self.west) * self.scale[0]), _degrees(wrap_longitude(each), "EW")) for each in meridians],
            [(round((each - self.north) * self.scale[1]), _degrees(each, "NS")) for each in parallels],
        )

    def marks(self, places: np.ndarray, times: list[datetime]) -> list[tuple]:
        """x, y and a label, which a mark that crowds the last labelled one goes without."""
        marks, last = [], np.array([np.inf, np.inf])
        for place, time in zip(self.project(places), times, strict=True):
            if self.is_inside(place):
                has_room = np.hypot(*(place - last) * [1, 2.5]) > 56
                last = place if has_room else last
                marks.append((*place.round(1), f"{time:%d/%H}" if has_room else ""))
        return marks

    def ship(self) -> list[tuple]:
        passage = self.answer.planned.passage
        times = [
            passage.departs_at,
            *_twice_daily(passage.departs_at, min(passage.arrives_at, self.answer.time(HORIZON_H + 24))),
        ]
        latitudes, longitudes = passage.places(np.array([(time - passage.departs_at) / HOUR for time in times]))
        return self.marks(np.column_stack([np.unwrap(longitudes, period=360), latitudes]), times)

    def storms(self) -> list[dict]:
        at, storms = self.answer.known.at, []
        for name, (past, ahead) in self.chart.tracks.items():
            times = [at, *_twice_daily(at, self.answer.time(len(ahead) - 1))]
            marks = self.marks(ahead[[round((time - at) / HOUR) for time in times]], times)
            paths = {"past": _path(self.project(np.vstack([past, ahead[:1]]))), "ahead": _path(self.project(ahead))}
            storms.append({"name": name, "marks": marks, **paths})
        return storms


def _without_runs(points: np.ndarray, edges: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Of a run of points along one edge, only the ends matter."""
    # A corner that is repeated would seem to lie within two runs, and be lost.
    points = points[(points != np.roll(points, 1, 0)).any(axis=1)]
    is_along = (
        ((points == edges[0]) | (points == edges[1]))
        & (points == np.roll(points, 1, 0))
        & (points == np.roll(points, -1, 0))
    )
    return points[~is_along.any(axis=1)] if not is_along.any(axis=1).all() else points[:1]


def _degrees(value: float, letters: str) -> str:
    return f"{abs(value):.0f}°{letters[int(value < 0)] * bool(value % 180)}"


def _twice_daily(after: datetime, until: datetime) -> list[datetime]:
    return list(pd.date_range(pd.Timestamp(after).floor("12h") + 12 * HOUR, until, freq="12h"))


def _timeline(answer: Answer) -> dict | None:
    planned = answer.planned
    if planned.status == "unknown":
        return None
    left, right, top, bottom = PLOT
    low, median, high = np.percentile(planned.winds_kt, RANGE_PERCENTS, axis=0)
    ceiling_kt, (first_h, last_h) = 1.08 * max(70, high.max(), answer.limit_kt or 0), planned.hours[[0, -1]]

    def project(hours: np.ndarray | float, winds_kt: np.ndarray | float) -> np.ndarray:
        return np.column_stack(
            [
                left + (right - left) * (hours - first_h) / (last_h - first_h),
                bottom - (bottom - top) * winds_kt / ceiling_kt,
            ]
        )

    step_h = next(each for each in (1, 3, 6, 12, 24) if (last_h - first_h) / each <= 7)
    ticks = pd.date_range(pd.Timestamp(answer.time(first_h)).ceil(f"{step_h}h"), answer.time(last_h), freq=f"{step_h}h")
    levels = {*answer.winds_kt.values(), 0, *(kt for kt in (100, 140) if kt < ceiling_kt)}
    return {
        "band": _path(np.vstack([project(planned.hours, high), project(planned.hours, low)[::-1]]), True),
        "median": _path(project(planned.hours, median)),
        "levels": [
            (round(project(first_h, kt)[0, 1], 1), f"{kt:g}" if kt else f"<{FLOOR_KT}") for kt in sorted(levels)
        ],
        "ticks": [(round(project((time - answer.known.at) / HOUR, 0)[0, 0]), f"{time:%d/%H}") for time in ticks],
    }


def briefing_html(answer: Answer, chart: Chart) -> str:
    picture = _Map(answer, chart)
    return TEMPLATES.get_template("briefing.html").render(
        title=words.title(answer),
        timing=words.timing(answer),
        status=answer.planned.status,
        findings=words.findings(answer),
        tables=words.tables(answer),
        scope=SCOPE,
        map=picture,
        route=_path(picture.project(chart.route)),
        key=zip(CHANCES, SHADES, strict=True),
        horizon_h=HORIZON_H,
        timeline=_timeline(answer),
        width=WIDTH,
        plot=PLOT,
    )
