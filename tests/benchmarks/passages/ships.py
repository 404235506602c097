"""A ship that takes advice every 12 h, and sails the best plan until it next does."""

from dataclasses import replace

import numpy as np
import pandas as pd

from schemas.geo import distance_km
from schemas.period import HOUR
from schemas.units import KM_PER_NMI
from tasks.voyage.advice.words import admitting_percent
from tasks.voyage.assess import SHIP_STEP_H
from tasks.voyage.passage import timed_passage
from tests.benchmarks.passages.filing import ISSUE_STEP
from tests.benchmarks.passages.truth import hours_of

# A ship nearer to its route than this has not left it.
ON_ROUTE_KM = 1


class Ship:
    def __init__(self, filed):
        self.filed = filed
        self.speed_kt = filed.distance_nmi / filed.duration_h
        # What is left, at its own speed and with no wait, so that each advice is taken afresh.
        self.rest = filed
        self.is_under_way = False
        self.arrived_at = None
        self.sailed_nmi = 0.0
        # The hours, latitudes and longitudes of each stretch since the filed departure.
        self.log = []
        # The kind of each plan followed, and how often it had to accept more than it asked for.
        self.kinds = []
        self.no_plan_count = 0

    def follow(self, adviser, accepted_chance, at):
        """`adviser` takes the ship and a chance. If there is no plan, the master asks again as the advice tells him."""
        advice = adviser(self, accepted_chance)
        self.no_plan_count += advice.is_needed and not advice.best
        while advice.least_chance is not None and advice.least_chance < 1:
            advice = adviser(self, admitting_percent(advice.least_chance) / 100)
        if advice.best:
            self.kinds.append(advice.best.kind)
        self._sail(advice.best.passage if advice.best else self.rest, at + ISSUE_STEP)

    def _sail(self, passage, until):
        first_h, last_h = hours_of(self.rest.departs_at), hours_of(min(until, passage.arrives_at))
        hours = np.append(np.arange(first_h, last_h, SHIP_STEP_H), last_h)
        self.log.append([hours, *passage.places(hours - hours_of(passage.departs_at))])

        sailed_h = (until - passage.departs_at) / HOUR
        sailed_nmi = float(passage.sailed_nmi(sailed_h))
        self.sailed_nmi += sailed_nmi
        self.is_under_way |= sailed_nmi > 0
        if passage.arrives_at <= until:
            self.arrived_at = passage.arrives_at
            return
        place = passage.places(np.array([sailed_h]))
        on_own_route = self.rest.places(np.array([sailed_nmi / self.speed_kt]))
        # A detour that has not begun binds the ship to nothing.
        is_on_own_route = distance_km(*place, *on_own_route)[0] < ON_ROUTE_KM
        self.rest = self._rest_of(self.rest if is_on_own_route else passage, sailed_nmi, place, until)

    def _rest_of(self, passage, sailed_nmi, place, departs_at):
        ahead_nmi = passage.legs_km.cumsum() / KM_PER_NMI - sailed_nmi
        is_ahead = ahead_nmi > 0
        ahead = passage.route.points[["latitude", "longitude"]].to_numpy()[1:][is_ahead]
        latitudes, longitudes = np.vstack([np.column_stack(place), ahead]).T
        points = pd.DataFrame({"latitude": latitudes, "longitude": longitudes, "name": "", "is_great_circle": False})
        hours = np.append(0, ahead_nmi[is_ahead] / self.speed_kt)
        return timed_passage(replace(passage.route, points=points), departs_at, hours, hours)
