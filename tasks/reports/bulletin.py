"""What a forecast run shows: a table, what to bear in mind, and plots."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tasks.console import Section

BLUE = "#1763a6"
BLACK = "#222222"
GREY = "#999999"
PLOT_DPI = 110
BEST_TRACK_NOTE = "This rests on best tracks, which were drawn up afterwards and are better than any known at the time."


@dataclass(frozen=True)
class Bulletin:
    """A forecast as it is shown."""

    table: Section
    cautions: list[str]
    plots: list[Path]


def title_of(subject: str, forecasts: pd.DataFrame, is_simulated: bool) -> str:
    """Such as "Simulated wind hindcast"."""
    product = "hindcast" if forecasts["is_hindcast"].all() else "forecast"
    title = f"simulated {subject} {product}" if is_simulated else f"{subject} {product}"
    return title.capitalize()


def ranges_kt(forecast: pd.DataFrame, leads_h: tuple[int, ...]) -> list[str]:
    """One forecast's median and 95% interval at each of those leads, such as "45 (30–62)"."""
    rows = forecast[forecast["lead_h"].isin(leads_h)]
    return [f"{row.median_kt:.0f} ({row.lower95_kt:.0f}–{row.upper95_kt:.0f})" for row in rows.itertuples()]


def chance_text(chance: float | None, status: str) -> str:
    """A chance as a percentage. A thousand scenarios cannot show that anything is certain or impossible."""
    if chance is None or pd.isna(chance):
        return "unknown"
    if status == "partial":
        # A lower bound of nothing says nothing, and would read as a calm.
        return f"≥{min(chance, 0.99):.0%}" if chance >= 0.01 else "unknown"
    if chance < 0.01:
        return "<1%"
    if chance > 0.99:
        return ">99%"
    return f"{chance:.0%}"
