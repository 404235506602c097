"""A voyage's steps that touch the outside: reading the live feeds, and writing the briefing's files."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from tasks.console import log
from tasks.voyage.answer import Answer
from tasks.voyage.briefing import briefing_html
from tasks.voyage.chart import chart_of
from tasks.voyage.geojson import as_geojson
from tasks.voyage.summary import as_json
from warehouse.home import Home


@dataclass(frozen=True)
class Briefing:
    answer: Answer
    # The answer as JSON, with the two files' paths.
    summary: dict


def refresh_feeds(home: Home) -> None:
    """Reads every feed that was not read just now. One that fails leaves doubt, which the answer names."""
    # These load the readers and the HTTP client, which a replay or an offline voyage should not wait for.
    from tasks.download.feeds import feeds_due, read_feeds
    from tasks.sources.feeds.client import PERSON_WAITING

    if home.is_simulated != home.settings.services_are_simulated:
        log.info("The live tracks are not refreshed, since simulated and real data never mix.")
        return
    feeds = feeds_due(home)
    if not feeds:
        return
    log.info("Reading the live feeds.")
    for polled in read_feeds(home, PERSON_WAITING, feeds):
        for problem in polled.problems:
            log.warning("%s: %s", polled.feed.title, problem)


def write_briefing(home: Home, answer: Answer, output: Path | None = None) -> Briefing:
    """Writes the HTML briefing, to `output` or else in the home, and the GeoJSON beside it."""
    html_path = output or home.folder("briefings") / _file_name(answer)
    geojson_path = html_path.with_suffix(".geojson")
    chart = chart_of(answer)
    summary = as_json(answer)
    html_path.write_text(briefing_html(answer, chart), encoding="utf-8")
    geojson = as_geojson(answer, chart, summary)
    geojson_path.write_text(json.dumps(geojson, allow_nan=False), encoding="utf-8")
    return Briefing(answer, {**summary, "briefing": str(html_path), "geojson": str(geojson_path)})


def _file_name(answer: Answer) -> str:
    route_name = re.sub(r"[^\w-]+", "_", answer.passage.route.name)[:50]
    return f"{answer.issued_at:%Y%m%dT%H%M}-{route_name}-{answer.passage.departs_at:%dT%H%M}.html"
