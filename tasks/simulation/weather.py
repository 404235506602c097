"""A made-up typhoon season in which tracks, winds, pressure and clouds all follow from the same storms."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from schemas.geo import bearing_rad, distance_km
from schemas.period import cycle_of

NAMES = ("Simalpha", "Simbravo", "Simcharlie", "Simdelta", "Simecho", "Simfoxtrot")
STORM_LIFE_H = 108
STORM_EVERY_H = 144
# Each storm passes within a few degrees of here.
CENTRE_LATITUDE, CENTRE_LONGITUDE = 21.0, 126.0
CENTRES = {"WP": (CENTRE_LATITUDE, CENTRE_LONGITUDE), "NA": (21.0, -70.0), "NI": (15.0, 88.0)}
# Outside this many degrees of those points, simulated grids hold nothing.
REGION_DEG = 12
BACKGROUND_HPA = 1009.0
SEA_K = 297.0
CLOUD_TOP_K = 195.0
INFLOW_RAD = np.radians(20)
LAND_DECAY_H = 12


@dataclass(frozen=True)
class Fix:
    latitude: float
    longitude: float
    wind_ms: float

    @property
    def pressure_hpa(self) -> float:
        """The wind-pressure relation of Atkinson and Holliday (1977)."""
        return BACKGROUND_HPA - (self.wind_ms / 3.44) ** (1 / 0.644)


@dataclass(frozen=True)
class Storm:
    name: str
    born_at: datetime
    # Where it is, and how it moves, half-way through its life.
    latitude: float
    longitude: float
    north_deg_per_h: float
    east_deg_per_h: float
    peak_ms: float
    basin: str = "WP"
    # Its age when it comes ashore, and that of a fix between cycles, as decks have at peaks and landfalls.
    landfall_h: float | None = None
    odd_fix_h: float | None = None

    def fix(self, time: datetime) -> Fix | None:
        age_h = (time - self.born_at) / timedelta(hours=1)
        if not 0 <= age_h <= STORM_LIFE_H:
            return None
        from_middle_h = age_h - STORM_LIFE_H / 2
        ashore_h = max(age_h - self.landfall_h, 0) if self.landfall_h else 0
        strength = np.sin(np.pi * age_h / STORM_LIFE_H) ** 2 * np.exp(-ashore_h / LAND_DECAY_H)
        return Fix(
            self.latitude + self.north_deg_per_h * from_middle_h + 0.0003 * from_middle_h**2,
            self.longitude + self.east_deg_per_h * from_middle_h,
            12 + (self.peak_ms - 12) * strength,
        )


class Season:
    """Storms one after another from `start`, by default with a calm of a day and a half between them."""

    def __init__(self, start: datetime, storms: int = len(NAMES), seed: int = 3, every_h: int = STORM_EVERY_H) -> None:
        random = np.random.default_rng(seed)
        self.start = start
        # The agencies' number for its first storm.
        self.first_number = 1
        self.storms = [
            Storm(
                NAMES[number],
                start + timedelta(hours=24 + number * every_h),
                CENTRE_LATITUDE + random.uniform(-1.5, 1.5),
                CENTRE_LONGITUDE + random.uniform(-1.5, 1.5),
                random.uniform(0.04, 0.09),
                random.uniform(-0.16, -0.11),
                random.uniform(36, 52),
            )
            for number in range(storms)
        ]

    def with_other_basins(self) -> "Season":
        """Gives the last storm a twin in each of the other basins."""
        last = self.storms[-1]
        for basin, (north, east) in list(CENTRES.items())[1:]:
            place = last.latitude + north - CENTRE_LATITUDE, last.longitude + east - CENTRE_LONGITUDE
            self.storms.append(
                replace(last, name=f"Sim{basin.lower()}", latitude=place[0], longitude=place[1], basin=basin)
            )
        return self

    def _fixes(self, time: datetime) -> list[Fix]:
        return [fix for storm in self.storms if (fix := storm.fix(time))]

    def surface(self, time: datetime, latitude: np.ndarray, longitude: np.ndarray) -> dict[str, np.ndarray]:
        """ERA5's four variables in its units. As in ERA5, the core is broader and weaker than the track says."""
        hour = (time - self.start) / timedelta(hours=1)
        u10 = -4 + 1.5 * np.sin(hour / 9 + longitude / 4) + 0.6 * np.sin(hour / 2.3 + latitude)
        v10 = 1.5 * np.cos(hour / 13 + latitude / 3) + 0.6 * np.sin(hour / 1.7 + longitude)
        t2m = 301.5 - 0.15 * (latitude - CENTRE_LATITUDE) + 0.6 * np.sin(2 * np.pi * hour / 24 + np.radians(longitude))
        msl = np.full_like(u10, BACKGROUND_HPA + 0.8 * np.sin(2 * np.pi * hour / 12))
        for fix in self._fixes(time):
            range_km = distance_km(fix.latitude, fix.longitude, latitude, longitude)
            ratio = range_km / 110
            # Jelesnianski's 1966 profile, blowing anticlockwise and a little inward.
            speed_ms = 0.65 * fix.wind_ms * 2 * ratio / (1 + ratio**2)
            towards = bearing_rad(latitude, longitude, fix.latitude, fix.longitude) + np.pi / 2 - INFLOW_RAD
            u10, v10 = u10 + speed_ms * np.sin(towards), v10 + speed_ms * np.cos(towards)
            t2m = t2m - 2 * np.exp(-range_km / 300)
            msl = msl - 0.65 * (BACKGROUND_HPA - fix.pressure_hpa) / np.sqrt(1 + ratio**2)
        return {"u10": u10, "v10": v10, "t2m": t2m, "msl": msl * 100}

    def infrared_k(self, time: datetime, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """A cold core with spiral bands, wider and colder as the storm strengthens, and an eye in a typhoon."""
        hour = (time - self.start) / timedelta(hours=1)
        cloud = 0.12 * (np.sin(1.3 * longitude + hour / 7) * np.sin(1.7 * latitude + 0.4 * longitude)).clip(0) ** 2
        for fix in self._fixes(time):
            range_km = distance_km(fix.latitude, fix.longitude, latitude, longitude)
            angle = bearing_rad(fix.latitude, fix.longitude, latitude, longitude)
            size_km, depth = 60 + 4 * fix.wind_ms, min(1.0, 0.5 + fix.wind_ms / 90)
            bands = np.exp(-range_km / (2 * size_km)) * np.cos(2 * angle - range_km / 70 + hour / 3).clip(0)
            eye = np.exp(-((range_km / 25) ** 2)) * (fix.wind_ms > 33)
            cloud = cloud + depth * (np.exp(-((range_km / size_km) ** 4)) + bands).clip(0, 1) * (1 - eye)
        return SEA_K - (SEA_K - CLOUD_TOP_K) * cloud.clip(0, 1)


def season_active_at(time: datetime) -> Season:
    """Two storms that are a day and a half old then: one bound for Taiwan, and one about to cross the date line."""
    born_at = cycle_of(time) - timedelta(hours=36)
    season = Season(born_at, storms=0)
    season.first_number = 21
    season.storms = [
        Storm("Simgolf", born_at, 22.3, 124.0, 0.05, -0.13, 48, landfall_h=73, odd_fix_h=24 + 5 / 60),
        Storm("Simhotel", born_at, 17.0, -181.0, 0.04, -0.2, 45, basin="EP"),
    ]
    return season


DEMO_SEASON = Season(datetime(2021, 7, 20))
SEASONS = {"demo": DEMO_SEASON, "transfer": Season(DEMO_SEASON.start, storms=4).with_other_basins()}
