"""wind_risk, as it is shown beside a forecast."""

import json
from datetime import datetime
from itertools import product

import pandas as pd

from schemas.tables.tracks import THRESHOLDS_KT
from tasks.console import Section
from tasks.reports.bulletin import BEST_TRACK_NOTE, Bulletin, chance_text, title_of
from warehouse.home import Home
from warehouse.query import connect

LEADS_H = (24, 120)
MAX_REMARKS = 8
# A thousand scenarios put a chance within about this of the truth, so a smaller difference ranks nothing.
SAME_CHANCE = 0.02
# The chances that rank waypoints, as a column and a lead. Each decides only where those before it are the same.
RANKED_BY = [("p34", 120), ("p34", 24), ("p50", 24), ("p64", 24), ("p50", 120), ("p64", 120)]
RISKS = """
    SELECT * EXCLUDE (inputs, model_ids), if(lead_h = 120, inputs, NULL) AS inputs FROM wind_risk
    WHERE is_hindcast = ? AND issued_at IN ? AND lead_h IN (24, 120) ORDER BY waypoint_id, issued_at, lead_h
"""


def read_risks(home: Home, times: list[datetime], is_live: bool) -> pd.DataFrame:
    """The rows that are shown, for those issue times."""
    with connect(home) as connection:
        return connection.execute(RISKS, [not is_live, times]).df()


def chances_at(risks: pd.DataFrame, waypoint_id: str, lead_h: int) -> list[str]:
    """The waypoint's chance of each threshold by that lead, as text. `risks` has the rows of one issue time."""
    rows = risks[(risks["waypoint_id"] == waypoint_id) & (risks["lead_h"] == lead_h)]
    # There is one row at most. With none, max() gives NaN, which is shown as unknown.
    return [chance_text(rows[f"p{kt}"].max(), rows["status"].max()) for kt in THRESHOLDS_KT]


def risk_bulletin(risks: pd.DataFrame, is_simulated: bool) -> Bulletin:
    """Every waypoint's chances, the worst first. Over a period, each waypoint's are those of its worst issue time."""
    title = title_of("wind risk", risks, is_simulated)
    if risks.empty:
        table = Section(title, ["waypoint", *_chance_headers()], [])
        return Bulletin(table, ["There are no waypoints; run `cyclane init`."], [])
    if risks["issued_at"].nunique() == 1:
        return _bulletin_of_one_time(risks, title)
    return _bulletin_of_period(risks, title)


def _bulletin_of_one_time(risks: pd.DataFrame, title: str) -> Bulletin:
    ranked = _worst_first(risks)
    rows = [(waypoint_id, *_chance_texts(row)) for (waypoint_id, _), row in ranked.iterrows()]
    inputs = ranked["inputs", 120]
    cautions = [*_sentences(inputs, "storms"), *_remarks(inputs)]
    issued_at = risks["issued_at"].min()
    title += f" from {issued_at:%Y-%m-%d %H:%M} UTC"
    return Bulletin(Section(title, ["waypoint", *_chance_headers()], rows), cautions, [])


def _bulletin_of_period(risks: pd.DataFrame, title: str) -> Bulletin:
    ranked = _worst_first(risks)
    worst = ranked.groupby("waypoint_id").head(1)
    time_count = risks["issued_at"].nunique()
    times_in_doubt = (ranked["status", 120] != "assessed").groupby("waypoint_id").sum()
    rows = []
    for (waypoint_id, issued_at), row in worst.iterrows():
        times_assessed = f"{time_count - times_in_doubt[waypoint_id]} of {time_count}"
        rows.append((waypoint_id, f"{issued_at:%Y-%m-%d %H:%M}", *_chance_texts(row), times_assessed))
    first_at = risks["issued_at"].min()
    last_at = risks["issued_at"].max()
    title += f", {first_at:%Y-%m-%d} to {last_at:%Y-%m-%d}: each waypoint's worst time"
    headers = ["waypoint", "issued, UTC", *_chance_headers(), "times assessed"]
    return Bulletin(Section(title, headers, rows), _remarks(worst["inputs", 120]), [])


def _worst_first(risks: pd.DataFrame) -> pd.DataFrame:
    """A row for each waypoint and issue time, with columns by name and lead, in the order of RANKED_BY.

    What is not assessed comes before a calm.
    """
    wide = risks.pivot(index=["waypoint_id", "issued_at"], columns="lead_h")
    keys = {}
    for name, lead_h in RANKED_BY:
        chances = wide[name, lead_h].astype(float).fillna(0)
        keys[f"{name} {lead_h}"] = (chances / SAME_CHANCE).round()
    keys["in doubt"] = wide["status", 120] != "assessed"
    keys["exact"] = wide["p34", 120].astype(float).fillna(0)
    sorted_keys = pd.DataFrame(keys).sort_values(list(keys), ascending=False, kind="stable")
    return wide.loc[sorted_keys.index]


def _chance_headers() -> list[str]:
    winds = [f"{kt} kt by {lead_h} h" for lead_h, kt in product(LEADS_H, THRESHOLDS_KT)]
    return [*winds, "4 m seas by 120 h"]


def _chance_texts(row: pd.Series) -> list[str]:
    winds = [(f"p{kt}", lead_h) for lead_h, kt in product(LEADS_H, THRESHOLDS_KT)]
    return [chance_text(row[name, lead_h], row["status", lead_h]) for name, lead_h in [*winds, ("p_seas4", 120)]]


def _sentences(inputs: pd.Series, subject: str) -> list[str]:
    """What the rows say of storms, doubts, disturbances or other notes, each thing once."""
    sentences = []
    for text in inputs.unique():
        sentences += json.loads(text).get(subject, [])
    return list(dict.fromkeys(sentences))


def _remarks(inputs: pd.Series) -> list[str]:
    """What is in doubt, which disturbances are within reach, what unformed storms rest on, and any hindsight."""
    remarks = [*_sentences(inputs, "doubts"), *_sentences(inputs, "disturbances")]
    left_out = len(remarks) - MAX_REMARKS
    if left_out > 0:
        remarks = [*remarks[:MAX_REMARKS], f"wind_risk.inputs has {left_out} more remarks such as these."]
    remarks += _sentences(inputs, "notes")
    # The closing quote finds a position's source, such as "CMA best track", and not "the stored best tracks".
    if inputs.str.contains('best track"').any():
        remarks.append(BEST_TRACK_NOTE)
    return remarks
