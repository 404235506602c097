from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from model.risk import errors, land, size, vortex
from model.risk.exposure import HOURS
from model.risk.motion import Motion, Steps
from model.risk.plane import moved, offsets_km
from model.risk.scenarios import Course, Intensities, Outlook, Radii, sample
from schemas.geo import distance_km

RANDOM = np.random.default_rng
KT = 1852 / 3600


def storm(latitude=20.0, maximum_ms=50.0, north_ms=0.0, east_ms=0.0, shape=(0, 0, 0, 0, 0)):
    return vortex.Vortex(*(np.array(float(each)) for each in (latitude, maximum_ms, north_ms, east_ms, *shape)))


def test_willoughbys_profile_by_hand():
    # For 50 m/s at 20 degrees: R = 29.97 km, X1 = 254.1 km, A = 0.1866 and n = 1.0507.
    winds_ms = storm().wind_ms(np.array([15, 29.97, 129.97, 400]), np.zeros(4))
    assert winds_ms == pytest.approx([24.16, 50, 50 * (0.8134 * 0.67466 + 0.1866 * 0.018316), 9.48], abs=0.02)


@pytest.mark.parametrize(("latitude", "stronger"), [(20, 1), (-20, -1)])
def test_a_westward_storm_is_strongest_on_its_poleward_side_and_never_above_its_maximum(latitude, stronger):
    poleward, equatorward = storm(latitude, east_ms=-6).wind_ms(np.array([29.97, -29.97]) * stronger, np.zeros(2))
    assert (poleward, equatorward) == pytest.approx((50, 50 - 2 * 0.2 * 6), abs=0.01)


@given(st.floats(-50, 50), st.floats(18, 90), st.floats(-15, 15), st.lists(st.floats(-1, 1), min_size=5, max_size=5))
def test_no_gale_blows_past_the_reach(latitude, maximum_ms, east_ms, shape):
    it, angles = storm(latitude, maximum_ms, 3, east_ms, shape), np.linspace(0, 7, 50)
    range_km = it.reach_km(17.5) + 0.01
    assert (it.wind_ms(range_km * np.cos(angles), range_km * np.sin(angles)) < 17.5).all()


def test_a_fitted_profile_gives_back_lopsided_radii():
    state, winds_ms = (15.0, 130 * KT, 1.0, -6.0), np.array([34, 50, 64]) * KT
    radii_km = np.array([[430.0, 300, 260, 390], [250, 170, 150, 230], [140, 100, np.nan, 130]])
    fitted, ranges_km = storm(*state, vortex.fit_shape(state, winds_ms, radii_km, 30)), np.arange(30.0, 900)
    winds = fitted.wind_ms(vortex.QUADRANT_NORTH[:, None] * ranges_km, vortex.QUADRANT_EAST[:, None] * ranges_km)
    found_km = np.array([((winds >= each) * ranges_km).max(axis=1) for each in winds_ms])
    assert np.nanmax(np.abs(found_km / (0.85 * radii_km) - 1)) < 0.15


def at_sea(latitude, longitude):
    return np.zeros(np.shape(latitude), bool)


def westward(longitude=140.0, **given):
    def course(hours):
        return Course(hours, np.full(len(hours), 15.0), longitude - hours / 6, np.full(len(hours), 50.0))

    return Outlook(course(np.array([-12.0, -6, 0])), 250, **({"official": course(HOURS[::12])} | given))


def misses_km(scenarios):
    return distance_km(scenarios.latitude, scenarios.longitude, 15, 140 - HOURS / 6)


@pytest.mark.parametrize("given", [{"basin": "WP"}, {"basin": "EP"}, {"basin": "WP", "is_by_nhc": True}])
def test_a_forecast_that_could_not_be_fitted_has_the_published_cone_widened_by_a_fifth(given):
    scenarios = sample(westward(**given), at_sea, RANDOM(0))
    is_within_cone = misses_km(scenarios)[:, [24, 72, 120]] < 1.2 * np.array([43, 103, 198]) * 1.852
    assert is_within_cone.mean(axis=0) == pytest.approx(2 / 3, abs=0.04)
    assert len(is_within_cone) == 1000


def test_nhcs_track_errors_are_smaller_in_the_east_pacific_and_for_a_strong_storm():
    def mean_km(basin, wind_ms):
        outlook = westward(basin=basin, is_by_nhc=True)
        official = replace(outlook.official, wind_ms=np.full(11, wind_ms))
        return misses_km(sample(replace(outlook, official=official), at_sea, RANDOM(0))).mean(axis=0)

    # In 2015-2018 its mean errors at 24 and 120 h were about 62 and 250 km in the East Pacific.
    assert mean_km("EP", 28)[[24, 120]] == pytest.approx([62, 250], rel=0.25)
    assert mean_km("NA", 28)[120] > 1.2 * mean_km("EP", 28)[120]
    assert mean_km("EP", 60)[24] < 0.8 * mean_km("EP", 20)[24]


def test_track_errors_lie_along_the_heading_and_have_heavy_tails():
    noise, north_east = errors.CorrelatedNoise(RANDOM(0), 20_000), np.array([np.pi / 4])
    north_km, east_km = errors.track_errors_km(np.array([24.0]), np.array([[90.0], [30]]), north_east, noise)
    along_km, across_km = (north_km + east_km) / 2**0.5, (east_km - north_km) / 2**0.5
    assert np.median(np.abs(along_km)) / np.median(np.abs(across_km)) == pytest.approx(3, rel=0.05)
    # Of normal errors, 6 in 100,000 would be.
    assert (np.abs(along_km) > 4 * 90).mean() > 0.002


@pytest.mark.parametrize("forgetting", [0.5, 1.2])
def test_noise_is_standard_and_correlates_as_a_power_of_the_leads_ratio(forgetting):
    noise = errors.CorrelatedNoise(RANDOM(0), 5000).draw(HOURS, forgetting)
    assert noise.std(axis=0) == pytest.approx(1, abs=0.04)
    assert np.corrcoef(noise[:, [24, 48]].T)[0, 1] == pytest.approx((27 / 51) ** forgetting, abs=0.03)


def test_a_weak_forecast_is_more_often_far_too_weak_than_far_too_strong_and_a_faded_one_stays_so():
    noise = errors.CorrelatedNoise(RANDOM(0), 5000)
    weak_ms, faded_ms = errors.intensity_errors_ms(np.array([72.0, 120]), np.array([35 * KT, 0]), noise).T
    assert (weak_ms > 25 * KT).mean() > 0.02 > (weak_ms < -25 * KT).mean()
    assert (faded_ms == 0).all()


@given(st.floats(-360, 360))
def test_the_date_line_changes_no_wind(longitude):
    def peaks(start):
        place = np.array([16.0]), np.array([(start - 5 + 180) % 360 - 180])
        scenarios = sample(westward(start), at_sea, None)
        return (
            scenarios.along(HOURS, *np.repeat(place, len(HOURS), axis=1), 17).max(),
            scenarios.first_hours(*place, 17).item(),
            scenarios.may_reach(*place).item(),
        )

    assert peaks(longitude) == pytest.approx(peaks(140), abs=0.01) and peaks(140)[0] > 17


def test_tcdm_leaves_an_official_forecast_alone_and_its_weakest_members_dissipate():
    members_ms = np.repeat(np.linspace(20, 30, 100)[:, None], 3, axis=1)
    outlook = westward(intensities=Intensities(np.array([0.0, 24, 120]), members_ms, np.array([0, 0, 0.4])))
    official = sample(outlook, at_sea, RANDOM(0)).vortex.maximum_ms
    alone = sample(replace(outlook, official=None), at_sea, RANDOM(0)).vortex.maximum_ms
    assert np.median(official[:, 24]) == pytest.approx(50, abs=0.8) and alone[:, 24].max() == 30
    assert (alone[:, 120] == 0).mean() == 0.4 and alone[alone[:, 120] > 0, 120].min() > 24


@pytest.mark.parametrize("latitude", [40.0, -40.0])
def test_a_track_that_tcdm_ends_outside_the_tropics_leaves_a_storm_that_fades(latitude):
    hours = np.array([-12.0, -6, 0])
    past = Course(hours, np.full(3, latitude), 160 + hours / 6, np.full(3, 35.0))
    ended = Intensities(np.array([0.0, 6, 30, 120]), np.full((100, 4), 35.0), np.array([0, 0, 1, 1]))
    for random in (RANDOM(0), None):
        wind_ms = sample(Outlook(past, 270, intensities=ended), at_sea, random).vortex.maximum_ms
        np.testing.assert_allclose(wind_ms[:, 30], 35 * np.exp(-24 / 96), rtol=1e-5)


def test_members_that_were_given_the_official_forecast_are_its_errors():
    official_ms = np.array([50.0, 50, 50, np.nan])
    members_ms = 50 + np.outer(np.linspace(-2, 18, 100), [0, 0.5, 1, 1])
    outlook = westward(intensities=Intensities(np.array([0.0, 12, 24, 120]), members_ms, np.ones(4), official_ms))
    wind_ms = sample(outlook, at_sea, RANDOM(0)).vortex.maximum_ms
    np.testing.assert_allclose(wind_ms[:100, [12, 24]], members_ms[:, 1:3], atol=1e-4)
    # After their official forecast's end they spread as plain errors do, and none dissipates.
    assert 50 + 18 * 1.1 < wind_ms[:, 72].max() < 50 + 18 * 1.7 and wind_ms.min() > 45
    assert (sample(outlook, at_sea, None).vortex.maximum_ms == 50).all()


def chance_of_64_kt_in_72_h(winds_kt, latitude=12.0, is_closed=False):
    hours = 6.0 * np.arange(1 - len(winds_kt), 1)
    past = Course(hours, np.full(len(hours), latitude), 140 - hours / 6, np.array(winds_kt) * KT)
    wind_ms = sample(Outlook(past, 250, is_closed=is_closed), at_sea, RANDOM(0)).vortex.maximum_ms
    return (wind_ms[:, :73].max(axis=1) >= 64 * KT).mean()


def test_a_young_depression_that_nothing_forecasts_grows_as_real_ones_have():
    # Of real ones, between a third and a half reach 64 kt within 72 h.
    assert 0.33 < chance_of_64_kt_in_72_h([20, 25, 25, 25, 30]) < 0.55
    assert 0.33 < chance_of_64_kt_in_72_h([30]) < 0.55
    assert chance_of_64_kt_in_72_h([45, 40, 35, 30, 30]) < 0.25
    assert chance_of_64_kt_in_72_h([30], latitude=35.0) < 0.1
    assert chance_of_64_kt_in_72_h([30], is_closed=True) < 0.02


def mean_gale_km(it):
    """Found by probing the wind itself, all round the centre."""
    ranges_km, angles = np.arange(1.0, 1500), np.linspace(0, 2 * np.pi, 72, endpoint=False)[:, None]
    is_gale = it.wind_ms(ranges_km * np.cos(angles), ranges_km * np.sin(angles)) >= 34 * KT
    return (is_gale * ranges_km).max(axis=1).mean()


@given(st.floats(-45, 45), st.floats(40, 150), st.floats(0, 8), st.floats(90, 500), st.floats(-0.3, 0.3))
def test_a_sized_storms_gales_reach_as_far_as_was_asked(latitude, wind_kt, east_ms, radius_km, extra_core):
    it = storm(latitude, wind_kt * KT, 0, east_ms, (0, 0, extra_core, 0.3, -0.2))
    assert mean_gale_km(it.sized(34 * KT, np.array(radius_km))) == pytest.approx(radius_km, rel=0.08)


def test_a_weak_storm_with_wide_gales_on_one_side_has_them():
    state, winds_ms = (25.0, 40 * KT, 5.0, 0.0), np.array([34, 50, 64]) * KT
    radii_km = np.array([[330.0, 330, 0, 0], [np.nan] * 4, [np.nan] * 4])
    fitted = storm(*state, vortex.fit_shape(state, winds_ms, radii_km, np.nan))
    east_ms, west_ms = fitted.wind_ms(np.zeros(2), np.array([220.0, -220]))
    assert east_ms > 34 * KT > west_ms


def test_a_small_depressions_outer_wind_is_not_cut_off():
    it = storm(15, 30 * KT, 0, -4).sized(34 * KT, np.array(20.0))
    assert it.wind_ms(np.array(100.0), np.array(0.0)) > 20 * KT


def central_gale_km(hour, **given):
    return mean_gale_km(sample(westward(**given), at_sea, None).vortex.select((0, hour)))


def test_typhoons_are_larger_than_east_pacific_hurricanes_and_an_unfitted_basin_is_no_smaller():
    # At 97 kt the median radii of 2010-2019 were 232 and 157 km, over the quadrants that had one.
    typhoon_km, hurricane_km = (central_gale_km(0, basin=basin) / 0.85 for basin in ("WP", "EP"))
    assert (typhoon_km, hurricane_km) == pytest.approx((232, 157), rel=0.15)
    assert central_gale_km(0, basin="SA") / 0.85 >= typhoon_km


def test_a_reported_size_holds_at_first_and_fades_to_the_usual_one():
    anomaly = size.anomaly_of("WP", 50, 15, 34 * KT, radius_km=450)
    radii = Radii(np.zeros(1), np.array([50.0]), np.array([anomaly]), np.zeros((5, 1)))
    now_km, later_km = (central_gale_km(hour, basin="WP", radii=radii) for hour in (0, 120))
    assert now_km == pytest.approx(0.85 * 450, rel=0.08)
    assert central_gale_km(120, basin="WP") < later_km < 0.8 * now_km


def test_a_radius_of_a_lighter_wind_means_a_smaller_storm():
    assert size.anomaly_of("WP", 25, 15, 30 * KT, 250) < size.anomaly_of("WP", 25, 15, 34 * KT, 250)


def after_half_a_day_inland_ms(wind_ms):
    return land.INLAND_MS + (wind_ms - land.INLAND_MS) * np.exp(-land.DECAY_PER_H * 12)


def test_land_weakens_only_the_scenarios_that_meet_it():
    is_over_land = np.array([[False] * 25, [False] + [True] * 12 + [False] * 12])
    spared, struck = land.weakened_by_land(np.full((2, 25), 50.0), is_over_land)
    inland_ms = after_half_a_day_inland_ms(50)
    assert (spared == 50).all()
    assert struck[[12, 24]] == pytest.approx([inland_ms, inland_ms + 12 * land.RECOVERY_MS_PER_H])
    # Kaplan and DeMaria's own constants give 25.3 m/s.
    assert 25.3 < inland_ms < 30


def test_land_acts_only_after_an_official_forecast_ends():
    hours = HOURS[:49:12]
    short = Course(hours, np.full(5, 15.0), 140 - hours / 6, np.full(5, 50.0))
    wind_ms = sample(westward(official=short), lambda *place: ~at_sea(*place), None).vortex.maximum_ms[0]
    assert wind_ms[[48, 60]] == pytest.approx([50, after_half_a_day_inland_ms(50)], rel=1e-5)


def test_a_statistical_track_learns_recurvature_and_its_own_errors():
    random, count = RANDOM(0), 4000
    latitude, last_km = random.uniform(10, 35, count), random.normal([50, -60], 40, (count, 2))
    next_km = last_km + np.outer(latitude - 20, [0, 2]) + random.normal(0, 15, (count, 2))
    motion = Motion(Steps(latitude, *np.full((3, count), 130.0), last_km, last_km), next_km)
    now = Steps(np.full(count, 28.0), *np.full((3, count), 130.0), *np.tile([50.0, -60], (2, count, 1)))
    latitudes, longitudes = motion.tracks(now, 1, random)
    north_km, east_km = offsets_km(28.0, 130.0, latitudes[:, 1], longitudes[:, 1])
    assert (north_km.mean(), east_km.mean(), east_km.std()) == pytest.approx((50, -44, 15), abs=1.5)


@given(st.floats(-55, 55), st.floats(-180, 180), st.floats(-600, 600), st.floats(-600, 600))
def test_the_plane_is_within_a_percent_of_the_sphere(latitude, longitude, north_km, east_km):
    there = moved(np.array(latitude), np.array(longitude), north_km, east_km)
    assert offsets_km(latitude, longitude, *there) == pytest.approx((north_km, east_km), abs=1e-6)
    assert distance_km(latitude, longitude, *there) == pytest.approx(np.hypot(north_km, east_km), rel=0.01, abs=1e-3)


@given(st.floats(-70, 70), st.floats(1, 95), st.floats(0, 0.8), st.floats(-200, 3), st.floats(5, 1500), st.booleans())
def test_odd_storms_get_finite_winds_and_keep_their_strongest(latitude, wind_ms, deg_per_h, issued_h, gale_km, is_nhc):
    hours = issued_h + np.array([0.0, 12, 24])
    course = Course(hours, np.full(3, latitude), 179 + deg_per_h * hours, np.full(3, wind_ms))
    radii_km = np.array([[gale_km, 0, np.nan, gale_km]])
    shape = vortex.fit_shape((latitude, wind_ms, 0, 20 * deg_per_h), np.array([30 * KT]), radii_km, np.nan)
    anomaly = size.anomaly_of("NA", wind_ms, latitude, 30 * KT, gale_km)
    radii = Radii(hours[:1], np.array([wind_ms]), np.array([anomaly]), shape[:, None])
    outlook = Outlook(course, 250, "NA", course, issued_h, is_nhc, radii=radii)
    drawn = sample(outlook, at_sea, RANDOM(0)).vortex
    assert all(np.isfinite(array).all() for array in drawn.arrays())

    first, ranges_km = drawn.select((0, 0)), np.geomspace(1, 20_000, 3000)
    assert first.wind_ms(ranges_km, 0 * ranges_km).max() >= 0.49 * first.maximum_ms
