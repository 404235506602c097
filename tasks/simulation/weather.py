"""A made-up typhoon season in which tracks, winds, pressure and clouds all follow from the same storms."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from schemas.geo import bearing_rad, distance_km
from schemas.period import CYCLE, HOUR, cycle_of
from schemas.units import PA_PER_HPA

NAMES = ("Simalpha", "Simbravo", "Simcharlie", "Simdelta", "Simecho", "Simfoxtrot")
STORM_LIFE_H = 108
STORM_EVERY_H = 144
# Each storm passes within a few degrees of here.
CENTRE_LATITUDE, CENTRE_LONGITUDE = 21.0, 126.0
CENTRES = {"WP": (CENTRE_LATITUDE, CENTRE_LONGITUDE), "NA": (21.0, -70.0), "NI": (15.0, 88.0)}
# Outside this many degrees of those points, simulated grids hold nothing.
REGION_DEG = 12
# A storm's wind when it forms and when it ends.
WEAKEST_MS = 12
# The northward bend of each track, in degrees per hour squared.
RECURVATURE = 0.0003
LAND_DECAY_H = 12
BACKGROUND_HPA = 1009.0
# As in ERA5, the core in the surface fields is broad, and has only a share of the track's wind and pressure drop.
CORE_RADIUS_KM = 110
CORE_SHARE = 0.65
INFLOW_RAD = np.radians(20)
SEA_K = 297.0
CLOUD_TOP_K = 195.0
# A stronger storm has an eye.
EYE_ABOVE_MS = 33
EYE_RADIUS_KM = 25
# The US agencies' wind in knots for each m/s of CMA's, as they find each storm a little stronger.
US_KT_PER_MS = 2.2


@dataclass(frozen=True)
class SimulatedFix:
    """A storm's position and strength at one time."""

    latitude: float
    longitude: float
    wind_ms: float

    @property
    def pressure_hpa(self) -> float:
        """The central pressure, by the wind-pressure relation of Atkinson and Holliday (1977)."""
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
    # Its age when it comes ashore.
    landfall_h: float | None = None
    # Its age at a fix between cycles, as decks have at peaks and landfalls.
    off_cycle_fix_h: float | None = None

    def fix(self, time: datetime) -> SimulatedFix | None:
        """Its position and strength at that time. None before it forms and after it ends."""
        age_h = (time - self.born_at) / HOUR
        if not 0 <= age_h <= STORM_LIFE_H:
            return None
        from_middle_h = age_h - STORM_LIFE_H / 2
        latitude = self.latitude + self.north_deg_per_h * from_middle_h + RECURVATURE * from_middle_h**2
        longitude = self.longitude + self.east_deg_per_h * from_middle_h

        ashore_h = max(age_h - self.landfall_h, 0) if self.landfall_h else 0
        life_cycle = np.sin(np.pi * age_h / STORM_LIFE_H) ** 2
        land_decay = np.exp(-ashore_h / LAND_DECAY_H)
        share_of_peak = life_cycle * land_decay
        wind_ms = WEAKEST_MS + (self.peak_ms - WEAKEST_MS) * share_of_peak
        return SimulatedFix(latitude, longitude, wind_ms)

    def track(self, step: timedelta = CYCLE) -> dict[datetime, SimulatedFix]:
        """Its fixes by time, one step apart, over its whole life."""
        fixes = {}
        time = self.born_at
        fix = self.fix(time)
        while fix:
            fixes[time] = fix
            time += step
            fix = self.fix(time)
        return fixes


class Season:
    """Storms one after another from `start`, by default with a calm of a day and a half between them."""

    def __init__(self, start: datetime, storms: int = len(NAMES), seed: int = 3, every_h: int = STORM_EVERY_H) -> None:
        random = np.random.default_rng(seed)
        self.start = start
        # The agencies' number for its first storm.
        self.first_number = 1
        self.storms = [
            Storm(
                name=NAMES[index],
                born_at=start + timedelta(hours=24 + index * every_h),
                latitude=CENTRE_LATITUDE + random.uniform(-1.5, 1.5),
                longitude=CENTRE_LONGITUDE + random.uniform(-1.5, 1.5),
                north_deg_per_h=random.uniform(0.04, 0.09),
                east_deg_per_h=random.uniform(-0.16, -0.11),
                peak_ms=random.uniform(36, 52),
            )
            for index in range(storms)
        ]

    def with_other_basins(self) -> "Season":
        """Gives the last storm a twin in each of the other basins, and returns this season."""
        last = self.storms[-1]
        for basin, (centre_latitude, centre_longitude) in CENTRES.items():
            if basin == "WP":
                continue
            twin = replace(
                last,
                name=f"Sim{basin.lower()}",
                latitude=last.latitude + centre_latitude - CENTRE_LATITUDE,
                longitude=last.longitude + centre_longitude - CENTRE_LONGITUDE,
                basin=basin,
            )
            self.storms.append(twin)
        return self

    def _active_fixes(self, time: datetime) -> list[SimulatedFix]:
        fixes = [storm.fix(time) for storm in self.storms]
        return [fix for fix in fixes if fix]

    def surface(self, time: datetime, latitude: np.ndarray, longitude: np.ndarray) -> dict[str, np.ndarray]:
        """ERA5's four variables, by its names and in its units."""
        elapsed_h = (time - self.start) / HOUR
        # Away from storms: a gusty trade wind, a daily cycle of temperature, and a twice-daily tide of pressure.
        eastward_ms = -4 + 1.5 * np.sin(elapsed_h / 9 + longitude / 4) + 0.6 * np.sin(elapsed_h / 2.3 + latitude)
        northward_ms = 1.5 * np.cos(elapsed_h / 13 + latitude / 3) + 0.6 * np.sin(elapsed_h / 1.7 + longitude)
        daily_cycle_k = 0.6 * np.sin(2 * np.pi * elapsed_h / 24 + np.radians(longitude))
        temperature_k = 301.5 - 0.15 * (latitude - CENTRE_LATITUDE) + daily_cycle_k
        tide_hpa = 0.8 * np.sin(2 * np.pi * elapsed_h / 12)
        pressure_hpa = np.full_like(eastward_ms, BACKGROUND_HPA + tide_hpa)

        for fix in self._active_fixes(time):
            range_km = distance_km(fix.latitude, fix.longitude, latitude, longitude)
            speed_ms = _vortex_wind_ms(fix, range_km)
            # It blows anticlockwise, and a little inward.
            to_centre_rad = bearing_rad(latitude, longitude, fix.latitude, fix.longitude)
            heading_rad = to_centre_rad + np.pi / 2 - INFLOW_RAD
            eastward_ms = eastward_ms + speed_ms * np.sin(heading_rad)
            northward_ms = northward_ms + speed_ms * np.cos(heading_rad)
            temperature_k = temperature_k - 2 * np.exp(-range_km / 300)
            pressure_hpa = pressure_hpa - _vortex_pressure_drop_hpa(fix, range_km)
        return {"u10": eastward_ms, "v10": northward_ms, "t2m": temperature_k, "msl": pressure_hpa * PA_PER_HPA}

    def infrared_k(self, time: datetime, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """The infrared brightness temperature: a warm sea, thin drifting cloud, and each storm's cold cloud."""
        elapsed_h = (time - self.start) / HOUR
        pattern = np.sin(1.3 * longitude + elapsed_h / 7) * np.sin(1.7 * latitude + 0.4 * longitude)
        cloud = 0.12 * pattern.clip(0) ** 2
        for fix in self._active_fixes(time):
            cloud = cloud + _storm_cloud(fix, elapsed_h, latitude, longitude)
        return SEA_K - (SEA_K - CLOUD_TOP_K) * cloud.clip(0, 1)


def _vortex_wind_ms(fix: SimulatedFix, range_km: np.ndarray) -> np.ndarray:
    """The wind at that range from the centre, by Jelesnianski's (1966) profile."""
    core_radii = range_km / CORE_RADIUS_KM
    return CORE_SHARE * fix.wind_ms * 2 * core_radii / (1 + core_radii**2)


def _vortex_pressure_drop_hpa(fix: SimulatedFix, range_km: np.ndarray) -> np.ndarray:
    """How far the pressure at that range is below the background, by Fujita's (1952) profile."""
    core_radii = range_km / CORE_RADIUS_KM
    return CORE_SHARE * (BACKGROUND_HPA - fix.pressure_hpa) / np.sqrt(1 + core_radii**2)


def _storm_cloud(fix: SimulatedFix, elapsed_h: float, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Cloud from 0 to 1: a core with spiral bands, wider and deeper in a stronger storm, and an eye in a typhoon."""
    range_km = distance_km(fix.latitude, fix.longitude, latitude, longitude)
    azimuth_rad = bearing_rad(fix.latitude, fix.longitude, latitude, longitude)
    size_km = 60 + 4 * fix.wind_ms
    depth = min(1.0, 0.5 + fix.wind_ms / 90)
    core = np.exp(-((range_km / size_km) ** 4))
    spiral = np.cos(2 * azimuth_rad - range_km / 70 + elapsed_h / 3).clip(0)
    bands = np.exp(-range_km / (2 * size_km)) * spiral
    cloud = depth * (core + bands).clip(0, 1)
    if fix.wind_ms > EYE_ABOVE_MS:
        eye = np.exp(-((range_km / EYE_RADIUS_KM) ** 2))
        cloud = cloud * (1 - eye)
    return cloud


def season_active_at(time: datetime) -> Season:
    """Two storms that are a day and a half old then: one bound for Taiwan, and one about to cross the date line."""
    born_at = cycle_of(time) - timedelta(hours=36)
    bound_for_taiwan = Storm(
        "Simgolf",
        born_at,
        latitude=22.3,
        longitude=124.0,
        north_deg_per_h=0.05,
        east_deg_per_h=-0.13,
        peak_ms=48,
        landfall_h=73,
        off_cycle_fix_h=24 + 5 / 60,
    )
    near_date_line = Storm(
        "Simhotel",
        born_at,
        latitude=17.0,
        longitude=-181.0,
        north_deg_per_h=0.04,
        east_deg_per_h=-0.2,
        peak_ms=45,
        basin="EP",
    )
    season = Season(born_at, storms=0)
    season.first_number = 21
    season.storms = [bound_for_taiwan, near_date_line]
    return season


DEMO_SEASON = Season(datetime(2021, 7, 20))
SEASONS = {"demo": DEMO_SEASON, "transfer": Season(DEMO_SEASON.start, storms=4).with_other_basins()}
