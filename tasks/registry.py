"""The record of trained models, and which are current."""

from pathlib import Path

import pandas as pd

from schemas.errors import NotEnoughDataError
from schemas.tables import MODELS, SCORES
from schemas.units import utc_now
from tasks.progress import log
from warehouse.catalog import refresh_catalog
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import read_table


def model_folder(home: Home, model_id: str) -> Path:
    return home.path / "models" / model_id


def register(home: Home, row: dict, scores: pd.DataFrame) -> None:
    """Records a model whose files are written. Unless it is useless, it takes over from its like in one commit."""
    upsert(home, SCORES, scores)
    pooled = scores[(scores["metric"] == "mae_kt") & (scores["first_lead_h"] < scores["last_lead_h"])]
    mae_kt = pooled.set_index("method")["value"]
    has_skill = bool(mae_kt[row["model"]] < mae_kt["persistence"])
    with home.lock("registry"):
        alike = models_like(home, row["model"], row["target_source"])
        is_current = has_skill or alike.empty
        new = pd.DataFrame(
            [row | {"is_current": is_current, "is_simulated": home.is_simulated, "trained_at": utc_now()}]
        )
        upsert(home, MODELS, pd.concat([alike.assign(is_current=False), new]) if is_current else new)
    refresh_catalog(home)
    if not has_skill:
        outcome = "It is used only for want of another" if is_current else "The current model stays"
        log.warning("%s does not beat persistence on its validation data. %s.", row["model_id"], outcome)


def models_like(home: Home, model: str, target_source: str) -> pd.DataFrame:
    models = read_table(home, MODELS)
    return models[(models["model"] == model) & (models["target_source"] == target_source)]


def current_models(home: Home) -> pd.DataFrame:
    models = read_table(home, MODELS)
    if models.empty:
        raise NotEnoughDataError("There is no trained model yet; run `cyclane train madiff`.")
    return models[models["is_current"]]
