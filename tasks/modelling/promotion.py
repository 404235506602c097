"""Whether a new model takes over: it must beat persistence, and be no worse than the current one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from schemas.errors import CyclaneError
from tasks.console import log
from tasks.modelling import registry
from tasks.modelling.scoring import EvaluationSet, select_scores, statistics_kt
from tasks.modelling.spec import PERSISTENCE
from tasks.modelling.stored import StoredModel
from warehouse.home import Home
from warehouse.query import Connection

# The same sums in another order differ by this much.
ROUNDING_KT = 1e-4


@dataclass(frozen=True)
class _HeadlineErrors:
    mae_kt: float
    crps_kt: float

    def is_worse_than(self, other: "_HeadlineErrors") -> bool:
        return self.mae_kt > other.mae_kt + ROUNDING_KT or self.crps_kt > other.crps_kt + ROUNDING_KT


def promote_if_better(
    home: Home, connection: Connection, model_id: str, scores: pd.DataFrame, validation_set: EvaluationSet
) -> str:
    """Makes the model current if it passes on its validation samples, and says what was decided."""
    spec = validation_set.spec
    headline = select_scores(scores, spec.headline_span_h)["value"]
    new = _HeadlineErrors(
        mae_kt=headline.get((spec.name, "mae_kt"), np.nan),
        crps_kt=headline.get((spec.name, "crps_kt"), np.nan),
    )
    beats_persistence = new.mae_kt < headline.get((PERSISTENCE, "mae_kt"), np.nan)
    if not beats_persistence:
        return f"{model_id} does not beat persistence on its validation samples, so it is not made current."
    with home.lock(registry.LOCK):
        model = registry.find_model(home, model_id)
        alike = registry.models_like(home, spec.name, model["target_source"])
        for current_id in alike["model_id"][alike["is_current"]]:
            current = _errors_of_current(home, connection, current_id, validation_set)
            if current and new.is_worse_than(current):
                return (
                    f"{current_id} stays current: on the same validation samples its MAE is {current.mae_kt:.3f} kt "
                    f"and its CRPS {current.crps_kt:.3f} kt, against {new.mae_kt:.3f} and {new.crps_kt:.3f}."
                )
        registry.make_current(home, model)
    return f"{model_id} is now current."


def _errors_of_current(
    home: Home, connection: Connection, model_id: str, validation_set: EvaluationSet
) -> _HeadlineErrors | None:
    """None if it can no longer run. It must not then block a new model, since training again is the cure."""
    cases = validation_set.split.cases
    try:
        model = StoredModel(home, model_id)
        ensemble = model.draw(cases, model.inputs(connection, cases))
    except CyclaneError as error:
        log.warning("The current model cannot be compared. %s", error)
        return None
    if model.training_period.overlaps(validation_set.split.period):
        log.warning("%s was trained on some of these validation samples, which favours it.", model_id)
    statistics = statistics_kt(ensemble, validation_set.samples, validation_set.spec.headline_leads)
    return _HeadlineErrors(
        mae_kt=float(np.nanmean(statistics["absolute"])),
        crps_kt=float(np.nanmean(statistics["crps"])),
    )
