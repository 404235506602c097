"""The tables that models fill."""

from schemas.definition import Column, Table
from schemas.tables.observations import STORM_ID, WAYPOINT_ID
from schemas.tables.tracks import THRESHOLDS_KT

MODEL_ID = Column("model_id", "VARCHAR", "The trained model. Its files are in models/<model_id>/.")
ISSUE = (
    Column("issued_at", "TIMESTAMP", "The issue time, UTC. No input is stamped later."),
    Column("lead_h", "INTEGER", "Hours after the issue time."),
    Column("is_hindcast", "BOOLEAN", "True if made from best tracks or reanalysis, which have hindsight."),
    Column("valid_at", "TIMESTAMP", "The time forecast for, UTC."),
)
ISSUE_KEY = ("issued_at", "lead_h", "is_hindcast")
ENSEMBLE = (
    Column("mean_kt", "DOUBLE", "The members' mean, knots."),
    Column("median_kt", "DOUBLE", "The members' median, knots."),
    Column("lower95_kt", "DOUBLE", "The members' 2.5th percentile, knots."),
    Column("upper95_kt", "DOUBLE", "The members' 97.5th percentile, knots."),
    Column("members_kt", "FLOAT[]", "Every member, knots. One index is one path across the leads."),
)
INPUTS = Column("inputs", "VARCHAR", "Each input's source and its age in hours when this was made, as JSON.")
LIVE_IS_NEVER_REWRITTEN = "NOT old.is_hindcast"

MODELS = Table(
    "models",
    "Every trained model.",
    key=("model_id",),
    columns=(
        MODEL_ID,
        Column("model", "VARCHAR", "The kind of model.", choices=("madiff", "tcdm")),
        Column("preset", "VARCHAR", "The recipe.", choices=("default", "paper")),
        Column("settings", "VARCHAR", "The settings in which it departs from its preset, as JSON."),
        Column("seed", "BIGINT", "The seed of its training."),
        Column(
            "target_source", "VARCHAR", "Whose wind it learnt and forecasts: a source for MADiff, an agency for TCDM."
        ),
        Column("modalities", "VARCHAR", "The inputs that it takes, separated by commas."),
        Column("is_current", "BOOLEAN", "True if cyclane forecast uses it: one per model and target source."),
        Column("promoted_at", "TIMESTAMP", "When it last became current; NULL if never, or if it was rolled back."),
        Column(
            "is_experiment", "BOOLEAN", "True if cyclane experiment trained it, so it did not try to become current."
        ),
        Column("is_simulated", "BOOLEAN", "True if it learnt simulated data, so its scores are not skill."),
        Column("trained_at", "TIMESTAMP", "When training ended, UTC."),
        Column("train_start", "TIMESTAMP", "The start of the training period, UTC."),
        Column("train_end", "TIMESTAMP", "The end of the training period, not included."),
        Column("validate_start", "TIMESTAMP", "The start of the validation period, UTC."),
        Column("validate_end", "TIMESTAMP", "The end of the validation period, not included."),
        Column("train_samples", "BIGINT", "The training period's samples, including any held out to calibrate on."),
        Column("validate_samples", "BIGINT", "The samples validated on."),
        Column("stored_samples", "BIGINT", "The samples that the warehouse held then, in any period."),
        Column("table_versions", "VARCHAR", "The Delta version of each table that it read, as JSON."),
        Column("parameters", "BIGINT", "Its trainable parameters."),
        Column("fingerprint", "VARCHAR", "The same for the same samples, settings and seed."),
        Column("flow_run_id", "VARCHAR", "The Prefect flow run that trained it."),
    ),
)

SCORES = Table(
    "scores",
    "Each model's scores, beside the baselines' on the same samples. The chances' own have the model_id risk.",
    key=("model_id", "split", "subset", "method", "metric", "first_lead_h", "last_lead_h"),
    columns=(
        MODEL_ID,
        Column(
            "split", "VARCHAR", "The samples scored: validate or test; for risk, train if its fits saw those years."
        ),
        Column("subset", "VARCHAR", "all, or a class of them, such as 'distance: within 500 km'."),
        Column("method", "VARCHAR", "The model, such as madiff, or a baseline, such as persistence."),
        Column("metric", "VARCHAR", "Such as mae_kt, crps_kt or coverage95. docs/evaluation.md defines them all."),
        Column("first_lead_h", "INTEGER", "The first lead pooled, hours."),
        Column("last_lead_h", "INTEGER", "The last lead pooled, hours."),
        Column("start_at", "TIMESTAMP", "The start of the period scored, UTC."),
        Column("end_at", "TIMESTAMP", "The end of the period scored, not included."),
        Column("value", "DOUBLE", "The score, in the unit that the metric names."),
        Column("lower95", "DOUBLE", "The lower end of its 95% interval, from resampling storms; NULL with under five."),
        Column("upper95", "DOUBLE", "The upper end of that interval."),
        Column("samples", "BIGINT", "The samples with an observation at any of those leads."),
        Column("storms", "BIGINT", "The storms behind those samples."),
    ),
)

WIND_FORECASTS = Table(
    "wind_forecasts",
    "MADiff's hourly wind at each waypoint. A model that learnt ERA5 is too low near a storm's core.",
    key=("model_id", "waypoint_id", *ISSUE_KEY),
    columns=(MODEL_ID, WAYPOINT_ID, *ISSUE, *ENSEMBLE, INPUTS),
    keep_old_when=LIVE_IS_NEVER_REWRITTEN,
)

INTENSITY_FORECASTS = Table(
    "intensity_forecasts",
    "TCDM's maximum sustained wind of each storm, 6-hourly to 120 h, if the storm still exists then.",
    key=("model_id", "storm_id", *ISSUE_KEY),
    columns=(
        MODEL_ID,
        STORM_ID,
        *ISSUE,
        *ENSEMBLE,
        Column("rapid_intensification_probability", "DOUBLE", "The chance of gaining 30 kt in the first 24 h."),
        Column("dissipation_probability", "DOUBLE", "The chance that its track has ended before valid_at."),
        Column("wind_averaging_min", "INTEGER", "The minutes over which these winds are averaged."),
        Column(
            "track_agency",
            "VARCHAR",
            "Whose track or official forecast it started from, on the model's scale of winds.",
        ),
        INPUTS,
        Column(
            "official_kt",
            "DOUBLE",
            "The official forecast that it was given, as these winds are averaged; NULL if none, or after its end.",
            since_format=2,
        ),
    ),
    keep_old_when=LIVE_IS_NEVER_REWRITTEN,
)

_CHANCE_COLUMNS = tuple(
    Column(f"p{threshold_kt}", "DOUBLE", f"The chance of reaching {threshold_kt} kt by valid_at; NULL if unknown.")
    for threshold_kt in THRESHOLDS_KT
)
_FURTHER_CHANCE_COLUMNS = (
    Column("p34_unformed", "DOUBLE", "The part of p34 that only storms not yet formed bring.", since_format=2),
    Column("p_seas4", "DOUBLE", "The chance that a cyclone raises seas of 4 m by valid_at.", since_format=2),
)
CHANCE_NAMES = tuple(column.name for column in (*_CHANCE_COLUMNS, *_FURTHER_CHANCE_COLUMNS))
# Unknown is no forecast, so a run that knows more may replace it.
_WAS_UNKNOWN = "old.status = 'unknown'"
# A live run writes the storms' chances first, and its models may then raise them, once.
_MODELS_ARE_ADDED = "old.model_ids = '' AND new.model_ids != ''"


def _merged_chance(name: str) -> str:
    """A hindcast's chance is replaced, and a live one can only rise."""
    return f"if(old.is_hindcast, new.{name}, greatest(old.{name}, new.{name}))"


WIND_RISK = Table(
    "wind_risk",
    "The chance of strong wind at each waypoint, from all storms, formed or not, and never below MADiff's own. "
    "No row means unknown.",
    key=("waypoint_id", *ISSUE_KEY),
    columns=(
        WAYPOINT_ID,
        *ISSUE,
        *_CHANCE_COLUMNS,
        Column(
            "status",
            "VARCHAR",
            "assessed; partial, if an overdue or unseen storm may arrive by valid_at, so that the chances are lower "
            "bounds; or unknown.",
            choices=("assessed", "partial", "unknown"),
        ),
        Column("model_ids", "VARCHAR", "The models used, separated by commas."),
        INPUTS,
        *_FURTHER_CHANCE_COLUMNS,
    ),
    keep_old_when=f"{LIVE_IS_NEVER_REWRITTEN} AND NOT ({_WAS_UNKNOWN}) AND NOT ({_MODELS_ARE_ADDED})",
    merged={name: _merged_chance(name) for name in CHANCE_NAMES},
)
