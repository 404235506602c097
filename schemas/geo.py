"""Positions on a spherical Earth. Every function takes numbers or arrays, in degrees."""

from typing import Any

import numpy as np

EARTH_RADIUS_KM = 6371.0088

BASIN_NAMES = {
    "WP": "West Pacific",
    "EP": "East Pacific",
    "NA": "North Atlantic",
    "NI": "North Indian Ocean",
    "SI": "South Indian Ocean",
    "SP": "South Pacific",
    "SA": "South Atlantic",
}
BASINS = tuple(BASIN_NAMES)


def position_text(latitude: float, longitude: float) -> str:
    """A position as text, such as 18.0N 179.0W."""
    north_or_south = "S" if latitude < 0 else "N"
    east_or_west = "W" if longitude < 0 else "E"
    return f"{abs(latitude):.1f}{north_or_south} {abs(longitude):.1f}{east_or_west}"


def wrap_longitude(longitude: Any) -> Any:
    """The same meridian in [-180, 180). Rounded, so that 237.3 gives exactly -122.7."""
    wrapped = np.round((longitude + 180.0) % 360.0 - 180.0, 9)
    # Rounding can reach 180 itself.
    excess_deg = np.where(wrapped >= 180.0, 360.0, 0.0)
    return wrapped - excess_deg


def distance_km(latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any) -> Any:
    """Great-circle distance by the haversine formula (Snyder 1987, equation 5-3a)."""
    latitude_a_rad = np.radians(latitude_a)
    latitude_b_rad = np.radians(latitude_b)
    east_rad = np.radians(longitude_b - longitude_a)
    meridional_term = np.sin((latitude_b_rad - latitude_a_rad) / 2) ** 2
    zonal_term = np.cos(latitude_a_rad) * np.cos(latitude_b_rad) * np.sin(east_rad / 2) ** 2
    haversine = np.minimum(meridional_term + zonal_term, 1.0)
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine))


def bearing_rad(latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any) -> Any:
    """Initial great-circle course from a to b, clockwise from north (Snyder 1987, equation 5-4b)."""
    latitude_a_rad = np.radians(latitude_a)
    latitude_b_rad = np.radians(latitude_b)
    east_rad = np.radians(longitude_b - longitude_a)
    cos_b = np.cos(latitude_b_rad)
    eastward = np.sin(east_rad) * cos_b
    northward = np.cos(latitude_a_rad) * np.sin(latitude_b_rad) - np.sin(latitude_a_rad) * cos_b * np.cos(east_rad)
    return np.arctan2(eastward, northward)


def along_great_circle(
    latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any, share: Any
) -> tuple[Any, Any]:
    """The latitude and longitude that share of the way from a to b, by the great circle."""
    course_rad = bearing_rad(latitude_a, longitude_a, latitude_b, longitude_b)
    arc_rad = share * distance_km(latitude_a, longitude_a, latitude_b, longitude_b) / EARTH_RADIUS_KM
    sin_a = np.sin(np.radians(latitude_a))
    cos_a = np.cos(np.radians(latitude_a))
    # The spherical law of cosines.
    sin_latitude = np.clip(sin_a * np.cos(arc_rad) + cos_a * np.sin(arc_rad) * np.cos(course_rad), -1, 1)
    east_rad = np.arctan2(np.sin(course_rad) * np.sin(arc_rad) * cos_a, np.cos(arc_rad) - sin_a * sin_latitude)
    return np.degrees(np.arcsin(sin_latitude)), longitude_a + np.degrees(east_rad)


def _mercator_stretch(latitude_a: Any, latitude_b: Any) -> Any:
    """How much Mercator's chart stretches latitude between the two, on average."""
    # The chart puts the poles at infinity.
    latitude_a_rad = np.radians(np.clip(latitude_a, -89.999, 89.999))
    latitude_b_rad = np.radians(np.clip(latitude_b, -89.999, 89.999))
    north_rad = latitude_b_rad - latitude_a_rad
    north_on_chart = np.arcsinh(np.tan(latitude_b_rad)) - np.arcsinh(np.tan(latitude_a_rad))
    # Along a parallel the ratio is 0 / 0, and its limit is the secant of the latitude.
    is_along_parallel = np.abs(north_rad) < 1e-7
    ratio = north_on_chart / np.where(is_along_parallel, 1, north_rad)
    return np.where(is_along_parallel, 1 / np.cos(latitude_a_rad), ratio)


def rhumb_distance_km(latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any) -> Any:
    """The distance on one compass course, the short way round."""
    north_deg = latitude_b - latitude_a
    departure_deg = wrap_longitude(longitude_b - longitude_a) / _mercator_stretch(latitude_a, latitude_b)
    return EARTH_RADIUS_KM * np.radians(np.hypot(north_deg, departure_deg))


def along_rhumb_line(
    latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any, share: Any
) -> tuple[Any, Any]:
    """The latitude and longitude that share of the way from a to b, on one compass course."""
    latitude = latitude_a + share * (latitude_b - latitude_a)
    east_share = share * _mercator_stretch(latitude_a, latitude) / _mercator_stretch(latitude_a, latitude_b)
    longitude = longitude_a + east_share * wrap_longitude(longitude_b - longitude_a)
    return latitude, longitude
