"""wind_risk, as it is shown beside a forecast."""

import json
from datetime import datetime

import pandas as pd

from schemas.tables.live import THRESHOLDS_KT
from tasks.console import Section
from tasks.reports.bulletin import BEST_TRACK_NOTE, Bulletin, chance_text, title_of
from warehouse.home import Home
from warehouse.query import connect

LEADS_H = (24, 120)
MAX_REMARKS = 8
# A thousand scenarios put a chance within about this of the truth, so a smaller difference ranks nothing.
SAME_CHANCE = 0.02
RISKS = """
    SELECT * EXCLUDE (inputs, model_ids), if(lead_h = 120, inputs, NULL) AS inputs FROM wind_risk
    WHERE is_hindcast = ? AND issued_at IN ? AND lead_h IN (24, 120) ORDER BY waypoint_id, issued_at, lead_h
"""


def read_risks(home: Home, times: list[datetime], is_live: bool) -> pd.DataFrame:
    """The rows that are shown, for those issue times."""
    with connect(home) as connection:
        return connection.execute(RISKS, [not is_live, times]).df()


def chances_at(risks: pd.DataFrame, waypoint_id: str, lead_h: int) -> list[str]:
    """For rows of one issue time."""
    rows = risks[(risks["waypoint_id"] == waypoint_id) & (risks["lead_h"] == lead_h)]
    return [chance_text(rows[f"p{kt}"].max(), rows["status"].max()) for kt in THRESHOLDS_KT]


def ranked(risks: pd.DataFrame) -> pd.DataFrame:
    """A row for each waypoint and issue time, the worst first.

    The worst has the highest chance of a gale by 120 h, then by 24 h, then of stronger winds by 24 h and by 120 h.
    What is not assessed comes before a calm.
    """
    wide = risks.pivot(index=["waypoint_id", "issued_at"], columns="lead_h")
    order = [("p34", 120), ("p34", 24), ("p50", 24), ("p64", 24), ("p50", 120), ("p64", 120)]
    keys = {
        f"{name} {lead_h}": (wide[name, lead_h].astype(float).fillna(0) / SAME_CHANCE).round() for name, lead_h in order
    }
    keys["in doubt"] = wide["status", 120] != "assessed"
    keys["exact"] = wide["p34", 120].astype(float).fillna(0)
    return wide.loc[pd.DataFrame(keys).sort_values(list(keys), ascending=False, kind="stable").index]


def risk_bulletin(risks: pd.DataFrame, is_simulated: bool) -> Bulletin:
    """Every waypoint's chances, the worst first. Over a period, each waypoint's are those of its worst issue time."""
    headers = [f"{kt} kt by {lead_h} h" for lead_h in LEADS_H for kt in THRESHOLDS_KT]
    title = title_of("wind risk", risks, is_simulated)
    if risks.empty:
        return Bulletin(Section(title, ["waypoint", *headers], []), ["There are no waypoints; run `cyclane init`."], [])
    first_at, last_at = risks["issued_at"].min(), risks["issued_at"].max()
    by_time = ranked(risks)
    worst = by_time.groupby("waypoint_id").head(1)
    cautions = _remarks(worst["inputs", 120])
    if first_at == last_at:
        cautions = [*_sentences(worst["inputs", 120], "storms"), *cautions]
        rows = [(waypoint_id, *_chance_texts(row)) for (waypoint_id, _), row in worst.iterrows()]
        title += f" from {first_at:%Y-%m-%d %H:%M} UTC, for storms that have formed"
        return Bulletin(Section(title, ["waypoint", *headers], rows), cautions, [])
    times = risks["issued_at"].nunique()
    in_doubt = (by_time["status", 120] != "assessed").groupby("waypoint_id").sum()
    rows = [
        (waypoint_id, f"{issued_at:%Y-%m-%d %H:%M}", *_chance_texts(row), f"{times - in_doubt[waypoint_id]} of {times}")
        for (waypoint_id, issued_at), row in worst.iterrows()
    ]
    title += f", {first_at:%Y-%m-%d} to {last_at:%Y-%m-%d}: each waypoint's worst time, for storms that have formed"
    return Bulletin(Section(title, ["waypoint", "issued, UTC", *headers, "times assessed"], rows), cautions, [])


def _chance_texts(row: pd.Series) -> list[str]:
    return [chance_text(row[f"p{kt}", lead_h], row["status", lead_h]) for lead_h in LEADS_H for kt in THRESHOLDS_KT]


def _sentences(inputs: pd.Series, subject: str) -> list[str]:
    """What the rows say of storms, doubts or disturbances, each thing once."""
    described = [json.loads(text) for text in inputs.unique()]
    return list(dict.fromkeys(sentence for each in described for sentence in each.get(subject, ())))


def _remarks(inputs: pd.Series) -> list[str]:
    """What is in doubt, which disturbances are within reach, and whether the chances had hindsight."""
    remarks = [*_sentences(inputs, "doubts"), *_sentences(inputs, "disturbances")]
    if len(remarks) > MAX_REMARKS:
        remarks[MAX_REMARKS:] = [f"wind_risk.inputs has {len(remarks) - MAX_REMARKS} more remarks such as these."]
    if inputs.str.contains('best track"').any():
        remarks.append(BEST_TRACK_NOTE)
    return remarks
