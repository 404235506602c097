"""The backfill flow: plan, download what is missing, then train, evaluate and forecast."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Annotated

from prefect import flow
from prefect.runtime import flow_run
from pydantic import Field

from flows.fill import (
    Filled,
    excuse_if_covered,
    fill,
    from_inbox,
    judge_publication,
    notes_of,
    problems_of,
    summary_table,
)
from flows.modelling import ModelOutcomes, train_evaluate_forecast
from flows.runtime import artifacts
from flows.runtime.run_locks import run_home
from schemas.errors import CyclaneError
from schemas.period import Period
from schemas.tables import TRACKS
from tasks.console import Section, log
from tasks.download.backfill_request import DEFAULT_ALLOWANCE_GB, BackfillRequest, OverLimitError
from tasks.download.periods import claim, keep_complete
from tasks.download.plan import Plan, make_plan, plan_table
from tasks.reports.heat_map import coverage_by_day
from tasks.sources.base import DownloadableSource, Wanted
from tasks.sources.registry import downloadable
from warehouse.home import Home, require_simulated_or_real
from warehouse.upkeep import tidy

SourceName = StrEnum("SourceName", [source.name for source in downloadable()])  # type: ignore[misc]
SOURCE_MEANINGS = ", ".join(f"{source.name} ({source.download.title} {source.table.name})" for source in downloadable())


@dataclass
class Backfilled:
    # The plan of a dry run, else the summary.
    table: Section
    modelled: ModelOutcomes = field(default_factory=ModelOutcomes)


def _run_name() -> str:
    form = flow_run.get_parameters()
    action = "plan" if form["dry_run"] else "backfill"
    storm = [form["storm_name"].strip(), form["season"]]
    days = [form["first_day"], form["last_day"]]
    storm_text = " ".join(str(part) for part in storm if part)
    days_text = " to ".join(str(day) for day in days if day)
    return f"{action} {storm_text or days_text or 'with no days or storm'}"


@flow(name="backfill", flow_run_name=_run_name)
def backfill(
    first_day: Annotated[date | None, Field(description="In UTC. Or name a storm below.")] = None,
    last_day: Annotated[date | None, Field(description="In UTC, and included.")] = None,
    storm_name: Annotated[str, Field(description="Such as Mangkhut, in place of the days. Needs its season.")] = "",
    season: Annotated[int | None, Field(description="The storm's year, such as 2018.")] = None,
    sources: Annotated[
        list[SourceName],
        Field(
            description=f"Empty: the usual ones, then train and forecast. Or download only some of {SOURCE_MEANINGS}."
        ),
    ] = [],  # noqa: B006  (Prefect shows the default in the form)
    waypoints: Annotated[str, Field(description="Ids separated by commas, such as CW01, OW07. Empty: all.")] = "",
    dry_run: Annotated[bool, Field(description="Show the plan. Only a named storm's tracks are downloaded.")] = False,
    reload: Annotated[bool, Field(description="Download again what is already stored.")] = False,
    all_imagery: Annotated[bool, Field(description="Fetch images even for times when no storm is active.")] = False,
    allowance_gb: Annotated[
        float,
        Field(description="A larger backfill stops at the start, with its plan."),
    ] = DEFAULT_ALLOWANCE_GB,
) -> Backfilled:
    """Downloads what is missing for some days or for one storm. The nightly run then keeps those days complete."""
    names = [str(source) for source in sources]
    with run_home() as home:
        request = BackfillRequest(
            first_day, last_day, storm_name, season, names, waypoints, reload, all_imagery, allowance_gb
        )
        require_simulated_or_real(home, home.settings.services_are_simulated)
        if dry_run:
            table, notes = request.plan(home, flow_run.get_id())
            artifacts.publish("plan", table, notes=notes)
            return Backfilled(table)
        results, period = _download(home, request)
        summary = _publish_results(home, request, results, period)
        tidy(home)
        if problems := problems_of(results):
            incomplete = " and ".join(filled.source for filled in results if filled.report.problems)
            raise CyclaneError(
                f"The backfill left {incomplete} incomplete; run it again, or let the nightly run fetch what is "
                f"missing. {problems[0]}"
            )
        if names:
            return Backfilled(summary)
        return Backfilled(summary, train_evaluate_forecast(home, period))


def _publish_results(home: Home, request: BackfillRequest, results: list[Filled], period: Period) -> Section:
    """Publishes the summary, the coverage and any validation failures, and returns the summary."""
    days = coverage_by_day(home, [period])
    judge_publication(results, days)
    summary = summary_table(f"Backfill of {period}", results)
    problems = problems_of(results)
    remarks = request.remarks
    if problems:
        remarks.append("Training and forecasting are skipped, because the data is incomplete.")
    elif request.source_names:
        remarks.append("Training and forecasting are skipped, because sources were chosen.")
    for remark in remarks:
        log.info("%s", remark)
    artifacts.publish("summary", summary, notes=problems + notes_of(results) + remarks)
    artifacts.publish_coverage(days, period)
    artifacts.publish_validation_failures(home)
    return summary


def _download(home: Home, request: BackfillRequest) -> tuple[list[Filled], Period]:
    """Fills every source, and returns what came of each, and the period that was filled."""
    sources = request.sources(home)
    track_sources = request.track_sources(home)
    other_sources = [source for source in sources if source.table is not TRACKS]
    # Tracks come first, because they say when a storm was and which images a sample can use.
    results = [_fill_tracks(home, source, request) for source in track_sources]
    wanted = request.wanted(home, problems_of(results))
    for source, filled in zip(track_sources, results, strict=True):
        excuse_if_covered(home, source, [wanted], filled)
    plans = [make_plan(home, source, [wanted]) for source in other_sources]
    _require_no_obstacle(home, request, wanted, plans)
    with claim(home, other_sources, wanted.period):
        keep_complete(home, sources, wanted)
        for plan in plans:
            filled = Filled(plan.source.name)
            fill(home, plan, [wanted], filled)
            results.append(filled)
            if any(attempt.needs_account for attempt in filled.attempts):
                # The operator must act, and should not learn of it only after hours of imagery.
                filled.report.problems.append("The sources after it were not asked.")
                break
    return results, wanted.period


def _fill_tracks(home: Home, source: DownloadableSource, request: BackfillRequest) -> Filled:
    filled = from_inbox(home, source)
    wanted = request.tracks_wanted(home, source)
    plan = make_plan(home, source, [wanted])
    _require_no_obstacle(home, request, wanted, [plan])
    fill(home, plan, [wanted], filled)
    return filled


def _require_no_obstacle(home: Home, request: BackfillRequest, wanted: Wanted, plans: list[Plan]) -> None:
    """Stops the backfill, and publishes its plan, if it is over its allowance or the disk, or lacks a key."""
    obstacles = request.obstacles(home, plans)
    if obstacles:
        table = plan_table(home, plans, wanted)
        artifacts.publish("plan", table, notes=obstacles)
        raise OverLimitError(f"The backfill has not started. {' '.join(obstacles)}", table)
