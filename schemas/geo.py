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
    """Such as 18.0N 179.0W."""
    return f"{abs(latitude):.1f}{'S' if latitude < 0 else 'N'} {abs(longitude):.1f}{'W' if longitude < 0 else 'E'}"


def wrap_longitude(longitude: Any) -> Any:
    """The same meridian in [-180, 180). Rounded, so that 237.3 gives exactly -122.7."""
    wrapped = np.round((longitude + 180.0) % 360.0 - 180.0, 9)
    return wrapped - 360.0 * (wrapped >= 180.0)


def distance_km(latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any) -> Any:
    """Great-circle distance by the haversine formula."""
    north_a, north_b = np.radians(latitude_a), np.radians(latitude_b)
    across = np.cos(north_a) * np.cos(north_b) * np.sin(np.radians(longitude_b - longitude_a) / 2) ** 2
    haversine = np.sin((north_b - north_a) / 2) ** 2 + across
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1.0)))


def bearing_rad(latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any) -> Any:
    """Initial great-circle course from a to b, clockwise from north."""
    north_a, north_b = np.radians(latitude_a), np.radians(latitude_b)
    east = np.radians(longitude_b - longitude_a)
    northward = np.cos(north_a) * np.sin(north_b) - np.sin(north_a) * np.cos(north_b) * np.cos(east)
    return np.arctan2(np.sin(east) * np.cos(north_b), northward)


def along_great_circle(
    latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any, share: Any
) -> tuple[Any, Any]:
    """The position that share of the way from a to b."""
    north, course = np.radians(latitude_a), bearing_rad(latitude_a, longitude_a, latitude_b, longitude_b)
    arc = share * distance_km(latitude_a, longitude_a, latitude_b, longitude_b) / EARTH_RADIUS_KM
    sine = np.clip(np.sin(north) * np.cos(arc) + np.cos(north) * np.sin(arc) * np.cos(course), -1, 1)
    east = np.arctan2(np.sin(course) * np.sin(arc) * np.cos(north), np.cos(arc) - np.sin(north) * sine)
    return np.degrees(np.arcsin(sine)), longitude_a + np.degrees(east)


def _mercator_gain(latitude_a: Any, latitude_b: Any) -> Any:
    """How much Mercator's chart stretches latitude between the two, on average."""
    north_a, north_b = (np.radians(np.clip(each, -89.999, 89.999)) for each in (latitude_a, latitude_b))
    is_level = np.abs(north_b - north_a) < 1e-7
    stretched = np.arcsinh(np.tan(north_b)) - np.arcsinh(np.tan(north_a))
    return np.where(is_level, 1 / np.cos(north_a), stretched / np.where(is_level, 1, north_b - north_a))


def rhumb_distance_km(latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any) -> Any:
    """On one compass course, the short way round."""
    east_deg = wrap_longitude(longitude_b - longitude_a) / _mercator_gain(latitude_a, latitude_b)
    return EARTH_RADIUS_KM * np.radians(np.hypot(latitude_b - latitude_a, east_deg))


def along_rhumb_line(
    latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any, share: Any
) -> tuple[Any, Any]:
    """The position that share of the way from a to b."""
    latitude = latitude_a + share * (latitude_b - latitude_a)
    east_share = share * _mercator_gain(latitude_a, latitude) / _mercator_gain(latitude_a, latitude_b)
    return latitude, longitude_a + east_share * wrap_longitude(longitude_b - longitude_a)
