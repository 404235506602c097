"""The nearest storm as numbers: where it has been, for the inputs, and where it went, for the physics loss."""

import numpy as np
import pandas as pd

from model.core.wind_profile import radius_of_maximum_wind_km
from model.madiff.config import LEADS
from schemas.geo import bearing_rad, distance_km
from tasks.modelling.spec import hours
from warehouse.query import Connection

# Distances over which a storm's core, and its outer circulation, stop mattering.
REACHES_KM = (300.0, 1000.0)
FIXES = "SELECT storm_id, time, latitude, longitude, wind_ms FROM fixes WHERE storm_id IN ? ORDER BY time"
# One forecast for each storm and time: CMA's if there is one, as first issued.
OFFICIAL = """
    SELECT storm_id, issued_at, valid_at AS time, latitude, longitude, wind_ms FROM advisories
    WHERE is_forecast AND storm_id IN ?
    QUALIFY rank() OVER (PARTITION BY storm_id, issued_at ORDER BY agency, track_id, received_at, revision) = 1
    ORDER BY time
"""


def storm_numbers(rows: pd.DataFrame) -> np.ndarray:
    """One record for each row of waypoint, fix, and the fix 6 h before it (NaN for a storm's first)."""
    here, centre = (rows["latitude"], rows["longitude"]), (rows["storm_latitude"], rows["storm_longitude"])
    before = rows["previous_latitude"], rows["previous_longitude"]
    range_km, bearing = distance_km(*here, *centre), bearing_rad(*here, *centre)
    moved_km, heading = distance_km(*before, *centre), bearing_rad(*before, *centre)
    closed_km = distance_km(*here, *before) - range_km
    columns = [np.log(range_km + 50), rows["wind_ms"], rows["pressure_hpa"], *here]
    for reach_km in REACHES_KM:
        # The same motion means everything at 100 km and nothing at 3,000.
        nearness = np.exp(-range_km / reach_km)
        features = 1, np.sin(bearing), np.cos(bearing), rows["wind_ms"], closed_km
        columns += [
            nearness * feature for feature in (*features, moved_km * np.sin(heading), moved_km * np.cos(heading))
        ]
    return np.column_stack(columns).astype(np.float32)


def storm_ahead(connection: Connection, cases: pd.DataFrame) -> dict[str, np.ndarray]:
    """Eq. 7's inputs at each lead, for the training loss alone.

    They come from the official forecast issued then, as in the paper, and else from the best track.
    """
    storms, ahead = [list(cases["storm_id"].unique())], np.full((len(cases), LEADS, 3), np.nan, np.float32)
    fixes, official = (connection.execute(query, storms).df() for query in (FIXES, OFFICIAL))
    for tracks, names, keys in (
        (fixes, "storm_id", "storm_id"),
        (official, ["storm_id", "issued_at"], ["storm_id", "time"]),
    ):
        places = cases.groupby(keys).indices
        for key, track in tracks.groupby(names):
            if key in places:
                ahead[places[key]] = _along(track, cases.iloc[places[key]])
    return dict(zip(("distance_km", "maximum_ms", "radius_km"), np.moveaxis(ahead, -1, 0), strict=True))


def _along(track: pd.DataFrame, cases: pd.DataFrame) -> np.ndarray:
    wanted_h = hours(cases["time"])[:, None] + np.arange(1, LEADS + 1)
    latitude, longitude, wind_ms = (
        np.interp(wanted_h, hours(track["time"]), values, right=np.nan)
        for values in (track["latitude"], np.unwrap(track["longitude"], period=360), track["wind_ms"])
    )
    range_km = distance_km(cases[["latitude"]].to_numpy(), cases[["longitude"]].to_numpy(), latitude, longitude)
    return np.stack([range_km, wind_ms, radius_of_maximum_wind_km(wind_ms, latitude)], axis=-1)
