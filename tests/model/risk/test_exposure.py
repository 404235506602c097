"""The short cuts of the kernel must give what computing every pair gives."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from model.risk.exposure import HOURS, MAX_REACH_KM, NEVER, Scenarios
from model.risk.plane import offsets_km
from model.risk.vortex import Vortex

ROWS = 12


def wandering(random, latitude, longitude):
    """Storms of every strength, size and speed, which come and go."""
    shape = ROWS, len(HOURS)

    def each_row(low, high):
        return random.uniform(low, high, (ROWS, 1)) + np.zeros(shape)

    latitudes = latitude + each_row(-2, 2) + each_row(-0.15, 0.15) * HOURS
    longitudes = longitude + each_row(-2, 2) + each_row(-0.6, 0.6) * HOURS
    winds_ms = (each_row(10, 80) * np.sin(HOURS / 30 + each_row(0, 3))).clip(min=0)
    others = [each_row(-12, 12), each_row(-12, 12), each_row(-1, 0.7), each_row(-1, 1), each_row(-0.3, 0.4)]
    arrays = [latitudes, winds_ms, *others, each_row(-0.5, 0.5), each_row(-0.5, 0.5)]
    return Scenarios(longitudes.astype(np.float32), Vortex(*[array.astype(np.float32) for array in arrays]))


def every_wind_ms(scenarios, latitudes, longitudes):
    north_km, east_km = offsets_km(scenarios.latitude, scenarios.longitude, latitudes, longitudes)
    return scenarios.vortex.wind_ms(north_km, east_km) * (np.hypot(north_km, east_km) < MAX_REACH_KM)


ANYWHERE = st.integers(0, 2**32), st.floats(-45, 45), st.sampled_from([-179.0, -60.0, 0.0, 135.0, 179.5, 200.0])


@settings(max_examples=15)
@given(*ANYWHERE, st.sampled_from([17.5, 25.7, 33.0]))
def test_first_hours_are_those_of_every_hour_and_place(seed, latitude, longitude, wind_ms):
    random = np.random.default_rng(seed)
    scenarios = wandering(random, latitude, longitude)
    latitudes = latitude + random.uniform(-8, 8, 60)
    longitudes = (longitude + random.uniform(-12, 12, 60) + 180) % 360 - 180
    winds_ms = np.stack([every_wind_ms(scenarios, *place) for place in zip(latitudes, longitudes, strict=True)], -1)
    expected = np.where(winds_ms >= wind_ms, HOURS[:, None], NEVER).min(axis=1)
    assume((expected < NEVER).any())
    np.testing.assert_array_equal(scenarios.first_hours(latitudes, longitudes, wind_ms), expected)


@settings(max_examples=15)
@given(*ANYWHERE, st.sampled_from([5.0, 17.5]))
def test_a_fast_ship_at_odd_minutes_misses_no_wind_over_the_floor(seed, latitude, longitude, floor_ms):
    random = np.random.default_rng(seed)
    scenarios = wandering(random, latitude, longitude)
    leads_h = np.append(np.sort(random.uniform(0, 120, 400)), 120)
    latitudes = latitude + 5 * np.sin(leads_h / 5)
    longitudes = (longitude + 6 * np.cos(leads_h / 7) + 180) % 360 - 180
    expected_ms = every_wind_ms(scenarios.at(leads_h), latitudes, longitudes)
    is_over = expected_ms >= floor_ms
    winds_ms = scenarios.along(leads_h, latitudes, longitudes, floor_ms)
    assume(is_over.any())
    assert (winds_ms[~is_over] < floor_ms + 0.01).all()
    np.testing.assert_allclose(winds_ms[is_over], expected_ms[is_over], atol=0.1)


def test_a_scenario_has_the_worst_of_its_own_rows_and_a_part_keeps_them():
    rows = wandering(np.random.default_rng(0), 15, 130)
    owned = Scenarios(rows.longitude, rows.vortex, owners=np.array([4, 4, 4, 1, 1, 1, 1, 1, 1, 3, 3, 3]), owner_count=6)
    places = np.array([15.0, 17.0]), np.array([130.0, 127.0])
    by_row = rows.first_hours(*places, 17.5)
    by_scenario = owned.first_hours(*places, 17.5)
    assert (by_scenario[[0, 2, 5]] == NEVER).all() and (by_scenario[1] < NEVER).any()
    np.testing.assert_array_equal(by_scenario[1], by_row[3:9].min(axis=0))
    np.testing.assert_array_equal(owned.part(slice(1, None, 2)).first_hours(*places, 17.5), by_scenario[1::2])
    path = np.array([10.0, 30.5]), *places
    assert owned.along(*path, 5)[4] == pytest.approx(rows.along(*path, 5)[:3].max(axis=0))


def test_no_rows_no_places_and_no_steps_give_empty_answers():
    rows = wandering(np.random.default_rng(0), 15, 130)
    none = Scenarios(rows.longitude, rows.vortex, np.zeros(ROWS, int), owner_count=3).part(slice(1, 3))
    one = np.array([15.0])
    nothing = np.empty(0)
    assert none.first_hours(one, one, 17.5).tolist() == [[NEVER], [NEVER]] and not none.may_reach(one, one).any()
    assert none.along(one, one, one, 5).tolist() == [[0], [0]]
    assert rows.first_hours(nothing, nothing, 17.5).shape == rows.along(nothing, nothing, nothing, 5).shape == (ROWS, 0)
