"""The forecast flow."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from prefect import flow

from schemas.errors import NotEnoughDataError
from schemas.period import Period
from tasks.madiff.forecast import forecast_madiff
from tasks.progress import log
from tasks.registry import current_models
from tasks.report import Bulletin, plot_forecasts, read_bulletin
from warehouse.home import open_home


@dataclass(frozen=True)
class Forecast:
    count: int
    # The last issue time's.
    bulletin: Bulletin
    plot: Path


@flow(name="forecast")
def forecast(start: datetime | None = None, end: datetime | None = None) -> list[Forecast]:
    """Forecasts with each current model from the 6-hourly times in [start, end), or from the latest that has inputs."""
    home = open_home()
    period = Period(start, end) if start and end else None
    made, refusals = [], []
    for model in current_models(home).itertuples():
        try:
            issued = forecast_madiff(home, model.model_id, period)
        except NotEnoughDataError as error:
            refusals.append(error)
            continue
        if issued.first_at < model.train_end and model.train_start <= issued.last_at:
            log.warning(
                "%s was trained on some of these days, so it will look better on them than it is.", model.model_id
            )
        bulletin = read_bulletin(home, model.model_id, issued.last_at)
        made.append(Forecast(issued.forecasts, bulletin, plot_forecasts(home, bulletin)))
    if not made:
        raise refusals[0]
    for refusal in refusals:
        log.warning("%s", refusal)
    return made
