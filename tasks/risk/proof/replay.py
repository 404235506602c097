"""Replays the stored advisories cycle by cycle, as the product would have met them, and records the scores."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd

from schemas.errors import NotEnoughDataError
from schemas.period import Period, midnight_of
from schemas.tables import SCORES
from schemas.units import utc_now
from tasks.console import progress_bar
from tasks.risk.proof.grid import BasinGrid, tally_grid
from tasks.risk.proof.nhc_rows import read_texts, tally_text
from tasks.risk.proof.tallies import Tallies, score_rows
from tasks.risk.proof.times import Advisory, BasinTimes, judged_times, read_advisories
from tasks.risk.proof.truth import BestTrack, read_best_tracks
from tasks.risk.proof.warned import WarnedHistory
from tasks.risk.weather import Weather
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import Connection, connect

# In place of a trained model's id, in the scores table and as the report's name.
MODEL_ID = "risk"
# The numbers that ship with the scenarios are fitted to the years before this.
FIRST_UNSEEN = datetime(2020, 1, 1)


@dataclass(frozen=True)
class Sampling:
    """How finely the grid is judged."""

    step_deg: float
    step_h: int


@dataclass(frozen=True)
class Proof:
    """What a replay judged, and what it found."""

    period: Period
    sampling: Sampling
    basin_times: list[BasinTimes]
    # For each basin that is judged.
    point_counts: dict[str, int]
    # NHC's texts that list a place at open sea, and those of them that could be scored.
    text_count: int
    scored_text_count: int
    # The issue times at which a run of ECMWF's ensemble was known.
    ensemble_count: int
    tallies: Tallies
    # Rows of the scores table.
    scores: pd.DataFrame

    @property
    def is_unseen(self) -> bool:
        return self.period.start >= FIRST_UNSEEN


def evaluate_risk(home: Home, wanted: Period | None, sampling: Sampling) -> Proof:
    """Scores the chances over that period, by default from 2020 on, in place of the last such scores."""
    with connect(home) as connection:
        period = wanted or Period(FIRST_UNSEEN, midnight_of(utc_now().date()))
        advisories = read_advisories(connection, period)
        tracks = read_best_tracks(connection, period)
        _require_inputs(period, advisories, tracks)
        proof = _replay(home, connection, period & _seasons_round(advisories), sampling, advisories, tracks)
    split = "test" if proof.is_unseen else "train"
    rows = proof.scores.assign(model_id=MODEL_ID, split=split, start_at=proof.period.start, end_at=proof.period.end)
    upsert(home, SCORES, rows, replacing={"model_id": [MODEL_ID], "split": [split]})
    return proof


def _require_inputs(period: Period, advisories: list[Advisory], tracks: dict[str, BestTrack]) -> None:
    storm_ids = {advisory.storm_id for advisory in advisories if advisory.issued_at >= period.start}
    if not storm_ids:
        raise NotEnoughDataError(
            f"No official forecast of {period} is stored to replay; load some with `cyclane ingest advisory` or "
            "`cyclane backfill --source nhc-archive`, or choose other years with --test."
        )
    if not any(tracks[storm_id].is_analysed for storm_id in storm_ids & set(tracks)):
        raise NotEnoughDataError(
            f"No storm that was forecast in {period} has a best track with wind radii to be judged by; load those "
            "with `cyclane ingest hurdat2`, `cyclane ingest jtwc` or `cyclane backfill --source ibtracs`."
        )


def _seasons_round(advisories: list[Advisory]) -> Period:
    """Whole years that hold every season which has an advisory, in either hemisphere."""
    return Period(datetime(advisories[0].issued_at.year - 1, 1, 1), datetime(advisories[-1].issued_at.year + 2, 1, 1))


def _replay(
    home: Home,
    connection: Connection,
    period: Period,
    sampling: Sampling,
    advisories: list[Advisory],
    tracks: dict[str, BestTrack],
) -> Proof:
    texts = read_texts(connection, period)
    basin_times = judged_times(connection, period, timedelta(hours=sampling.step_h), advisories, tracks)
    all_tracks = list(tracks.values())
    grid_times = {times.basin: {*times.stormy, *times.quiet} for times in basin_times if times.is_judged}
    grids = {basin: BasinGrid.of(basin, sampling.step_deg, all_tracks) for basin in grid_times}
    cycles = sorted(set(texts).union(*grid_times.values()))
    if not cycles:
        raise _nothing_to_score(period)

    judged = Period.of_days(cycles[0].date(), cycles[-1].date())
    history = WarnedHistory(home, connection, judged)
    tallies = Tallies()
    scored_text_count = 0
    ensemble_count = 0
    with progress_bar("Replaying the advisories", len(cycles)) as advance:
        for cycle in cycles:
            weather = Weather(history.known_at(cycle))
            for text in texts.get(cycle, ()):
                scored_text_count += tally_text(tallies, text, weather.known, tracks)
            warned_ids = {advisory.storm_id for advisory in advisories if advisory.issued_at <= cycle}
            for basin, grid in grids.items():
                if cycle in grid_times[basin]:
                    tally_grid(tallies, grid, weather, all_tracks, warned_ids)
            ensemble_count += weather.known.ensemble is not None
            advance(1)
    if not tallies.series:
        raise _nothing_to_score(period)

    return Proof(
        period=judged,
        sampling=sampling,
        basin_times=basin_times,
        point_counts={basin: len(grid.latitudes) for basin, grid in grids.items()},
        text_count=sum(map(len, texts.values())),
        scored_text_count=scored_text_count,
        ensemble_count=ensemble_count,
        tallies=tallies,
        scores=score_rows(tallies),
    )


def _nothing_to_score(period: Period) -> NotEnoughDataError:
    return NotEnoughDataError(
        f"At no time in {period} does a basin have both a whole archive of best tracks and every storm's advisory, and "
        "none of NHC's probabilities can be scored; load whole seasons with `cyclane ingest hurdat2`, "
        "`cyclane ingest jtwc` and `cyclane ingest advisory`."
    )
