"""Each storm's intensity forecast, as a row of a table and as a fan chart."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from model.evaluation import scores
from schemas.units import KNOTS_PER_MS
from tasks.console import Section, progress_bar
from tasks.modelling.forecast import Issued
from tasks.modelling.tcdm.samples import read_tracks
from tasks.reports.bulletin import BLUE, Bulletin, ranges_kt, title_of
from warehouse.home import Home
from warehouse.query import connect

TABLE_LEADS_H = (24, 48, 72)
MAX_TABLE_ROWS = 12
# Each band's width in percent, and its opacity.
BANDS = {95: 0.13, 80: 0.16, 50: 0.22}
# Past this chance of having ended, a storm's wind "if it lasts" rests on too few cases to show.
SURELY_GONE = 0.95
FORECASTS = """
    SELECT f.*, coalesce(name, 'Unnamed') AS name
    FROM intensity_forecasts f SEMI JOIN shown USING (storm_id, issued_at) LEFT JOIN storms USING (storm_id)
    WHERE model_id = ? AND is_hindcast = ? ORDER BY issued_at, storm_id, lead_h
"""


def intensity_bulletin(home: Home, issued: Issued) -> Bulletin:
    """Of a storm's several issue times, the middle one is shown."""
    model = issued.model
    shown = issued.cases.groupby("storm_id")["time"].quantile(0.5, interpolation="lower").reset_index(name="issued_at")
    with connect(home) as connection:
        connection.register("shown", shown)
        forecasts = connection.execute(FORECASTS, [model.id, not issued.is_live]).df()
        tracks = read_tracks(connection, model.source, shown["storm_id"]).groupby("storm_id")
    title, minutes = title_of("intensity", forecasts, home.is_simulated), forecasts["wind_averaging_min"].iloc[0]
    rows, plots = [], []
    with progress_bar("Drawing fan charts", len(shown)) as advance:
        for storm_id, path in forecasts.groupby("storm_id", sort=False):
            track, first = tracks.get_group(storm_id), path.iloc[0]
            wind_kt = (
                track["wind_ms"].set_axis((track["time"] - first["issued_at"]) / pd.Timedelta(hours=1)) * KNOTS_PER_MS
            )
            chances = (
                first["rapid_intensification_probability"],
                path["dissipation_probability"][path["lead_h"] == TABLE_LEADS_H[-1]].item(),
            )
            when = f"{first['name']} ({storm_id})", f"{first['issued_at']:%Y-%m-%d %H:%M}"
            rows.append(
                (*when, f"{wind_kt[0]:.0f}", *_winds_while_it_lasts(path), *(f"{each:.0%}" for each in chances))
            )
            plots.append(
                _fan_chart(home, f"{when[0]}: {title.lower()} from {when[1]} UTC", path, wind_kt, model.source)
            )
            advance(1)
    headers = [
        "storm",
        "issued, UTC",
        "now",
        *(f"+{lead} h" for lead in TABLE_LEADS_H),
        "+30 kt in 24 h",
        f"gone by {TABLE_LEADS_H[-1]} h",
    ]
    latest = f", the latest {MAX_TABLE_ROWS} storms" * (len(rows) > MAX_TABLE_ROWS)
    table = Section(
        f"{title}{latest}: {model.source}'s {minutes}-minute knots, median (95% interval)",
        headers,
        rows[-MAX_TABLE_ROWS:],
    )
    others = sorted(set(forecasts["track_agency"]) - {model.source})
    converted = [
        f"Where {model.source} has no track, {' or '.join(others)}'s winds were converted to its scale."
    ] * bool(others)
    return Bulletin(table, ["Each wind is the storm's if it still exists then.", *converted], plots)


def _winds_while_it_lasts(path: pd.DataFrame) -> list[str]:
    chances_gone = path["dissipation_probability"][path["lead_h"].isin(TABLE_LEADS_H)]
    winds = zip(ranges_kt(path, TABLE_LEADS_H), chances_gone, strict=True)
    return ["gone" if chance >= SURELY_GONE else wind for wind, chance in winds]


def _fan_chart(home: Home, title: str, path: pd.DataFrame, wind_kt: pd.Series, agency: str) -> Path:
    first = path.iloc[0]
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    winds, gone = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    _draw_fan(winds, path, wind_kt)
    converted = f", converted from {first['track_agency']}'s" * (first["track_agency"] != agency)
    winds.set_ylabel(f"knots ({agency}, {first['wind_averaging_min']}-minute)")
    chance = first["rapid_intensification_probability"]
    subtitle = f"Chance of gaining 30 kt in 24 h: {chance:.0%}. Winds if it lasts{converted}."
    winds.set_title(f"{title}\n{subtitle}", loc="left", fontsize=10, parse_math=False)
    gone.fill_between([0, *path["lead_h"]], [0, *100 * path["dissipation_probability"]], color="#9aa5b1", linewidth=0)
    gone.set(ylim=(0, 100), ylabel="% gone", xlim=(-48, 120), xticks=range(-48, 121, 24), xlabel="hours from issue")
    for axes in (winds, gone):
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=6, frameon=False, fontsize=9)
    name = re.sub(r"[^\w-]", "_", first["storm_id"])
    file = home.folder("plots") / f"{first['issued_at']:%Y%m%dT%H}-{first['model_id']}-{name}.png"
    figure.savefig(file, dpi=110)
    return file


def _draw_fan(axes: Axes, path: pd.DataFrame, wind_kt: pd.Series) -> None:
    path = path[: max(1, (path["dissipation_probability"] < SURELY_GONE).sum())]
    leads_h, members_kt = [0, *path["lead_h"]], np.stack(list(path["members_kt"]))
    axes.plot(wind_kt.loc[-48:0], ".-", color="#222222", linewidth=1.2, label="track")
    axes.plot(leads_h, [wind_kt[0], *path["median_kt"]], color=BLUE, linewidth=2, label="median")
    for percent, opacity in reversed(BANDS.items()):
        lower, upper = ([wind_kt[0], *end] for end in scores.interval(members_kt, percent))
        axes.fill_between(leads_h, lower, upper, color=BLUE, alpha=opacity, linewidth=0, label=f"{percent}%")
    axes.plot(wind_kt.loc[1:120], ".", color="#222222", label="what followed")
    axes.axvline(0, color="#999999", linewidth=0.8)
    axes.set_ylim(bottom=0)
