"""The field of wave height round made-up storms."""

import numpy as np
import pytest

from model.risk import shelter
from model.risk.exposure import HOURS, NEVER, Scenarios
from model.risk.plane import KM_PER_DEG
from model.risk.seas import ReportedSeas, draw_seas, shipped_fit
from model.risk.vortex import SHAPE, Vortex
from tasks.sources.geography import is_land

KT = 1852 / 3600
OPEN_SEA = (20.0, -50.0)
BEARINGS_RAD = np.radians(np.arange(0, 360, 15))
RANGES_KM = np.arange(5.0, 1200, 5)


def storm(place=OPEN_SEA, wind_kt=100, motion_ms=(0, -5), rows=1):
    """An average storm that stays in one place, whatever motion its winds are given."""
    values = [place[1], place[0], np.asarray(wind_kt) * KT, *motion_ms, *np.zeros(len(SHAPE))]
    longitude, *arrays = (np.full((rows, len(HOURS)), value, np.float32) for value in values)
    return Scenarios(longitude, Vortex(*arrays))


def with_gales_to(scenarios, radius_km):
    return Scenarios(scenarios.longitude, scenarios.vortex.sized(34 * KT, np.float32(radius_km)))


def heights_m(seas, hour=0):
    """Bearing by range, in the first row."""
    north_km, east_km = np.outer(np.cos(BEARINGS_RAD), RANGES_KM), np.outer(np.sin(BEARINGS_RAD), RANGES_KM)
    return seas.select((0, hour)).value_at(north_km, east_km)


def radii_km(seas, hour=0, height_m=4):
    return np.where(heights_m(seas, hour) >= height_m, RANGES_KM, 0).max(axis=1)


def height_at_m(scenarios, place):
    return scenarios.along(np.zeros(1), *np.transpose([place]), 1.0, draw_seas(scenarios, None)).item()


def radii_report(radii_km, hour=0.0, height_m=4.0):
    return ReportedSeas(hour, height_m, np.full(4, radii_km, float))


def test_a_hurricanes_seas_are_like_those_that_buoys_and_forecasters_report():
    seas = draw_seas(with_gales_to(storm(), 175), None)
    # Buoys measure 7 to 12 m near a major hurricane. With gales of this usual reach, NHC's 12-ft radii are 200 nmi.
    assert 7 < heights_m(seas).max() < 12
    assert 220 < radii_km(seas).mean() < 450
    assert heights_m(draw_seas(storm(wind_kt=25), None)).max() < 3.5


def test_the_seas_reach_furthest_right_of_the_track_and_the_south_is_a_mirror():
    north = radii_km(draw_seas(storm((20, -140), motion_ms=(2, -6)), None))
    south = radii_km(draw_seas(storm((-20, -140), motion_ms=(-2, -6)), None))
    assert north[0] > 1.2 * north[12]
    assert south == pytest.approx(np.roll(north[::-1], 13))


@pytest.mark.parametrize("longitude", [179.5, 180.5, -180.5, 540.5])
def test_the_date_line_is_open_water(longitude):
    elsewhere = height_at_m(storm((25, -150)), (25, -148))
    assert height_at_m(storm((25, longitude)), (25, (longitude + 182) % 360 - 180)) == pytest.approx(elsewhere, 1e-3)


def test_a_storm_has_no_seas_before_it_forms_and_they_outlast_it_by_hours():
    scenarios = storm(wind_kt=np.where((HOURS >= 27) & (HOURS <= 72), 90, 0))
    seas = draw_seas(scenarios, None)
    highest_m = seas.value_at(np.float32(0), np.float32(0))[0]
    assert not highest_m[:27].any() and not seas.reach_km(2.0)[0, :27].any()
    assert highest_m[30] < 0.75 * highest_m[72]
    assert highest_m[76] > 4 and highest_m[100] < 1


def test_no_rows_and_no_wind_give_no_seas_whatever_was_reported():
    random = np.random.default_rng(0)
    assert draw_seas(storm(rows=0), random).peak_m.shape == (0, len(HOURS))
    assert not heights_m(draw_seas(storm(wind_kt=0), random, ReportedSeas(0, 4, np.full(4, 300.0), 9))).any()


@pytest.mark.parametrize(
    ("centre", "near_side", "far_side"),
    [((13.5, -82.5), (13.5, -83.2), (12.5, -87.6)), ((-12.5, 51.0), (-13.0, 50.3), (-15.5, 46.5))],
    ids=["Nicaragua", "Madagascar"],
)
def test_wide_land_stops_the_seas_and_its_near_shore_has_them(centre, near_side, far_side):
    assert not is_land(*np.transpose([centre, near_side, far_side])).any()
    scenarios = storm(centre, wind_kt=140)
    as_far_at_sea = np.add((centre[0], -140), np.subtract(far_side, centre))
    assert height_at_m(scenarios, near_side) > 7
    assert height_at_m(scenarios, far_side) < 0.7 * height_at_m(storm((centre[0], -140), 140), as_far_at_sea)
    assert height_at_m(scenarios, far_side) < 3


def test_small_islands_and_the_land_under_the_storm_are_no_barrier():
    from_the_east_of_guadeloupe = shelter.Line.of(*np.array([[16.2], [-60.0], [0], [-4 * KM_PER_DEG]])).barrier_km()
    from_inland_georgia = shelter.Line.of(*np.array([[32.0], [-83.0], [0], [400]])).barrier_km()
    across_australia = shelter.Line.of(*np.array([[-25.0], [154.0], [0], [-900]])).barrier_km()
    assert from_the_east_of_guadeloupe == 0 and from_inland_georgia == 0
    assert 700 < across_australia <= 900


@pytest.mark.parametrize(("latitude", "longitude"), [(28.0, -89.0), (-18.5, 118.5)])
def test_a_wind_off_the_land_has_land_upwind_in_either_hemisphere(latitude, longitude):
    """With the coast on its poleward side, a storm's wind blows off the land to its west."""
    east_km = np.array([-150, 150])
    line = shelter.Line.of(np.array(latitude), np.array(longitude), np.zeros(2), east_km)
    offshore, onshore = line.land_share_upwind()
    assert offshore > 0.2 and offshore > 2 * onshore


def test_a_storm_just_inland_still_brings_its_coast_high_seas_and_one_far_inland_none():
    assert height_at_m(storm((30.8, -89.5), wind_kt=90), (29.2, -88.2)) > 4
    assert height_at_m(storm((35.0, -89.0), wind_kt=35), (29.2, -88.2)) < 2


def test_the_reach_holds_every_high_sea_and_little_more():
    random = np.random.default_rng(1)
    for _ in range(25):
        scenarios = storm((random.uniform(-40, 40), -135), random.uniform(15, 160), random.normal(0, 7, 2))
        seas = draw_seas(scenarios, random, radii_report(random.uniform(0, 600, 4)))
        for height_m in (0.5, 1.2, 2.0, 4.0, 8.0):
            furthest_km = radii_km(seas, 3, height_m).max()
            reach_km = seas.reach_km(height_m)[0, 3]
            assert furthest_km <= reach_km + 0.1
            assert height_m < 2 or furthest_km > 0.97 * min(reach_km, RANGES_KM[-1]) - 5


def test_reported_radii_move_the_seas_their_way_and_fade():
    typical_km = radii_km(draw_seas(storm(wind_kt=70), None))
    wide, narrow = (draw_seas(storm(wind_kt=70), None, radii_report(km)) for km in (700, 150))
    for seas, reported_km in ((wide, 700), (narrow, 150)):
        asked_km = shipped_fit().radius_share * reported_km - typical_km.mean()
        assert 0.4 < (radii_km(seas).mean() - typical_km.mean()) / asked_km < 1
    gained_km = [radii_km(wide, hour).mean() - typical_km.mean() for hour in (0, 48, 120)]
    assert gained_km[0] > 2 * gained_km[1] > 6 * gained_km[2] > 0

    lopsided_km = radii_km(draw_seas(storm(wind_kt=70), None, radii_report([100, 100, 600, 100])))
    assert lopsided_km[15] > typical_km[15] and lopsided_km[3] < typical_km[3]


@pytest.mark.parametrize(
    ("place", "report"),
    [
        (OPEN_SEA, radii_report(0)),
        (OPEN_SEA, radii_report(np.nan)),
        (OPEN_SEA, radii_report(100, height_m=np.nan)),
        (OPEN_SEA, radii_report(50, hour=-18)),
        (OPEN_SEA, ReportedSeas(0, np.nan, np.full(4, np.nan), highest_m=3)),
        ((28.5, -89.0), radii_report(50)),
    ],
    ids=["four zeros", "no radii", "no height", "old", "a low highest sea", "cut short by the coast"],
)
def test_a_report_that_cannot_vouch_for_lower_seas_calms_nothing(place, report):
    assert heights_m(draw_seas(storm(place), None, report)) == pytest.approx(heights_m(draw_seas(storm(place), None)))


def test_the_highest_seas_raise_the_core_and_leave_the_far_field():
    typical = draw_seas(storm(), None)
    raised = draw_seas(storm(), None, ReportedSeas(0, np.nan, np.full(4, np.nan), highest_m=14))
    assert heights_m(raised).max() == pytest.approx(14, abs=0.1)
    assert (radii_km(raised) >= radii_km(typical)).all()
    assert radii_km(raised, height_m=1.8) == pytest.approx(radii_km(typical, height_m=1.8), abs=10)


def test_the_error_has_its_fitted_size_and_memory_and_a_report_narrows_it():
    fit = shipped_fit()
    scenarios = storm(rows=1000)
    errors = np.log(draw_seas(scenarios, np.random.default_rng(2)).peak_m / draw_seas(scenarios, None).peak_m)
    assert errors[:, [0, 120]].std(axis=0) == pytest.approx(fit.deviation, rel=0.08)
    assert np.corrcoef(errors[:, 0], errors[:, 24])[0, 1] == pytest.approx(np.exp(-24 / fit.error_lasts_h), abs=0.08)
    reported = draw_seas(scenarios, np.random.default_rng(2), radii_report(400))
    assert np.log(reported.peak_m[:, 0]).std() < 0.97 * errors[:, 0].std()


def test_the_chance_of_high_seas_falls_smoothly_with_distance():
    scenarios = storm(rows=1000)
    seas = draw_seas(scenarios, np.random.default_rng(3))
    latitudes = OPEN_SEA[0] + np.array([1, 4, 5.5, 10.5])
    first_hours = scenarios.first_hours(latitudes, np.full(4, OPEN_SEA[1]), 4.0, seas)
    near, inner, outer, far = (first_hours == 0).mean(axis=0)
    assert near > 0.95 > inner > outer > 0.02 > far
    assert (first_hours[:, 2] < NEVER).mean() > 1.5 * outer
    assert seas.value_at(np.float32(0), np.float32(50)).dtype == seas.reach_km(4.0).dtype == np.float32


@pytest.mark.parametrize(("wind_kt", "least_m"), [(70, 4.5), (120, 7.5)])
def test_the_smallest_hurricane_has_high_seas_in_its_core(wind_kt, least_m):
    average = storm(wind_kt=wind_kt)
    tiny = with_gales_to(average, 40)
    assert heights_m(draw_seas(tiny, None)).max() > least_m
    assert radii_km(draw_seas(tiny, None)).mean() < 0.6 * radii_km(draw_seas(average, None)).mean()
