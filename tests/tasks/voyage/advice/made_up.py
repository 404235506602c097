"""Made-up storms on straight tracks, and passages past them, with no warehouse."""

from datetime import datetime

import numpy as np
import pandas as pd

from schemas.period import HOUR
from schemas.units import KM_PER_NMI, KNOTS_PER_MS
from tasks.risk.known import KnownStorms
from tasks.risk.merge import merge_storms
from tasks.risk.reports import AgencyReport, Fix, WindRadii
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import Weather
from tasks.voyage.passage import plan_passage
from tasks.voyage.routes.route import Route
from tasks.voyage.routes.schedule import read_schedule

AT = datetime(2021, 9, 1)
LEADS_H = (0, 12, 24, 36, 48, 72, 96, 120)


def storm(place, per_day, wind_kt=90, gale_nmi=110, state=State.ACTIVE, number=9):
    """It moves so many degrees north and east each day."""
    radii = WindRadii(np.array([34 / KNOTS_PER_MS]), np.full((1, 4), gale_nmi * KM_PER_NMI), np.nan)

    def fix(lead_h):
        north, east = (start + step * lead_h / 24 for start, step in zip(place, per_day, strict=True))
        return Fix(AT + lead_h * HOUR, north, (east + 180) % 360 - 180, wind_kt / KNOTS_PER_MS, radii=radii)

    track_id = f"AL{number:02d}2021"
    report = AgencyReport(track_id, track_id, "atcf", "NHC", "Test", tuple(map(fix, LEADS_H)), AT, is_warning=True)
    (merged,) = merge_storms([report])
    return KnownStorm(merged, "NA", state, AT)


def weather_of(*storms, gaps=None):
    return Weather(KnownStorms(AT, list(storms), [], vouchers={}, gaps=gaps or {}))


def passage(*places, speed_kt=12, leaves_h=0, stays=(), is_great_circle=False, names=None):
    """`stays` has one for each of the first points, written as 06:00."""
    points = pd.DataFrame(places, columns=["latitude", "longitude"], dtype=float)
    names = names or [f"P{number}" for number in range(len(places))]
    points = points.assign(name=names, is_great_circle=is_great_circle)
    schedule = read_schedule(pd.DataFrame({"stay": [*stays, *[""] * (len(places) - len(stays))]}))
    return plan_passage(Route("Test", points, schedule), AT + leaves_h * HOUR, speed_kt)


def chance(weather, sailed, from_h, until_h, wind_kt=34, scenarios=slice(None)):
    """The share of the scenarios in which the ship meets the wind between those leads, by the plainest means."""
    leads_h = np.arange(from_h, min(until_h, 120), 1 / 3)
    places = sailed.places(leads_h - (sailed.departs_at - AT) / HOUR)
    return (weather.winds_along_kt(leads_h, *places, wind_kt)[scenarios] >= wind_kt).any(axis=1).mean()


def arrival_h(sailed):
    return (sailed.arrives_at - AT) / HOUR
