"""TCDM, as the shared steps see it, with its events and the subsets by which it is scored."""

from datetime import timedelta

import numpy as np
import pandas as pd

from model.core.samples import Ensemble, Samples
from model.evaluation.baselines import neural, statistical
from model.evaluation.studies import tcdm_studies
from model.tcdm.config import HEADLINE_H, HEADLINE_INDEX, LEADS_H, LOOK_BACK_H, PRESETS, RAPID_MS
from model.tcdm.network import Tcdm
from schemas.tables import INTENSITY_FORECASTS
from schemas.units import KNOTS_PER_MS
from schemas.winds import GRADES_MS
from tasks.modelling.spec import Event, ModelSpec, Subsets, classes
from tasks.modelling.tcdm import samples
from warehouse.query import Connection

GRADES = ["depression", "storm", "severe storm", "typhoon", "severe typhoon", "super typhoon"]
CHANGES = ["under -30 kt", "-30 to -10 kt", "-10 to 10 kt", "10 to 30 kt", "30 kt or more"]
# Few scored storms end within 24 h, since a scored case has a wind then.
DISSIPATION_H = 72


def intensification_chance(samples: Samples, ensemble: Ensemble) -> np.ndarray:
    if ensemble.intensification is not None:
        return ensemble.intensification
    return (ensemble.members_ms[:, HEADLINE_INDEX] - samples.current_ms[:, None] >= RAPID_MS).mean(axis=1)


def _intensified(samples: Samples) -> np.ndarray:
    gain_ms = samples.change_ms[:, HEADLINE_INDEX]
    return np.where(np.isnan(gain_ms), np.nan, gain_ms >= RAPID_MS)


def _dissipated(samples: Samples) -> np.ndarray:
    return (samples.hindsight["lifetime"] <= LEADS_H.index(DISSIPATION_H)).astype(float)


def _dissipation_chance(_: Samples, ensemble: Ensemble) -> np.ndarray | None:
    return None if ensemble.dissipation is None else ensemble.dissipation[:, LEADS_H.index(DISSIPATION_H)]


def subsets(_: Connection, cases: pd.DataFrame, samples: Samples) -> Subsets:
    """Section 3.1: by CMA's grade at the issue time, by basin, and by what the next 24 h brought."""
    change_kt = (samples.change_ms[:, HEADLINE_INDEX] * KNOTS_PER_MS).round(1)
    found = classes("category", samples.current_ms, list(GRADES_MS[1:]), GRADES)
    found |= {f"basin: {basin}": (cases["place"] == basin).to_numpy() for basin in sorted(cases["place"].unique())}
    return found | classes("24 h change", change_kt, [-30.05, -10.05, 10.05, 29.95], CHANGES)


def more_columns(cases: pd.DataFrame, samples: Samples, ensemble: Ensemble) -> dict[str, np.ndarray]:
    assert ensemble.dissipation is not None
    return {
        "rapid_intensification_probability": intensification_chance(samples, ensemble),
        "dissipation_probability": ensemble.dissipation.astype(float).round(4),
        **{name: cases[name].to_numpy() for name in ("wind_averaging_min", "track_agency")},
    }


TCDM = ModelSpec(
    name="tcdm",
    title="TCDM",
    network=Tcdm,
    presets=PRESETS,
    studies=tcdm_studies,
    baselines={
        "persistence": statistical.persistence,
        "ridge": statistical.ridge,
        "boosting": statistical.boosting_with_classifier,
        "mc_dropout": neural.mc_dropout,
        "deep_ensemble": neural.deep_ensemble,
    },
    spans_h=((HEADLINE_H, HEADLINE_H),),
    # A case uses its own storm alone.
    look_back=timedelta(),
    horizon=timedelta(),
    subject="storm_id",
    table=INTENSITY_FORECASTS,
    tables_read=("tracks", "frames", "environments"),
    choose_target=samples.choose_target,
    find_cases=samples.find_cases,
    trainable_rule="best tracks by {source}",
    scored_rule=f"a tropical-stage fix by {{source}}, with winds {LOOK_BACK_H} h before it and {HEADLINE_H} h after",
    why_no_forecast=samples.why_no_forecast,
    inputs=samples.build_inputs,
    input_records=samples.input_records,
    with_labels=samples.with_labels,
    subsets=subsets,
    events=(
        Event("ri", "Rapid intensification: gaining 30 kt in 24 h", HEADLINE_H, _intensified, intensification_chance),
        Event("dissipation", f"Dissipation within {DISSIPATION_H} h", DISSIPATION_H, _dissipated, _dissipation_chance),
    ),
    stays_in_place=True,
    more_columns=more_columns,
)
