import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from schemas import grid
from schemas.geo import bearing_rad, distance_km, wrap_longitude

latitudes, longitudes = st.floats(-89, 89), st.floats(-180, 360)
SPHERE = Geod(a=6371008.8, f=0)


@pytest.mark.parametrize(("given", "wrapped"), [(180, -180), (255, -105), (237.3, -122.7), (-180, -180), (360, 0)])
def test_longitudes_wrap(given, wrapped):
    assert wrap_longitude(given) == wrapped


@given(st.floats(-720, 720))
def test_wrapping_keeps_the_meridian_and_never_gives_180(longitude):
    wrapped = wrap_longitude(longitude)
    assert -180 <= wrapped < 180
    assert math.sin(math.radians(wrapped - longitude) / 2) == pytest.approx(0, abs=1e-9)


@given(latitudes, longitudes, latitudes, longitudes)
def test_distance_and_bearing_agree_with_proj(north_a, east_a, north_b, east_b):
    azimuth, _, metres = SPHERE.inv(east_a, north_a, east_b, north_b)
    assert distance_km(north_a, east_a, north_b, east_b) == pytest.approx(metres / 1000, abs=1e-3)
    if 1e3 < metres < 2e7:
        assert math.cos(bearing_rad(north_a, east_a, north_b, east_b) - math.radians(azimuth)) == pytest.approx(1)


def test_indices_match_a_real_file():
    assert grid.nearest_row([0.0, 60.059998]).tolist() == [1000, 1858]
    assert grid.nearest_column([100.0, 160.06, 179.94, 179.99, -180]).tolist() == [4000, 4858, 5142, 0, 0]


@given(st.floats(-69, 69), st.floats(-180, 179.999))
def test_pixel_128_is_within_half_a_pixel_of_the_waypoint(latitude, longitude):
    rows, columns = grid.tile_indices(*grid.tile_corner(latitude, longitude))
    assert abs(-70 + 0.07 * rows[128] - latitude) <= 0.035 + 1e-9
    assert abs(wrap_longitude(-180 + 0.07 * columns[128] - longitude)) <= 0.035 + 1e-9
    assert len(set(columns)) == 256


def test_packing_keeps_the_limits_and_masks_what_is_past_them():
    kelvin = np.array([140, 375, 139.99, 375.01, np.nan, 190])
    np.testing.assert_array_equal(grid.pack(kelvin), [-6000, 17500, -31999, -31999, -31999, -1000])
