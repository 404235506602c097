"""What the buoys measured, and what that would be as the 1-minute wind at 10 m."""

import pandas as pd

from schemas.winds import SHARE_BY_MINUTES

# The files give no heights. These are assumed, by the waypoint's kind: NDBC's are open, and Taiwan's coastal.
HEIGHTS_M = {"open": 5, "coastal": 3}
# The wind over the sea is taken to grow as this power of the height.
HEIGHT_POWER = 0.11
# NDBC's means are of 8 minutes, and Taiwan's are taken to be of 10.
AVERAGING_SHARE = SHARE_BY_MINUTES[10]
WINDS = "SELECT waypoint_id, time, knots(wind_ms) AS wind_kt FROM surface WHERE source = 'station'"


def read_buoys(connection):
    """The waypoints, each with the share of the 1-minute wind at 10 m that its anemometer reads."""
    buoys = connection.sql("FROM waypoints ORDER BY waypoint_id").df()
    return buoys.assign(read_share=AVERAGING_SHARE * (buoys["kind"].map(HEIGHTS_M) / 10) ** HEIGHT_POWER)


def read_winds_kt(connection, buoys):
    """Hour by buoy."""
    winds = connection.sql(WINDS).df().pivot(index="time", columns="waypoint_id", values="wind_kt")
    return winds.reindex(index=pd.date_range(winds.index[0], winds.index[-1], freq="h"), columns=buoys["waypoint_id"])
