"""The mariner's 1-2-3 rule, as a judge for the product's own search, so that both have the same plans to choose from.

The danger area is the official forecast's widest gale radius, plus 100 nmi for each day, to 72 h. Its "scenarios" are
that area with all of the margin, nine tenths of it, and so on, so that a ship which cannot keep it keeps the most.
"""

import numpy as np

from schemas.geo import distance_km
from schemas.period import HOUR
from schemas.units import KM_PER_NMI
from tasks.voyage.advice.judge import AFTER_ARRIVAL_H
from tasks.voyage.advice.plan import Score

RULE_H = 72
MARGIN_KM_PER_H = 100 * KM_PER_NMI / 24
MARGIN_SHARES = np.linspace(1, 0, 11)


def danger_areas(known):
    """For each storm, hour by hour from the issue time: its latitude, longitude, gale radius and margin."""
    areas = []
    for storm in known.storms:
        if not storm.merged.forecast:
            continue
        fixes = storm.merged.forecast.fixes
        leads_h = np.array([(fix.time - known.at) / HOUR for fix in fixes])
        hours = np.arange(RULE_H + 1.0)
        latitude = np.interp(hours, leads_h, [fix.latitude for fix in fixes])
        longitude = np.interp(hours, leads_h, np.unwrap([fix.longitude for fix in fixes], period=360))
        radius_km = np.interp(hours, leads_h, [_widest_gale_km(fix) for fix in fixes], right=0)
        since_advisory_h = hours - leads_h[0]
        radius_km[since_advisory_h > RULE_H] = 0
        areas.append(np.array([latitude, longitude, radius_km, MARGIN_KM_PER_H * since_advisory_h]))
    return areas


def _widest_gale_km(fix):
    return np.nan_to_num(fix.radii.radii_km[0]).max() if fix.radii else 0.0


class RuleJudge:
    wind_kt = 34
    accepted_chance = 0.0
    choosing_count = len(MARGIN_SHARES)
    last_lead_h = RULE_H
    allowed_doubt_share = 0.0

    def __init__(self, areas, at, planned):
        self.areas = areas
        self.at = at
        self.planned = planned
        self.departure_h = (planned.departs_at - at) / HOUR
        self.planned_duration_h = planned.duration_h

    def danger(self):
        leads_h, is_inside = self._sailed(self.planned, after_arrival_h=0)
        if not is_inside.any():
            return 0.0, 0.0
        middle_lead_h = np.quantile(leads_h, 0.5, weights=is_inside.sum(axis=1), method="inverted_cdf")
        return is_inside.any(axis=0).mean(), middle_lead_h - self.departure_h

    def meets(self, leads_h, latitudes, longitudes):
        is_inside = np.zeros((len(latitudes), self.choosing_count), bool)
        for area in self.areas:
            latitude, longitude, radius_km, margin_km = area[:, leads_h]
            beyond_gale_km = distance_km(latitude, longitude, latitudes, longitudes) - radius_km
            is_inside |= np.where(radius_km > 0, beyond_gale_km, np.inf)[:, None] <= np.outer(margin_km, MARGIN_SHARES)
        return is_inside

    def doubt_from_h(self, latitudes, longitudes):
        return np.full(len(latitudes), np.inf)

    def score(self, passage):
        _, is_inside = self._sailed(passage, AFTER_ARRIVAL_H)
        share = is_inside.any(axis=0).mean()
        return Score(share, {}, passes=share <= self.accepted_chance)

    def _sailed(self, passage, after_arrival_h):
        arrival_h = (passage.arrives_at - self.at) / HOUR
        leads_h = np.arange(int(self.departure_h), min(int(arrival_h + after_arrival_h), RULE_H) + 1)
        places = passage.places(leads_h - (passage.departs_at - self.at) / HOUR)
        return leads_h, self.meets(leads_h, *places)
