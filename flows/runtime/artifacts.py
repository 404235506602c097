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


def _as_text(value: object) -> str:
    """As character references, so that nothing in a file's name or a waypoint's id is read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&!#~\n]", lambda mark: f"&#{ord(mark[0])};", "" if value is None else str(value))


def markdown_table(section: Section) -> str:
    lines = [section.headers, ["---"] * len(section.headers), *section.rows[:MAX_ROWS]]
    return f"### {_as_text(section.title)}\n\n" + "".join(f"| {' | '.join(map(_as_text, line))} |\n" for line in lines)


def publish(key: str, *sections: Section, notes: list[str] | None = None, pngs: Sequence[bytes] = ()) -> None:
    parts = [*map(markdown_table, sections), *map(_as_text, notes or ())]
    parts += [f"![{key}](data:image/png;base64,{base64.b64encode(png).decode()})" for png in pngs]
    create_markdown_artifact("\n\n".join(parts), key=key)


def publish_coverage(home: Home, period: Period) -> None:
    if png := coverage_png(home, period):
        publish("coverage", notes=[f"Coverage, {period}: each day's worst waypoint."], pngs=[png])


def publish_validation_failures(home: Home) -> None:
    """What this run put in quarantine."""
    with connect(home) as connection:
        result = connection.execute(
            "SELECT q.source, origin, extent, count(*) AS entries, reason, max($home || '/' || data_docs) AS page "
            "FROM quarantine q JOIN loads USING (load_id) WHERE flow_run_id = $run GROUP BY ALL ORDER BY ALL",
            {"home": str(home.path), "run": flow_run.get_id()},
        )
        headers, rows = [column[0] for column in result.description], result.fetchall()
    if rows:
        publish("validation-failures", Section("Quarantined by this run", headers, rows))


class ProgressArtifact:
    def __init__(self, name: str, total: int) -> None:
        self.total, self.shown = total, 0
        self.id = cast(UUID, create_progress_artifact(0.0, key=f"progress-{name}", description=f"Loading {name}"))

    def show(self, left: int) -> None:
        percent = 100 * (self.total - left) // self.total
        if percent > self.shown:
            self.shown = percent
            update_progress_artifact(self.id, percent)
