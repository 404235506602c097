"""A voyage's steps that touch the outside: the feeds, the warehouse and the briefing's files."""

import json
import re
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from schemas.period import Period
from tasks.console import log
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.weather import Weather
from tasks.voyage.answer import Answer
from tasks.voyage.briefing import briefing_html
from tasks.voyage.chart import chart_of
from tasks.voyage.geojson import as_geojson
from tasks.voyage.summary import as_json
from warehouse.home import Home
from warehouse.query import connect


@dataclass(frozen=True)
class Briefing:
    answer: Answer
    html_path: Path
    geojson_path: Path

    @cached_property
    def summary(self) -> dict:
        """The answer as JSON, with the two files' paths."""
        return {**as_json(self.answer), "briefing": str(self.html_path), "geojson": str(self.geojson_path)}


def refresh_feeds(home: Home) -> None:
    """Reads the feeds and the ensemble, unless that was done just now. The answer names what a failure costs."""
    # These load the readers and the HTTP client, which a replay or an offline voyage should not wait for.
    from tasks.download.ensemble import refresh_ensemble
    from tasks.download.feeds import feeds_due, read_feeds
    from tasks.sources.feeds.client import PERSON_WAITING

    if home.is_simulated != home.settings.services_are_simulated:
        log.info("The live tracks are not refreshed, since simulated and real data never mix.")
        return
    # Side by side, so that services that hang are waited for once.
    with ThreadPoolExecutor(1) as pool:
        ensemble = pool.submit(refresh_ensemble, home, PERSON_WAITING)
        if feeds := feeds_due(home):
            log.info("Reading the live feeds.")
            for polled in read_feeds(home, PERSON_WAITING, feeds):
                for problem in polled.problems:
                    log.warning("%s: %s", polled.feed.title, problem)
        for problem in ensemble.result().problems:
            log.warning("%s", problem)


def weather_at(home: Home, at: datetime, is_replay: bool) -> Weather:
    """The scenarios from that time: of all that is stored, or in a replay, of what was known then."""
    viewpoint = Viewpoint.replay(at) if is_replay else Viewpoint.live(at)
    with connect(home) as connection:
        history = StormHistory(home, connection, Period(at, viewpoint.judged_at))
        return Weather(history.known(viewpoint))


def write_briefing(home: Home, answer: Answer, output: Path | None = None, changes: Sequence[str] = ()) -> Briefing:
    """Writes the HTML briefing, to `output` or else in the home, and the GeoJSON beside it.

    `changes` are sentences on what differs from the ship's last briefing.
    """
    html_path = output or home.folder("briefings") / _file_name(answer)
    geojson_path = html_path.with_suffix(".geojson")
    chart = chart_of(answer)
    _write_whole(html_path, briefing_html(answer, chart, changes))
    _write_whole(geojson_path, json.dumps(as_geojson(answer, chart), allow_nan=False))
    return Briefing(answer, html_path, geojson_path)


def _write_whole(path: Path, text: str) -> None:
    """A reader finds the old file or the new one, and never half of either."""
    partial_path = path.with_name(f".{uuid4().hex}.partial")
    try:
        # A route that is named after its file may hold bytes that are not UTF-8.
        partial_path.write_text(text, encoding="utf-8", errors="replace")
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _file_name(answer: Answer) -> str:
    """It ends in a checksum of the question, so that two speeds, limits or routes of one name have two files."""
    passage = answer.passage
    request = answer.request
    question = (
        passage.route.name,
        passage.route.points.to_numpy().tolist(),
        passage.departs_at,
        passage.arrivals_h.tolist(),
        passage.departures_h.tolist(),
        answer.limit_kt,
        request.accept_percent,
        request.speed_range_kt,
    )
    checksum = zlib.crc32(ascii(question).encode())
    route_name = re.sub(r"[^\w-]+", "_", passage.route.name)[:50]
    return f"{answer.issued_at:%Y%m%dT%H%M}-{route_name}-{passage.departs_at:%dT%H%M}-{checksum:08x}.html"
