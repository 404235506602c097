"""What a forecast run shows: a table, what to bear in mind, and plots."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tasks.console import Section

BLUE = "#1763a6"
BEST_TRACK_NOTE = "This rests on best tracks, which were drawn up afterwards and are better than any known at the time."


@dataclass(frozen=True)
class Bulletin:
    table: Section
    cautions: list[str]
    plots: list[Path]


def title_of(subject: str, forecasts: pd.DataFrame, is_simulated: bool) -> str:
    kind = "hindcast" if forecasts["is_hindcast"].all() else "forecast"
    return f"{'simulated ' * is_simulated}{subject} {kind}".capitalize()


def ranges_kt(path: pd.DataFrame, leads_h: tuple[int, ...]) -> list[str]:
    leads = path[path["lead_h"].isin(leads_h)].itertuples()
    return [f"{lead.median_kt:.0f} ({lead.lower95_kt:.0f}–{lead.upper95_kt:.0f})" for lead in leads]


def chance_text(chance: float | None, status: str) -> str:
    """A thousand scenarios cannot show that anything is certain or impossible."""
    if chance is None or pd.isna(chance):
        return "unknown"
    if status == "partial":
        return f"≥{min(chance, 0.99):.0%}"
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"
