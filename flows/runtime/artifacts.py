"""What a run leaves on its page in the Prefect UI."""

import base64
import re
from collections.abc import Sequence
from typing import cast
from uuid import UUID

from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.runtime import flow_run

from schemas.period import Period
from tasks.console import Section
from tasks.reports.heat_map import coverage_png
from warehouse.home import Home
from warehouse.query import connect

MAX_ROWS = 100
MARKUP_CHARACTER = re.compile(r"[\\`*_\[\]<>|&!#~\n]")
QUARANTINED_BY_RUN = """
    SELECT q.source, origin, extent, count(*) AS entries, reason, max($home || '/' || data_docs) AS page
    FROM quarantine q JOIN loads USING (load_id)
    WHERE flow_run_id = $run
    GROUP BY ALL ORDER BY ALL
"""


def publish(key: str, *sections: Section, notes: list[str] | None = None, pngs: Sequence[bytes] = ()) -> None:
    """Publishes one Markdown artifact: the tables, then the notes, then the pictures."""
    tables = [markdown_table(section) for section in sections]
    paragraphs = [_escaped(note) for note in notes or ()]
    pictures = [_markdown_picture(key, png) for png in pngs]
    create_markdown_artifact("\n\n".join(tables + paragraphs + pictures), key=key)


def publish_coverage(home: Home, period: Period) -> None:
    """Publishes the heat map of what is stored for the period, if there is one to draw."""
    png = coverage_png(home, period)
    if png:
        publish("coverage", notes=[f"Coverage, {period}: each day's worst waypoint."], pngs=[png])


def publish_validation_failures(home: Home) -> None:
    """Publishes what this run put in quarantine, if anything."""
    with connect(home) as connection:
        result = connection.execute(QUARANTINED_BY_RUN, {"home": str(home.path), "run": flow_run.get_id()})
        headers = [column[0] for column in result.description]
        rows = result.fetchall()
    if rows:
        publish("validation-failures", Section("Quarantined by this run", headers, rows))


class ProgressArtifact:
    """A progress bar for `total` requests to the named source."""

    def __init__(self, name: str, total: int) -> None:
        self.total = total
        self.shown_percent = 0
        self.id = cast(UUID, create_progress_artifact(0.0, key=f"progress-{name}", description=f"Loading {name}"))

    def show(self, left: int) -> None:
        """Moves the bar, given how many requests are left. Prefect is told only of whole percents."""
        done = self.total - left
        percent = 100 * done // self.total
        if percent > self.shown_percent:
            self.shown_percent = percent
            update_progress_artifact(self.id, percent)


def markdown_table(section: Section) -> str:
    """The section's title and its first `MAX_ROWS` rows."""
    rule = ["---"] * len(section.headers)
    rows = [section.headers, rule, *section.rows[:MAX_ROWS]]
    table = "".join(_markdown_row(row) for row in rows)
    return f"### {_escaped(section.title)}\n\n{table}"


def _markdown_row(values: Sequence[object]) -> str:
    cells = " | ".join(_escaped(value) for value in values)
    return f"| {cells} |\n"


def _markdown_picture(name: str, png: bytes) -> str:
    encoded = base64.b64encode(png).decode()
    return f"![{name}](data:image/png;base64,{encoded})"


def _escaped(value: object) -> str:
    """The value as text in which nothing, such as part of a file's name, is read as Markdown or HTML."""
    if value is None:
        return ""
    return MARKUP_CHARACTER.sub(_character_reference, str(value))


def _character_reference(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"
