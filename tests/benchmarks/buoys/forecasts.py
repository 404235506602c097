"""The scenarios' strongest winds at the buoys, from what was known at each time, beside those measured."""

from unittest.mock import patch

import numpy as np
import pandas as pd

from model.risk import scenarios
from model.risk.exposure import HOURS
from schemas.geo import distance_km
from schemas.period import Period
from schemas.units import KNOTS_PER_MS
from tasks.risk.history import StormHistory, Viewpoint

LEADS_H = np.array([12, 24, 48, 72, 120])
SCENARIOS = 100
NEAR_KM = 1500
FLOOR_MS = 15
# A calm counts only if the buoy reported this share of the hours.
MIN_WATCHED_SHARE = 0.75


def read_cases(home, connection, buoys, winds_kt, began_at, year, agency):
    """A row for each time, buoy and lead, from that agency's reports alone.

    Of the strongest winds so far, `measured_kt` is over all hours, `storms_kt` over those when a storm that had formed
    was near, and `peaks_kt` holds each scenario's.
    """
    period = Period.of_years(str(year))
    history = StormHistory(home, connection, period, uses_tcdm=False)
    history.reports = [report for report in history.reports if report.agency == agency]
    rows = []
    for at in _times_with_a_storm_near(history.reports, buoys, year):
        hours = at + pd.to_timedelta(HOURS, "h")
        ahead_kt = winds_kt.reindex(hours).to_numpy().T
        measured_kt = _peaks_kt(ahead_kt)
        if np.isnan(measured_kt).all():
            continue
        storms_kt = _peaks_kt(ahead_kt * (began_at.reindex(hours) <= at).to_numpy().T)
        storms = history.known(Viewpoint.cycle(at), fitted_before=period.start).storms
        peaks_kt = _scenario_peaks_kt(storms, buoys)
        for buoy, lead in zip(*np.nonzero(~np.isnan(measured_kt)), strict=True):
            winds = [each[buoy, lead] for each in (measured_kt, storms_kt, peaks_kt)]
            rows.append((at, buoys["waypoint_id"][buoy], LEADS_H[lead], *winds))
    return pd.DataFrame(rows, columns=["at", "waypoint_id", "lead_h", "measured_kt", "storms_kt", "peaks_kt"])


def _times_with_a_storm_near(reports, buoys, year):
    places = buoys["latitude"].to_numpy(), buoys["longitude"].to_numpy()
    fixes = [report.fixes[0] for report in reports if report.issued_at.year == year]
    twice_daily = [fix for fix in fixes if fix.time.hour % 12 == 0 and fix.time.minute == 0]
    return sorted(
        {fix.time for fix in twice_daily if distance_km(fix.latitude, fix.longitude, *places).min() < NEAR_KM}
    )


def _peaks_kt(ahead_kt):
    """Buoy by lead, from buoy by hour. It is missing where too few hours were reported."""
    is_watched = (~np.isnan(ahead_kt)).cumsum(axis=1)[:, LEADS_H] >= MIN_WATCHED_SHARE * (LEADS_H + 1)
    return np.where(is_watched, np.fmax.accumulate(ahead_kt, axis=1)[:, LEADS_H], np.nan)


def _scenario_peaks_kt(storms, buoys):
    """Buoy by lead by scenario."""
    peaks_ms = np.zeros((len(buoys), len(LEADS_H), SCENARIOS), np.float32)
    places = buoys["latitude"].to_numpy(), buoys["longitude"].to_numpy()
    for storm in storms:
        with patch.object(scenarios, "SCENARIOS", SCENARIOS):
            drawn = storm.scenarios
        for buoy in np.flatnonzero(drawn.may_reach(*places)):
            winds_ms = drawn.along(HOURS, *(np.full(len(HOURS), axis[buoy]) for axis in places), FLOOR_MS)
            peaks_ms[buoy] = np.maximum(peaks_ms[buoy], np.maximum.accumulate(winds_ms, axis=1)[:, LEADS_H].T)
    return peaks_ms * KNOTS_PER_MS
