"""The train flow."""

from typing import Literal

from prefect import flow
from prefect.runtime import flow_run

from schemas.period import Period
from tasks.madiff.train import Trained, train_madiff
from warehouse.home import open_home


@flow(name="train", flow_run_name="train {model} ({preset})")
def train(
    model: Literal["madiff"] = "madiff",
    train_years: str | None = None,
    validate_years: str | None = None,
    preset: Literal["default", "paper"] = "default",
    target: Literal["era5", "station"] | None = None,
    seed: int = 0,
) -> Trained:
    """Trains a model on what is stored, and makes it current."""
    periods = (Period.of_years(years) if years else None for years in (train_years, validate_years))
    return train_madiff(open_home(), next(periods), next(periods), preset, target, seed, flow_run.get_id())
