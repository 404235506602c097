"""What a run leaves on its page in the Prefect UI."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from urllib.parse import quote
from uuid import UUID

import pandas as pd
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.runtime import flow_run

from schemas.period import Period
from tasks.console import Section
from tasks.reports.heat_map import coverage_png, gap_sentences
from warehouse.home import Home
from warehouse.query import connect

MAX_ROWS = 100
# An underscore within a word is no markup, and within a link Prefect's first UI would show its backslash.
MARKUP_CHARACTER = re.compile(r"[\\`*\[\]<>|&!#~]|(?<![^\W_])_|_(?![^\W_])")
QUARANTINED_BY_RUN = """
    SELECT q.source, origin, extent, count(*) AS entries, reason, max(data_docs) AS page
    FROM quarantine q JOIN loads USING (load_id)
    WHERE flow_run_id = $run
    GROUP BY ALL ORDER BY ALL
"""


@dataclass(frozen=True)
class Link:
    """A file that the dashboard serves. An artifact shows it as a link, and a terminal as its path."""

    label: str
    path: Path
    url: str

    def __str__(self) -> str:
        return f"{self.label}: {self.path}"


def link_to(home: Home, label: str, path: Path) -> Link:
    """The link to a report, briefing, plot or Data Docs page in the home.

    Without dashboard_url it names no host, so it holds on whichever port or tunnel the server is reached.
    """
    root = (home.settings.dashboard_url or "").rstrip("/")
    return Link(label, path, f"{root}/cyclane/{quote(path.relative_to(home.path).as_posix())}")


def publish(key: str, *sections: Section, notes: Sequence[str | Link] = (), pngs: Sequence[bytes] = ()) -> None:
    """Publishes one Markdown artifact: the tables, then the notes, then the pictures."""
    tables = [markdown_table(section) for section in sections]
    paragraphs = [_markdown_note(note) for note in notes]
    pictures = [_markdown_picture(key, png) for png in pngs]
    description = _escaped(sections[0].title if sections else notes[0])
    create_markdown_artifact("\n\n".join(tables + paragraphs + pictures), key=key, description=description)


def publish_coverage(days: pd.DataFrame, span: Period) -> None:
    """Publishes the heat map of `coverage_by_day`'s rows, if there are any."""
    if not days.empty:
        notes = [f"Coverage, {span}: each day's worst waypoint.", *gap_sentences(days)]
        publish("coverage", notes=notes, pngs=[coverage_png(days, span)])


def publish_validation_failures(home: Home) -> None:
    """Publishes what this run put in quarantine, if anything."""
    with connect(home) as connection:
        result = connection.execute(QUARANTINED_BY_RUN, {"run": flow_run.get_id()})
        headers = [column[0] for column in result.description]
        entries = result.fetchall()
    rows = [(*cells, link_to(home, "Data Docs", home.path / page) if page else None) for *cells, page in entries]
    if rows:
        publish("validation-failures", Section("Quarantined by this run", headers, rows))


class ProgressArtifact:
    """A bar of how much of a source's plan is stored. What failed, or is not published, does not move it."""

    def __init__(self, name: str, file_count: int) -> None:
        self.name = name
        self.file_count = file_count
        self.stored_count = 0
        self.shown_percent = 0
        self.id = cast(UUID, create_progress_artifact(0.0, key=f"progress-{name}", description=f"Loading {name}"))

    @property
    def percent(self) -> int:
        return 100 * self.stored_count // self.file_count

    def advance(self, stored_count: int) -> None:
        """Moves the bar by that many files. Prefect is told only of whole percents."""
        self.stored_count += stored_count
        if self.percent > self.shown_percent:
            self.shown_percent = self.percent
            update_progress_artifact(self.id, self.percent)

    def finish(self, failed_count: int, unpublished_count: int) -> None:
        """Says beside the bar what became of the files."""
        description = f"{self.name}: {self.stored_count:,} of {self.file_count:,} files stored"
        if failed_count:
            description += f", {failed_count:,} failed"
        if unpublished_count:
            description += f", {unpublished_count:,} not published"
        update_progress_artifact(self.id, self.percent, description)


def markdown_table(section: Section) -> str:
    """The section's title and its first `MAX_ROWS` rows."""
    rule = ["---"] * len(section.headers)
    rows = [section.headers, rule, *section.rows[:MAX_ROWS]]
    table = "".join(_markdown_row(row) for row in rows)
    return f"### {_escaped(section.title)}\n\n{table}"


def _markdown_row(values: Sequence[object]) -> str:
    cells = " | ".join(_markdown_cell(value) for value in values)
    return f"| {cells} |\n"


def _markdown_cell(value: object) -> str:
    if isinstance(value, Link):
        return f"[{_escaped(value.label)}](<{value.url}>)"
    return _escaped(value)


def _markdown_note(note: str | Link) -> str:
    if isinstance(note, Link):
        return f"{_escaped(note.label)}: [{_escaped(note.path.name)}](<{note.url}>)"
    return _escaped(note)


def _markdown_picture(name: str, png: bytes) -> str:
    encoded = base64.b64encode(png).decode()
    return f"![{name}](data:image/png;base64,{encoded})"


def _escaped(value: object) -> str:
    """The value as text in which nothing, such as part of a file's name, is read as Markdown or HTML."""
    if value is None:
        return ""
    # Character references would be safe too, but Prefect's first UI shows them as they are written.
    return MARKUP_CHARACTER.sub(r"\\\g<0>", " ".join(str(value).splitlines()))
