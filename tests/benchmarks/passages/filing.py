"""Seeded passages on the lanes, timed to come near a storm."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from schemas.geo import distance_km
from schemas.units import KM_PER_NMI
from tasks.voyage.passage import plan_passage
from tasks.voyage.routes.route import Route
from tasks.voyage.routes.schedule import read_schedule
from tests.benchmarks.passages.lanes import LANES
from tests.benchmarks.passages.truth import hours_of

SPEEDS_KT = np.arange(11, 19)
# A ship passes within this distance of where a storm is, within this time of when it is there.
NEAR_KM = 300 * KM_PER_NMI
NEAR_H = 36
# Advice is taken an hour after the advisories of 03 and 15 UTC.
FIRST_ISSUE = datetime(2000, 1, 1, 4)
ISSUE_STEP = timedelta(hours=12)
# The archive must be whole for this long after the filed arrival too, since a ship may be delayed.
DELAY_ALLOWED_FOR_H = 72


def issue_before(time):
    return FIRST_ISSUE + (time - FIRST_ISSUE) // ISSUE_STEP * ISSUE_STEP


def route_through(name, places):
    points = pd.DataFrame(places, columns=["latitude", "longitude"]).assign(name="", is_great_circle=False)
    return Route(name, points, read_schedule(pd.DataFrame(index=points.index)))


def filed_passages(truth, count, seed):
    """Each is drawn from the pairs of a lane and a storm's fix near it, and kept if the archive is whole round it."""
    random = np.random.default_rng(seed)
    pairs = _near_pairs(truth.gale_fixes)
    passages = []
    while len(passages) < count:
        name, share_of_lane, time = pairs[random.integers(len(pairs))]
        is_reversed = random.random() < 0.5
        places = LANES[name][::-1] if is_reversed else LANES[name]
        passage = plan_passage(route_through(name, places), time, float(random.choice(SPEEDS_KT)))
        sailed_h = passage.duration_h * (1 - share_of_lane if is_reversed else share_of_lane)
        passage = passage.shifted(round(random.uniform(-NEAR_H, NEAR_H) - sailed_h))
        first_h = hours_of(issue_before(passage.departs_at))
        last_h = hours_of(passage.arrives_at) + DELAY_ALLOWED_FOR_H
        if not truth.has_hole_near(first_h, last_h, *passage.places(np.linspace(0, passage.duration_h, 50))):
            passages.append(passage)
    return passages


def _near_pairs(fixes):
    """The lane, the share of the way along it that is nearest, and the time, for each 6-hourly fix near a lane."""
    fixes = fixes[fixes["hours"] % 6 == 0]
    centres = fixes["latitude"].to_numpy()[:, None], fixes["longitude"].to_numpy()[:, None]
    shares = np.linspace(0, 1, 200)
    pairs = []
    for name, places in LANES.items():
        lane = plan_passage(route_through(name, places), FIRST_ISSUE, 10)
        assert not lane.route.notes, lane.route.notes
        ranges_km = distance_km(*centres, *lane.places(shares * lane.duration_h))
        for fix in np.flatnonzero(ranges_km.min(axis=1) < NEAR_KM):
            pairs.append((name, shares[ranges_km[fix].argmin()], fixes["time"].iloc[fix].to_pydatetime()))
    return pairs
