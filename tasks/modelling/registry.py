"""The record of trained models, and which are current: one for each model name and target source."""

import pandas as pd

from schemas.errors import CyclaneError, DamageError, NotEnoughDataError
from schemas.tables import MODELS
from schemas.units import utc_now
from tasks.modelling.names import DEFAULT_MODEL
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.model_files import read_model_files, write_model_files
from warehouse.query import read_table

LOCK = "registry"
# The table_versions of an imported model, which read none of this home's tables.
NO_TABLE_VERSIONS = "{}"


def write_files(home: Home, model_id: str, contents: dict[str, bytes]) -> None:
    write_model_files(home, model_id, contents)


def has_files(home: Home, model_id: str) -> bool:
    """Whether the model's weights and its card are stored, and whole."""
    try:
        read_model_files(home, model_id)
    except DamageError:
        return False
    return True


def read_files(home: Home, model_id: str) -> dict[str, bytes]:
    """The content of each of the model's files, by name. Raises if one is missing or damaged."""
    return read_model_files(home, model_id)


def find_model(home: Home, model_id: str) -> pd.Series:
    """The model's row of the models table."""
    models = read_table(home, MODELS).set_index("model_id", drop=False)
    if model_id not in models.index:
        newest = ", ".join(models.sort_values("trained_at").index[-5:]) or "none"
        raise CyclaneError(f"There is no model {model_id!r}; the newest that are stored are: {newest}.")
    return models.loc[model_id]


def trained_by(home: Home, flow_run_id: str) -> str:
    """The id of the model that the flow run trained."""
    models = read_table(home, MODELS)
    return models["model_id"][models["flow_run_id"] == flow_run_id].iloc[-1]


def models_like(home: Home, model: str, target_source: str) -> pd.DataFrame:
    """The rows of that model and target source, of which at most one is current."""
    models = read_table(home, MODELS)
    return models[(models["model"] == model) & (models["target_source"] == target_source)]


def current_models(home: Home, model: str | None = None) -> pd.DataFrame:
    """The rows of the current models with that name, or with any. It is an error if there is none."""
    models = read_table(home, MODELS)
    if model:
        models = models[models["model"] == model]
    if models["is_current"].any():
        return models[models["is_current"]]
    if models["is_experiment"].all():
        raise NotEnoughDataError(f"There is no trained model yet; run `cyclane train {model or DEFAULT_MODEL}`.")
    candidates = models[~models["is_experiment"]].sort_values("trained_at")
    newest = candidates["model_id"].iloc[-1]
    if candidates["table_versions"].iloc[-1] == NO_TABLE_VERSIONS:
        raise NotEnoughDataError(f"The imported model is not current; run `cyclane models promote {newest}`.")
    raise NotEnoughDataError(
        f"No {model or 'trained'} model has beaten persistence, so none is current; "
        f"train on more storms, or use one all the same with `cyclane models promote {newest}`."
    )


def current_model_ids(home: Home) -> list[str]:
    """Unlike `current_models`, it may find none."""
    models = read_table(home, MODELS)
    is_current = models["is_current"].astype(bool)
    return list(models["model_id"][is_current])


def current_or_newest_models(home: Home) -> pd.DataFrame:
    """For each model name and target source, the current model or else the newest that was trained here.

    Its stored_samples is the most that any of their trainings found, whether or not that model became current.
    """
    line = ["model", "target_source"]
    models = read_table(home, MODELS)
    is_candidate = ~models["is_experiment"] & (models["table_versions"] != NO_TABLE_VERSIONS)
    models = models[models["is_current"] | is_candidate].sort_values(["is_current", "trained_at"])
    models["stored_samples"] = models.groupby(line)["stored_samples"].transform("max")
    return models.drop_duplicates(line, keep="last")


def make_current(home: Home, model: pd.Series, rolled_back_id: str | None = None) -> None:
    """Puts the model in the current one's place, in one commit so that there are never two. The caller holds `LOCK`."""
    alike = models_like(home, model["model"], model["target_source"])
    is_chosen = alike["model_id"] == model["model_id"]
    promoted_at = alike["promoted_at"].mask(is_chosen, utc_now())
    # A model that is rolled back forgets its promotion, so that a second rollback does not return to it.
    promoted_at = promoted_at.mask(alike["model_id"] == rolled_back_id)
    upsert(home, MODELS, alike.assign(is_current=is_chosen, promoted_at=promoted_at))


def promote(home: Home, model_id: str) -> None:
    """Makes a model current, whatever its scores."""
    with home.lock(LOCK):
        model = find_model(home, model_id)
        _require_files(home, model_id)
        make_current(home, model)


def roll_back(home: Home, model: str, target_source: str | None = None) -> tuple[str, str]:
    """Returns to the model that was current before. Gives the ids of the one that left and the one that came."""
    with home.lock(LOCK):
        current = current_models(home, model)
        targets = " or ".join(current["target_source"])
        if target_source:
            current = current[current["target_source"].str.lower() == target_source.lower()]
        if len(current) != 1:
            raise CyclaneError(f"The current {model} models are for {targets}; name one with --target.")
        leaving = current.iloc[0]
        alike = models_like(home, model, leaving["target_source"]).dropna(subset="promoted_at")
        earlier = alike[~alike["is_current"]].sort_values("promoted_at")
        if earlier.empty:
            raise CyclaneError(
                f"No model was current before {leaving['model_id']}; choose one with `cyclane models promote`."
            )
        returning = earlier.iloc[-1]
        _require_files(home, returning["model_id"])
        make_current(home, returning, rolled_back_id=leaving["model_id"])
    return leaving["model_id"], returning["model_id"]


def _require_files(home: Home, model_id: str) -> None:
    """Raises if one is missing or damaged."""
    read_model_files(home, model_id)
