"""MADiff, as the shared steps see it, and the subsets by which it is scored."""

from datetime import timedelta

import numpy as np
import pandas as pd

from model.core.samples import Samples
from model.evaluation.baselines import neural, statistical
from model.evaluation.studies import madiff_studies
from model.madiff.config import LEADS, LOOK_BACK_H, PRESETS
from model.madiff.network import Madiff
from schemas.tables import WIND_FORECASTS
from schemas.units import KNOTS_PER_MS
from tasks.modelling.madiff import samples
from tasks.modelling.spec import ModelSpec, Subsets, classes, locate, values_at
from warehouse.query import Connection


def subsets(connection: Connection, cases: pd.DataFrame, _: Samples) -> Subsets:
    """The paper's four datasets, its Table 6 and its Table 9, and the cases near a storm."""
    fixes = connection.sql("SELECT storm_id, time, wind_ms FROM fixes WHERE minute(time) = 0").df()
    now_kt, next_day_kt = (
        values_at(fixes, "wind_ms", locate(fixes, cases, "storm_id", np.array([0, 24]))).T * KNOTS_PER_MS
    )
    found = {"distance: within 500 km": (cases["distance_km"] <= 500).to_numpy()}
    found |= classes("distance", cases["distance_km"], [150, 350], ["under 150 km", "150-350 km", "350 km or more"])
    found |= classes("strength", now_kt.round(), [48, 81], ["under 48 kt", "48-80 kt", "81 kt or more"])
    phases = ["rapid weakening", "steady", "rapid intensification"]
    found |= classes("phase", (next_day_kt - now_kt).round(1), [-29.95, 29.95], phases)
    learnt_basins = connection.sql("SELECT basin_of(latitude, longitude) FROM waypoints WHERE NOT holdout").fetchall()
    is_home = cases["basin"].isin([basin for (basin,) in learnt_basins])
    kind, seen = cases["kind"].astype("str"), np.where(cases["holdout"], "held out", "seen")
    groups = ["waypoints: " + (kind + ", " + seen).where(is_home), "basin: " + cases["basin"]]
    groups.append(("basin: " + cases["basin"] + ", " + kind).where(~is_home))
    return found | {name: (each == name).to_numpy() for each in groups for name in sorted(each.dropna().unique())}


MADIFF = ModelSpec(
    name="madiff",
    title="MADiff",
    network=Madiff,
    presets=PRESETS,
    studies=madiff_studies,
    baselines={
        "persistence": statistical.persistence,
        "climatology": statistical.climatology,
        "ridge": statistical.ridge,
        "boosting": statistical.boosting,
        "arima": statistical.arima,
        "gru": neural.gru,
    },
    spans_h=((1, samples.SCORED_LEADS), (1, LEADS)),
    look_back=timedelta(hours=LOOK_BACK_H),
    horizon=timedelta(hours=LEADS),
    subject="waypoint_id",
    table=WIND_FORECASTS,
    tables_read=("waypoints", "surface", "tracks", "tiles"),
    choose_target=samples.choose_target,
    find_cases=samples.find_cases,
    trainable_rule="a stored storm, and hourly {source} wind at a waypoint that is not held out",
    scored_rule=(
        "a storm active that is not extratropical, {source} wind at the issue time and in "
        f"{samples.SCORED_PAST_HOURS} of the {LOOK_BACK_H + 1} hours up to it, "
        f"and all of the next {samples.SCORED_LEADS}"
    ),
    why_no_forecast=samples.why_no_forecast,
    inputs=samples.build_inputs,
    input_records=samples.input_records,
    with_labels=samples.with_labels,
    subsets=subsets,
)
