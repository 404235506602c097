"""Showing on a run's page what its subflows did, in this process or on another work pool."""

from collections.abc import Sequence

from prefect import get_client
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.client.schemas.objects import Artifact, FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runtime import flow_run

from flows.runtime import artifacts
from tasks.console import Section, progress_log


def show_subflows(notes: Sequence[str | artifacts.Link] = ()) -> None:
    """Publishes how each subflow ended, as `models`, and copies of their artifacts, one for each key."""
    runs, published = _read_subflows()
    if not runs:
        return
    rows = [(run.name, run.state.name, run.state.message) for run in runs if run.state]
    for name, state, why in rows:
        progress_log.info("%s: %s. %s", name, state, why or "")
    artifacts.publish(
        "models", Section("Training, evaluation and forecasts", ["run", "state", "why"], rows), notes=notes
    )
    by_key: dict[str | None, list[Artifact]] = {}
    for artifact in published:
        by_key.setdefault(artifact.key, []).append(artifact)
    for key, alike in by_key.items():
        markdown = "\n\n".join(str(artifact.data) for artifact in alike)
        description = "; ".join(artifact.description or "" for artifact in alike)
        create_markdown_artifact(markdown, key=key, description=description)


def _read_subflows() -> tuple[list[FlowRun], list[Artifact]]:
    """This run's subflows and their Markdown artifacts, each oldest first."""
    of_this_run = FlowRunFilter.model_validate({"parent_flow_run_id": {"any_": [flow_run.get_id()]}})
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=of_this_run, sort=FlowRunSort.EXPECTED_START_TIME_ASC)
        if not runs:
            return [], []
        of_runs = {"flow_run_id": {"any_": [run.id for run in runs]}, "type": {"any_": ["markdown"]}}
        published = client.read_artifacts(artifact_filter=ArtifactFilter.model_validate(of_runs))
    return runs, sorted(published, key=lambda artifact: str(artifact.created))
