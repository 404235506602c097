"""A voyage from its file to its briefing."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from tasks.console import log
from tasks.voyage.answer import Answer, as_json
from tasks.voyage.briefing import briefing_html
from tasks.voyage.chart import as_geojson, chart_of
from warehouse.home import Home


@dataclass(frozen=True)
class Briefed:
    answer: Answer
    # The answer as JSON, with the two files' paths.
    summary: dict


def refresh_tracks(home: Home) -> None:
    """Reads every feed that was not read just now. One that fails leaves doubt, which the answer names."""
    from tasks.download.feeds import feeds_due, read_feeds
    from tasks.sources.feeds.client import PERSON_WAITING

    if home.is_simulated != home.settings.services_are_simulated:
        log.info("The live tracks are not refreshed, since simulated and real data never mix.")
        return
    if feeds := feeds_due(home):
        log.info("Reading the live feeds.")
        for polled in read_feeds(home, PERSON_WAITING, feeds):
            for problem in polled.problems:
                log.warning("%s: %s", polled.feed.title, problem)


def write_briefing(home: Home, answer: Answer, output: Path | None = None) -> Briefed:
    """The GeoJSON goes beside the HTML."""
    passage = answer.planned.passage
    name = re.sub(r"[^\w-]+", "_", passage.route.name)[:50]
    page = (
        output or home.folder("briefings") / f"{answer.known.at:%Y%m%dT%H%M}-{name}-{passage.departs_at:%dT%H%M}.html"
    )
    chart, summary, features = chart_of(answer), as_json(answer), page.with_suffix(".geojson")
    page.write_text(briefing_html(answer, chart), encoding="utf-8")
    features.write_text(json.dumps(as_geojson(answer, chart, summary), allow_nan=False), encoding="utf-8")
    return Briefed(answer, summary | {"briefing": str(page), "geojson": str(features)})
