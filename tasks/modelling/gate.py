"""Whether a new model takes over: it must beat persistence, and be no worse than the current one."""

import numpy as np
import pandas as pd

from schemas.errors import CyclaneError
from tasks.console import log
from tasks.modelling import registry
from tasks.modelling.scoring import EvaluationSet, statistics_kt, within
from tasks.modelling.stored import StoredModel
from warehouse.home import Home
from warehouse.query import Connection

# The same sums in another order differ by this much.
ROUNDING_KT = 1e-4


def challenge(home: Home, connection: Connection, model_id: str, scores: pd.DataFrame, trial: EvaluationSet) -> str:
    """Promotes the model if it passes on its validation samples, and says what was decided."""
    values, name = within(scores, trial.kind.spans_h[0])["value"], trial.kind.name
    own = values.get((name, "mae_kt"), np.nan), values.get((name, "crps_kt"), np.nan)
    if not own[0] < values.get(("persistence", "mae_kt"), np.nan):
        return f"{model_id} does not beat persistence on its validation samples, so it is not made current."
    with home.lock(registry.LOCK):
        model = registry.find_model(home, model_id)
        alike = registry.models_like(home, name, model["target_source"])
        for rival_id in alike["model_id"][alike["is_current"]]:
            rival = _rival_scores(home, connection, rival_id, trial)
            if rival and any(mine > theirs + ROUNDING_KT for mine, theirs in zip(own, rival, strict=True)):
                return (
                    f"{rival_id} stays current: on the same validation samples its MAE is {rival[0]:.3f} kt and its "
                    f"CRPS {rival[1]:.3f} kt, against {own[0]:.3f} and {own[1]:.3f}."
                )
        registry.make_current(home, model)
    return f"{model_id} is now current."


def _rival_scores(
    home: Home, connection: Connection, model_id: str, trial: EvaluationSet
) -> tuple[float, float] | None:
    """MAE and CRPS. None if it can no longer run, since training again is the cure for that."""
    try:
        rival = StoredModel(home, model_id)
        ensemble = rival.draw(trial.split.cases, rival.inputs(connection, trial.split.cases))
    except CyclaneError as error:
        log.warning("The current model cannot be compared. %s", error)
        return None
    if rival.seen[0].overlaps(trial.split.period):
        log.warning("%s was trained on some of these validation samples, which favours it.", model_id)
    statistics = statistics_kt(ensemble, trial.samples, trial.kind.leads(trial.kind.spans_h[0]))
    return float(np.nanmean(statistics["absolute"])), float(np.nanmean(statistics["crps"]))
