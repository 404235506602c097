"""One issue time's wind forecasts, as a table and as a plot."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from schemas.tables.live import THRESHOLDS_KT
from tasks.console import Section
from tasks.modelling.forecast import Issued
from tasks.modelling.madiff.samples import INPUT_HOURS
from tasks.reports.bulletin import BLUE, Bulletin, ranges_kt, title_of
from tasks.reports.risks import chances_at
from warehouse.home import Home
from warehouse.query import connect

TABLE_LEADS_H = (6, 12, 24)
MAX_PANELS = 12
GALE_KT = THRESHOLDS_KT[0]
RISK_H = 24
ERA5_WARNING = (
    "This is ERA5's wind, which is far too low near a storm's core: go by the chances, which include the core."
)

FORECASTS = """
    SELECT f.* EXCLUDE (members_kt), target_source, coalesce(name, 'Unnamed') AS storm, distance_km
    FROM wind_forecasts f JOIN models USING (model_id)
    JOIN texts t ON t.waypoint_id = f.waypoint_id AND t.time = f.issued_at JOIN storms USING (storm_id)
    WHERE model_id = $model_id AND issued_at = $issued_at AND t.time = $issued_at AND is_hindcast = $is_hindcast
    ORDER BY distance_km, f.waypoint_id, lead_h
"""
OBSERVED = f"""
    SELECT waypoint_id, epoch(time - $issued_at::TIMESTAMP) / 3600 AS lead_h, knots(wind_ms) AS wind_kt, source
    FROM ({INPUT_HOURS})
"""


@dataclass(frozen=True)
class _Winds:
    model_id: str
    issued_at: datetime
    is_simulated: bool
    # Nearest the storm first.
    forecasts: pd.DataFrame
    observed: pd.DataFrame
    risks: pd.DataFrame
    # The waypoints that have no forecast.
    unknown: list[str]

    @property
    def source(self) -> str:
        return self.forecasts["target_source"].iloc[0]

    @property
    def title(self) -> str:
        return f"{title_of('wind', self.forecasts, self.is_simulated)} from {self.issued_at:%Y-%m-%d %H:%M} UTC"

    @property
    def cautions(self) -> list[str]:
        cautions = [ERA5_WARNING] if self.source == "era5" else []
        if self.unknown:
            cautions.append(
                f"MADiff has no forecast, for want of recent {self.source} wind or a storm in the basin, at "
                f"{', '.join(self.unknown)}. The wind risk has their chances."
            )
        return cautions


def wind_bulletin(home: Home, issued: Issued, risks: pd.DataFrame) -> Bulletin:
    """Of a period's issue times, the one with the highest chances within a day. A live run's is its latest."""
    if issued.is_live:
        issued_at = issued.cases["time"].max()
    else:
        issued_at = _worst_time(issued.cases, risks)
        risks = risks[risks["issued_at"] == issued_at]
    winds = _read(home, issued.model.id, issued_at, issued.is_live, risks)
    return Bulletin(_table(winds), winds.cautions, [_plot(home, winds)])


def _worst_time(cases: pd.DataFrame, risks: pd.DataFrame) -> datetime:
    """Where no chance tells the times apart, the one at which a storm was nearest."""
    within_a_day = risks[risks["lead_h"] == RISK_H].rename(columns={"issued_at": "time"})
    rated = cases[["waypoint_id", "time", "distance_km"]].merge(within_a_day, how="left")
    danger = rated[[f"p{kt}" for kt in THRESHOLDS_KT]].sum(axis="columns")
    return rated.assign(danger=danger).sort_values(["danger", "distance_km"], ascending=[False, True])["time"].iloc[0]


def _read(home: Home, model_id: str, issued_at: datetime, is_live: bool, risks: pd.DataFrame) -> _Winds:
    with connect(home) as connection:
        forecasts = connection.execute(
            FORECASTS, {"model_id": model_id, "issued_at": issued_at, "is_hindcast": not is_live}
        ).df()
        source = forecasts["target_source"].iloc[0]
        bounds = {"first": issued_at - timedelta(days=1), "last": issued_at + timedelta(days=1)}
        observed = connection.execute(OBSERVED, {"source": source, "issued_at": issued_at} | bounds).df()
        waypoints = connection.sql("SELECT waypoint_id FROM waypoints").df()["waypoint_id"]
    unknown = sorted(set(waypoints) - set(forecasts["waypoint_id"]))
    return _Winds(model_id, issued_at, home.is_simulated, forecasts, observed, risks, unknown)


def _table(winds: _Winds) -> Section:
    now_kt = winds.observed[winds.observed["lead_h"] == 0].set_index("waypoint_id")["wind_kt"]
    rows = []
    for waypoint_id, path in winds.forecasts.groupby("waypoint_id", sort=False):
        rows.append(
            (
                waypoint_id,
                _storm_label(path),
                f"{now_kt[waypoint_id]:.0f}",
                *ranges_kt(path, TABLE_LEADS_H),
                *chances_at(winds.risks, waypoint_id, RISK_H),
            )
        )
    headers = [
        "waypoint",
        "nearest storm",
        "now",
        *(f"+{lead} h" for lead in TABLE_LEADS_H),
        *(f"{kt} kt" for kt in THRESHOLDS_KT),
    ]
    return Section(
        f"{winds.title}: knots, median (95% interval), and the chance of each wind within {RISK_H} h", headers, rows
    )


def _storm_label(path: pd.DataFrame) -> str:
    return f"{path['storm'].iloc[0]}, {path['distance_km'].iloc[0]:,.0f} km"


def _plot(home: Home, winds: _Winds) -> Path:
    """One panel for each of the waypoints nearest a storm."""
    paths = list(winds.forecasts.groupby("waypoint_id", sort=False))[:MAX_PANELS]
    columns = 1 if len(paths) == 1 else 2 if len(paths) <= 4 else 3
    rows = math.ceil(len(paths) / columns)
    figure = Figure(figsize=(max(8, 4.4 * columns), 2.9 * rows + 1.3), layout="constrained")
    panels: list[Axes] = []
    for number, (waypoint_id, path) in enumerate(paths, start=1):
        panels.append(figure.add_subplot(rows, columns, number, sharey=panels[0] if panels else None))
        _draw_panel(panels[-1], path, winds.observed[winds.observed["waypoint_id"] == waypoint_id])
        chances = ", ".join(
            f"{kt} kt {each}"
            for kt, each in zip(THRESHOLDS_KT, chances_at(winds.risks, waypoint_id, RISK_H), strict=True)
        )
        title = f"{waypoint_id} ({_storm_label(path)})\nWithin {RISK_H} h: {chances}"
        panels[-1].set_title(title, loc="left", fontsize=9.5, parse_math=False)
    panels[0].set_ylim(bottom=0)
    caution = f"\n{ERA5_WARNING}" if winds.source == "era5" else ""
    figure.suptitle(winds.title + caution, fontsize=10)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False, fontsize=9
    )
    file = home.folder("plots") / f"{winds.issued_at:%Y%m%dT%H}-{winds.model_id}.png"
    figure.savefig(file, dpi=110)
    return file


def _draw_panel(panel: Axes, path: pd.DataFrame, observed: pd.DataFrame) -> None:
    # Every hour gets a place, so that a gap in the record shows as a gap in the line.
    wind_kt = observed.set_index("lead_h")["wind_kt"].reindex(range(-24, 25))
    panel.plot(
        wind_kt.loc[:0],
        ".-",
        color="#222222",
        markersize=3,
        linewidth=1.2,
        label=f"{' and '.join(sorted(observed['source'][observed['lead_h'] <= 0].unique()))} wind",
    )
    panel.plot(path["lead_h"], path["median_kt"], color=BLUE, linewidth=2, label="median")
    panel.fill_between(
        path["lead_h"],
        path["lower95_kt"],
        path["upper95_kt"],
        color=BLUE,
        alpha=0.18,
        linewidth=0,
        label="95% interval",
    )
    panel.plot(wind_kt.loc[1:], ".", color="#222222", markersize=4, label="what followed")
    panel.axhline(GALE_KT, color="#c2410c", linewidth=0.8, linestyle="--", label="gale, 34 kt")
    panel.axvline(0, color="#999999", linewidth=0.8)
    panel.set(xlim=(-24, 24), xticks=range(-24, 25, 6), xlabel="hours from issue", ylabel="knots")
    panel.spines[["top", "right"]].set_visible(False)
