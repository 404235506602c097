"""The record of trained models, and which are current."""

from pathlib import Path

import pandas as pd

from schemas.errors import NotEnoughDataError
from schemas.tables import MODELS, SCORES
from schemas.units import utc_now
from warehouse.catalog import refresh_catalog
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import read_table


def model_folder(home: Home, model_id: str) -> Path:
    return home.path / "models" / model_id


def register(home: Home, row: dict, scores: pd.DataFrame) -> None:
    """Records a model whose files are written, and makes it current in place of its like in one commit."""
    upsert(home, SCORES, scores)
    new = pd.DataFrame([row | {"is_current": True, "is_simulated": home.is_simulated, "trained_at": utc_now()}])
    with home.lock("registry"):
        models = read_table(home, MODELS)
        alike = models[(models["model"] == row["model"]) & (models["target_source"] == row["target_source"])]
        upsert(home, MODELS, pd.concat([alike.assign(is_current=False), new]))
    refresh_catalog(home)


def current_models(home: Home) -> pd.DataFrame:
    models = read_table(home, MODELS)
    if models.empty:
        raise NotEnoughDataError("There is no trained model yet; run `cyclane train madiff`.")
    return models[models["is_current"]]
