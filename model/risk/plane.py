"""Short distances on a plane that touches the Earth. Within a storm's reach they are good to about 1%."""

import numpy as np

KM_PER_DEG = 111.195
MAX_LATITUDE = 80.0


def offsets_km(
    latitude_a: np.ndarray, longitude_a: np.ndarray, latitude_b: np.ndarray, longitude_b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far b lies north and east of a, the short way round."""
    east_deg = longitude_b - longitude_a
    east_deg = east_deg - 360 * np.rint(east_deg * (1 / 360))
    # This is the innermost loop, and multiplying is several times as fast as np.radians.
    mean_latitude_rad = (latitude_a + latitude_b) * (np.pi / 360)
    north_km = KM_PER_DEG * (latitude_b - latitude_a)
    east_km = KM_PER_DEG * east_deg * np.cos(mean_latitude_rad)
    return north_km, east_km


def moved(
    latitude: np.ndarray, longitude: np.ndarray, north_km: np.ndarray, east_km: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The latitude and longitude that lie so far north and east.

    Longitudes run on past the date line, so that a path can be interpolated.
    """
    new_latitude = (latitude + north_km / KM_PER_DEG).clip(-MAX_LATITUDE, MAX_LATITUDE)
    mean_latitude_rad = np.radians(latitude + new_latitude) / 2
    new_longitude = longitude + east_km / KM_PER_DEG / np.cos(mean_latitude_rad)
    return new_latitude, new_longitude


def bracket(given_h: np.ndarray, wanted_h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each wanted hour, the index of the given one before it, and its share of the way to the next."""
    before = (np.searchsorted(given_h, wanted_h, side="right") - 1).clip(0, len(given_h) - 2)
    share = (wanted_h - given_h[before]) / (given_h[before + 1] - given_h[before])
    return before, share


def resampled(values: np.ndarray, given_h: np.ndarray, wanted_h: np.ndarray, extends: bool = False) -> np.ndarray:
    """The values at the wanted hours, interpolated linearly along the last axis.

    Past either end they hold, or if it `extends`, go on as they were going.
    """
    if len(given_h) == 1:
        return np.repeat(values, len(wanted_h), axis=-1)
    before, share = bracket(given_h, wanted_h)
    after = before + 1
    share = share.astype(values.dtype)
    if not extends:
        share = share.clip(0, 1)
    return values[..., before] + share * (values[..., after] - values[..., before])
