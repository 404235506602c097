"""What has changed for a ship since its last assessment, in sentences for its briefing."""

import pandas as pd

from schemas.period import HOUR
from tasks.reports.bulletin import chance_text

# A thousand scenarios put a chance within about this of the truth, so a smaller change is not news.
SAME_CHANCE = 0.03
SAME_ARRIVAL_H = 1


def changes_since(last: dict | None, present: dict) -> list[str]:
    """Both are rows of voyage_risk. `last` is None for a passage that has not been assessed before."""
    if last is None:
        return ["This is the first assessment of this passage."]
    since = f"{last['issued_at']:%d %b %H:%M} UTC"
    is_same_verdict = last["verdict"] == present["verdict"]
    if is_same_verdict:
        verdict = f"The verdict is still {present['verdict']}, as on {since}."
    else:
        verdict = f"The verdict has changed from {last['verdict']} to {present['verdict']} since {since}."
    subjects = {"p_limit": f"{present['limit_kt']:g} kt", "p_seas4": "4 m seas"}
    chances = [
        f"The chance of {subject} was {_text(last, name)}, and is now {_text(present, name)}."
        for name, subject in subjects.items()
        if _has_moved(last, present, name, least=SAME_CHANCE if is_same_verdict else 0)
    ]
    return [verdict, *chances, *_arrival_change(last, present)]


def _text(row: dict, name: str) -> str:
    return chance_text(row[name], row["status"])


def _has_moved(last: dict, present: dict, name: str, least: float) -> bool:
    if pd.isna(last[name]) or pd.isna(present[name]):
        return pd.isna(last[name]) != pd.isna(present[name])
    return abs(present[name] - last[name]) >= least and _text(last, name) != _text(present, name)


def _arrival_change(last: dict, present: dict) -> list[str]:
    if pd.isna(last["arrives_at"]):
        return []
    later_h = (present["arrives_at"] - last["arrives_at"]) / HOUR
    if abs(later_h) < SAME_ARRIVAL_H:
        return []
    return [f"It now arrives {abs(later_h):,.0f} h {'later' if later_h > 0 else 'earlier'}."]
