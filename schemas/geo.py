"""Positions on a spherical Earth. Every function takes numbers or arrays, in degrees."""

from typing import Any

import numpy as np

EARTH_RADIUS_KM = 6371.0088

BASINS = ("WP", "EP", "NA", "NI", "SI", "SP", "SA")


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
