"""A ship that takes advice every 12 h, and sails the best plan until it next does."""

from dataclasses import replace

import numpy as np
import pandas as pd

from schemas.geo import distance_km
from schemas.period import HOUR
from schemas.units import KM_PER_NMI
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
        # The kind of each plan followed, and how often none was offered.
        self.kinds = []
        self.no_plan_count = 0

    def follow(self, advice, at):
        """Where no plan is offered, the master takes the least dangerous, if the advice names one."""
        plan = advice.best or advice.least_dangerous
        self.no_plan_count += advice.is_needed and not advice.best
        if plan:
            self.kinds.append(plan.kind)
        self._sail(plan.passage if plan else self.rest, at + ISSUE_STEP)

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
        here = {"latitude": place[0][0], "longitude": place[1][0], "name": "", "is_great_circle": False}
        columns = {name: [value, *passage.route.points[name].to_numpy()[1:][is_ahead]] for name, value in here.items()}
        hours = np.append(0, ahead_nmi[is_ahead] / self.speed_kt)
        return timed_passage(replace(passage.route, points=pd.DataFrame(columns)), departs_at, hours, hours)
