"""The replay's own yardsticks, on cases worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from schemas.period import HOUR
from tasks.voyage.advice.search import search
from tests.benchmarks.passages.filing import ISSUE_STEP
from tests.benchmarks.passages.rule import RuleJudge, danger_areas
from tests.benchmarks.passages.ships import Ship
from tests.benchmarks.passages.truth import RADII, Truth, hours_of
from tests.tasks.voyage.advice.made_up import AT, passage, storm, weather_of


def test_the_rule_adds_a_hundred_miles_a_day_to_the_gales_radius():
    areas = danger_areas(weather_of(storm((25, -45), (0, -4), gale_nmi=100)).known)
    judge = RuleJudge(areas, AT, passage((18, -52), (33, -52)))
    # After two days the centre is at 53W, and the area reaches 300 nmi, or 5 degrees of latitude.
    is_inside = judge.meets(48, np.array([26.6, 29.9, 30.1]), np.full(3, -53.0))
    assert is_inside[:, 0].tolist() == [True, True, False] and is_inside[:, -1].tolist() == [True, False, False]


def test_a_ship_meets_a_gale_by_the_radius_of_its_own_quadrant():
    radii_km = dict(zip(RADII, (200, 0, 0, 100), strict=True))
    fixes = pd.DataFrame({"time": [AT, AT + 6 * HOUR], "latitude": 0.0, "longitude": 0.0, **radii_km})
    fixes = fixes.assign(track_id="A", status="tropical", from_advisory_h=0.0)
    connection = SimpleNamespace(execute=lambda *_: SimpleNamespace(df=lambda: fixes))
    truth = Truth(connection, SimpleNamespace(start=AT, end=AT))
    hours = hours_of(AT) + np.arange(4.0)
    # 157 km north-west, 157 km south-east, 189 km north-east, then 157 km north-east.
    first_h = truth.first_gales_h(hours, np.array([1, -1, 1.2, 1]), np.array([-1, 1, 1.2, 1]))
    assert first_h == {"analysed radii": hours[2], "quadrant means": hours[3]}


def test_a_ship_that_follows_plans_sails_one_unbroken_track_at_its_own_speed():
    filed = passage((18, -52), (33, -52), leaves_h=5)
    ship, at = Ship(filed), AT
    while not ship.arrived_at:
        days = (at - AT) / HOUR / 24
        areas = danger_areas(weather_of(storm((25, -45 - 4 * days), (0, -4))).known)
        ship.follow(search(RuleJudge(areas, at, ship.rest), ship.rest, None, ship.is_under_way), at)
        at += ISSUE_STEP
    hours, latitudes, longitudes = np.hstack(ship.log)
    steps_nmi = 60 * np.hypot(np.diff(latitudes), np.diff(longitudes) * np.cos(np.radians(latitudes[1:])))
    assert ship.kinds and ship.arrived_at > filed.arrives_at
    assert (hours[0], latitudes[0], latitudes[-1]) == (hours_of(filed.departs_at), 18, pytest.approx(33))
    assert (steps_nmi <= 12.05 * np.diff(hours) + 0.01).all()
    assert steps_nmi.sum() == pytest.approx(ship.sailed_nmi, rel=0.01)
