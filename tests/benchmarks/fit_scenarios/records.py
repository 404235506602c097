"""The US agencies' best tracks, and NHC's forecasts beside them, as tables to fit on."""

import numpy as np
from scipy.optimize import minimize_scalar

from model.risk.errors import correlation
from model.risk.plane import offsets_km
from schemas.tables.tracks import QUADRANTS
from schemas.views import IS_SYNOPTIC
from tasks.sources.geography import is_land

HALF_LIFE_YEARS = 4
GALE_RADII = [f"r34_{quadrant}_km" for quadrant in QUADRANTS]
BEST_TRACKS = f"""
    FROM tracks WHERE agency = 'USA' AND is_best_track AND wind_ms IS NOT NULL AND {IS_SYNOPTIC}
        AND year(time) BETWEEN ? AND ?
    QUALIFY row_number() OVER (PARTITION BY storm_id, time ORDER BY source, track_id) = 1 ORDER BY storm_id, time
"""
FORECASTS = """
    FROM advisories WHERE agency = 'NHC' AND is_forecast AND wind_ms IS NOT NULL AND year(issued_at) BETWEEN ? AND ?
    QUALIFY row_number() OVER (PARTITION BY storm_id, issued_at, lead_h ORDER BY published_at, revision) = 1
    ORDER BY storm_id, issued_at, lead_h
"""


def read_best_tracks(connection, years):
    """The 6-hourly fixes, in the order of storm and time."""
    fixes = connection.execute(BEST_TRACKS, list(years)).df()
    return _described(fixes)


def read_forecasts(connection, years):
    """Each lead of each forecast, in the order of storm, issue time and lead."""
    leads = connection.execute(FORECASTS, list(years)).df()
    return _described(leads)


def _described(points):
    """Adds whether each is over land, and its gale radius: the mean of the quadrants', missing if it is 0."""
    gale_km = points[GALE_RADII].mean(axis=1)
    return points.assign(
        is_over_land=is_land(points["latitude"], points["longitude"]),
        gale_km=gale_km.where(gale_km > 0),
    )


def verified(forecasts, best_tracks):
    """The forecasts' leads, with what was known at their start, their motion, and the best track as `true_...`.

    The truth is missing once the best track has ended. A forecast that starts outside it is left out.
    """
    truth_columns = ["latitude", "longitude", "wind_ms", "gale_km", "is_over_land", "basin"]
    truth = best_tracks.set_index(["storm_id", "time"])[truth_columns].add_prefix("true_")
    leads = forecasts[forecasts["lead_h"] % 12 == 0].join(truth, on=["storm_id", "valid_at"])
    leads["forecast"] = leads.groupby(["storm_id", "issued_at"]).ngroup()
    start = leads[leads["lead_h"] == 0].set_index("forecast")
    leads["basin"] = leads["forecast"].map(start["true_basin"])
    leads["start_ms"] = leads["forecast"].map(start["wind_ms"])
    leads["year"] = leads["issued_at"].dt.year
    leads["north_km_per_h"], leads["east_km_per_h"] = _motion_km_per_h(leads)
    return leads[leads["basin"].isin(["NA", "EP"])].reset_index(drop=True)


def _motion_km_per_h(leads):
    """The forecast's velocity from the lead before to the lead after, or to itself where there is none."""
    points = leads[["latitude", "longitude", "lead_h"]]
    before = points.groupby(leads["forecast"]).shift(1).fillna(points)
    after = points.groupby(leads["forecast"]).shift(-1).fillna(points)
    north_km, east_km = offsets_km(before["latitude"], before["longitude"], after["latitude"], after["longitude"])
    hours = np.maximum(after["lead_h"] - before["lead_h"], 1)
    return north_km / hours, east_km / hours


def recency(years):
    """Weights that halve with every few years back, since both forecasts and analyses have improved."""
    return np.asarray(0.5 ** ((years.max() - years) / HALF_LIFE_YEARS))


def fit_forgetting(leads, deviates):
    """The power with which `errors.correlation` comes nearest to that of those deviates, over all pairs of leads."""
    by_lead = leads.assign(deviate=deviates).pivot(index="forecast", columns="lead_h", values="deviate")
    by_lead = by_lead.drop(columns=0, errors="ignore").dropna(axis=1, how="all")
    earlier, later = np.triu_indices(by_lead.shape[1], k=1)
    seen = by_lead.corr().to_numpy()[earlier, later]
    leads_h = by_lead.columns.to_numpy(float)

    def squared_misses(forgetting):
        return np.nansum((correlation(leads_h[earlier], leads_h[later], forgetting) - seen) ** 2)

    return minimize_scalar(squared_misses, bounds=(0, 2)).x
