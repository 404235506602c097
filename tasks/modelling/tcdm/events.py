"""The events whose chances TCDM gives, beside its winds."""

import numpy as np

from model.core.samples import Ensemble, Samples
from model.tcdm.config import HEADLINE_H, HEADLINE_INDEX, LEADS_H, RAPID_MS
from tasks.modelling.spec import Event

# Few scored storms end within 24 h, since a scored case has a wind then.
DISSIPATION_H = 72
DISSIPATION_INDEX = LEADS_H.index(DISSIPATION_H)


class RapidIntensification(Event):
    name = "ri"
    title = "Rapid intensification: gaining 30 kt in 24 h"
    lead_h = HEADLINE_H

    def outcome(self, samples: Samples) -> np.ndarray:
        gain_ms = samples.change_ms[:, HEADLINE_INDEX]
        return np.where(np.isnan(gain_ms), np.nan, gain_ms >= RAPID_MS)

    def chance(self, samples: Samples, ensemble: Ensemble) -> np.ndarray:
        """The method's own chance if it gives one, and otherwise the share of its members that gain enough."""
        if ensemble.intensification is not None:
            return ensemble.intensification
        gains_ms = ensemble.members_ms[:, HEADLINE_INDEX] - samples.current_ms[:, None]
        return (gains_ms >= RAPID_MS).mean(axis=1)


class Dissipation(Event):
    name = "dissipation"
    title = f"Dissipation within {DISSIPATION_H} h"
    lead_h = DISSIPATION_H

    def outcome(self, samples: Samples) -> np.ndarray:
        leads_survived = samples.hindsight["lifetime"]
        return (leads_survived <= DISSIPATION_INDEX).astype(float)

    def chance(self, samples: Samples, ensemble: Ensemble) -> np.ndarray | None:
        if ensemble.dissipation is None:
            return None
        return ensemble.dissipation[:, DISSIPATION_INDEX]
