"""Trains MADiff on the warehouse, scores it on the validation period, and registers it."""

import json
import uuid
from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from model.madiff import files, run
from model.madiff.config import LEADS, LOOK_BACK_H, PRESETS, MadiffConfig
from model.madiff.network import Madiff
from model.madiff.samples import Samples
from model.training import Epoch
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import Period
from schemas.units import utc_now
from tasks.features import Features, device_of
from tasks.madiff.evaluate import Scored, score_rows
from tasks.madiff.samples import (
    build_inputs,
    trainable_issues,
    with_empty_streams,
    with_labels,
)
from tasks.progress import log, progress_bar
from tasks.registry import model_folder, register
from tasks.splits import choose_periods, clear_of_straddlers
from warehouse.home import Home
from warehouse.query import Connection, connect

TARGET_SOURCES = ("era5", "station")
TABLES_READ = ("waypoints", "surface", "tracks", "tiles")


@dataclass(frozen=True)
class Split:
    period: Period
    issues: pd.DataFrame


def train_madiff(
    home: Home,
    train: Period | None = None,
    validate: Period | None = None,
    preset: str = "default",
    target: str | None = None,
    seed: int = 0,
    flow_run_id: str | None = None,
) -> Scored:
    config, features = PRESETS[preset], Features(home)
    with connect(home) as connection:
        source = choose_target(connection, target)
        training, validation = find_splits(connection, source, train, validate)
        log.info("Training on %s (%d samples of %s wind).", training.period, len(training.issues), source)
        log.info("Validating on %s (%d samples).", validation.period, len(validation.issues))
        train_samples, validation_samples = labelled_samples(connection, source, training, validation, features, config)
        stored_samples = len(trainable_issues(connection, source))
        versions = dict(connection.execute("SELECT table_name, version FROM snapshot").fetchall())
    versions = {name: versions[name] for name in TABLES_READ}
    network, history = _fit(home, train_samples, validation_samples, config, seed)
    model_id = f"madiff-{utc_now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    card = files.Card(config, source, features.cards, seed, versions, history, network.scales)
    files.save(model_folder(home, model_id), network, card)
    scores = score_rows(network, validation_samples, validation.issues, "validate", validation.period)
    row = {
        "model_id": model_id,
        "model": "madiff",
        "preset": preset,
        "target_source": source,
        "modalities": ",".join(train_samples.streams),
        "stored_samples": stored_samples,
        "table_versions": json.dumps(versions),
        "flow_run_id": flow_run_id,
    }
    register(
        home, row | _describe("train", training) | _describe("validate", validation), scores.assign(model_id=model_id)
    )
    return Scored(model_id, validation.period, scores)


def _fit(
    home: Home, train: Samples, validation: Samples, config: MadiffConfig, seed: int
) -> tuple[Madiff, list[Epoch]]:
    device = device_of(home)
    with progress_bar(f"Training on {device}", config.recipe.max_epochs) as advance:

        def on_epoch(epoch: Epoch) -> None:
            log.info("Epoch %d: loss %.4f, validation %.4f.", epoch.number, epoch.train_loss, epoch.validation_loss)
            advance(1)

        return run.train(train, validation, config, seed, device, on_epoch)


def _describe(name: str, split: Split) -> dict:
    return {f"{name}_start": split.period.start, f"{name}_end": split.period.end, f"{name}_samples": len(split.issues)}


def choose_target(connection: Connection, named: str | None) -> str:
    """The named source, or the one with the most hours of wind."""
    if named and named not in TARGET_SOURCES:
        raise CyclaneError(f"{named!r} cannot be a target; choose from {', '.join(TARGET_SOURCES)}.")
    sources = connection.execute(
        "SELECT source FROM surface WHERE source IN ? AND wind_ms IS NOT NULL "
        "GROUP BY source ORDER BY count(*) DESC, source",
        [[named] if named else TARGET_SOURCES],
    ).fetchall()
    if not sources:
        raise NotEnoughDataError(
            f"No {named or 'ERA5 or station'} wind is stored; load some with `cyclane backfill` or `cyclane ingest`."
        )
    return sources[0][0]


def find_splits(
    connection: Connection, source: str, train: Period | None, validate: Period | None
) -> tuple[Split, Split]:
    issues = trainable_issues(connection, source)
    if issues.empty:
        raise NotEnoughDataError(
            f"No stored storm coincides with hourly {source} wind at a waypoint that is not held out; "
            "load tracks and wind for the same days."
        )
    storms = connection.sql("SELECT storm_id, first_fix_at, last_fix_at FROM storms").df()
    look_back, horizon = timedelta(hours=LOOK_BACK_H), timedelta(hours=LEADS)
    stored = Period(issues["time"].min() - look_back, issues["time"].max() + horizon + timedelta(hours=1))
    periods = choose_periods(storms[storms["storm_id"].isin(issues["storm_id"])], stored, train, validate)
    splits = []
    for purpose, period in zip(("train", "validate"), periods, strict=True):
        # The data's own ends border on no other split.
        clear = clear_of_straddlers(period, storms)
        start = period.start if period.start <= stored.start else clear.start
        end = period.end if period.end >= stored.end else clear.end
        within = issues[(issues["time"] - look_back >= start) & (issues["time"] + horizon < end)]
        if within.empty:
            raise NotEnoughDataError(
                f"There is no sample to {purpose} on in {period} (samples span {stored}); "
                "choose other years, or load a longer period."
            )
        splits.append(Split(period, within.reset_index(drop=True)))
    return splits[0], splits[1]


def labelled_samples(
    connection: Connection, source: str, training: Split, validation: Split, features: Features, config: MadiffConfig
) -> tuple[Samples, Samples]:
    """The model takes the modalities that its training samples have."""
    wanted = ("image", "text", "storm") if config.has_direct_inputs else ("image", "text")
    train = build_inputs(connection, source, training.issues, features, wanted)
    validate = build_inputs(connection, source, validation.issues, features, train.streams)
    validate = with_empty_streams(validate, {name: stream.records.shape[1] for name, stream in train.streams.items()})
    return (
        with_labels(train, connection, source, training.issues),
        with_labels(validate, connection, source, validation.issues),
    )
