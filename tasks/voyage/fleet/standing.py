"""Where each ship of the fleet stands, by its latest assessment. One that is old says nothing of now."""

import pandas as pd

from schemas.period import CYCLE, HOUR
from schemas.units import utc_now
from tasks.console import Section
from tasks.reports.bulletin import chance_text
from warehouse.home import Home
from warehouse.query import connect

# The next live run is due within a cycle, and is given an hour to finish.
STALE_AFTER = CYCLE + HOUR
WORST_FIRST = ("avoid", "unknown", "caution", "clear")
LATEST = """
    SELECT ships.ship, ships.route_name, latest.* EXCLUDE (ship, route_name)
    FROM ships LEFT JOIN voyage_risk latest ON latest.ship = ships.ship AND latest.issued_at >= ships.added_at
    QUALIFY row_number() OVER (PARTITION BY ships.ship ORDER BY latest.issued_at DESC) = 1
"""


def read_standing(home: Home) -> pd.DataFrame:
    """Each ship's latest row of voyage_risk for its present passage, the worst first, with `is_stale`.

    A stale verdict is unknown, unless it was avoid: losing the runs must not calm it.
    """
    with connect(home) as connection:
        rows = connection.sql(LATEST).df()
    # One from the future shows that a clock is wrong.
    is_stale = ~rows["issued_at"].between(utc_now() - STALE_AFTER, utc_now() + HOUR)
    verdicts = rows["verdict"].astype(object).mask(is_stale & (rows["verdict"] != "avoid"), "unknown")
    rows = rows.assign(is_stale=is_stale, verdict=verdicts)
    # A ship that has arrived needs nothing, so it comes last.
    order = rows.assign(has_ended=rows["status"] == "ended", rank=verdicts.map(WORST_FIRST.index))
    order = order.sort_values(["has_ended", "rank", "p_limit", "ship"], ascending=[True, True, False, True])
    return rows.loc[order.index].reset_index(drop=True)


def standing_table(standing: pd.DataFrame, is_simulated: bool) -> Section:
    title = "The fleet, in simulated weather" if is_simulated else "The fleet"
    headers = ["ship", "verdict", "chance", "of", "4 m seas", "route", "assessed, UTC"]
    return Section(title, headers, [_cells(row) for row in standing.to_dict("records")])


def _cells(row: dict) -> tuple[str, ...]:
    if pd.isna(row["issued_at"]):
        return row["ship"], "unknown", "unknown", "", "unknown", row["route_name"], "never"
    assessed = f"{row['issued_at']:%Y-%m-%d %H:%M}" + (", out of date" if row["is_stale"] else "")
    if row["status"] == "ended":
        return row["ship"], "passage ended", "", "", "", row["route_name"], assessed
    wind_chance, seas_chance = (_present_chance(row, name) for name in ("p_limit", "p_seas4"))
    wind = f"{row['limit_kt']:g} kt"
    return row["ship"], row["verdict"], wind_chance, wind, seas_chance, row["route_name"], assessed


def _present_chance(row: dict, name: str) -> str:
    if row["is_stale"] and row["verdict"] != "avoid":
        return "unknown"
    return chance_text(row[name], row["status"])
