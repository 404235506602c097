"""A stand-in for ECMWF's open data: simulated ensemble tracks of a simulated season, in ECMWF's BUFR template."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import numpy as np

from schemas.geo import wrap_longitude
from schemas.period import CYCLE_H, HOUR
from schemas.tables.ensembles import FIRST_UNFORMED_NUMBER, WHOLE_RUN_SYSTEMS
from schemas.units import utc_now
from tasks.simulation.weather import Season, Storm

PATH = re.compile(r"(?P<day>\d{8})/(?P<hour>00|12)z/ifs/0p25/enfo/(?P=day)(?P=hour)0000-360h-enfo-tf\.bufr")
PUBLISHED_AFTER = 7.5 * HOUR
MEMBER_COUNT = 51
LEADS_H = np.arange(0, 241, CYCLE_H)
BASIN_LETTERS = {"WP": "W", "EP": "E", "NA": "L", "NI": "B"}
# The standard deviation of a member's error in position, for each hour of its lead.
ERROR_DEG_PER_H = 0.012
# A model's winds are weaker than the storm's.
WIND_SHARE = 0.8
# WMO's sequence for a tropical cyclone's track, and a version of the tables that has it.
TRACK_TEMPLATE = 316082
TABLES_VERSION = 35
ECMWF = 98


@dataclass(frozen=True)
class System:
    """One message. Each array is member by LEADS_H, and NaN where the member lacks the system."""

    system_id: str
    latitude: np.ndarray
    longitude: np.ndarray
    wind_ms: np.ndarray


class EnsembleService:
    def __init__(self, season: Callable[[], Season]) -> None:
        self._season = season

    def answer(self, path: str) -> bytes | None:
        match = PATH.fullmatch(path)
        if not match:
            return None
        run_at = datetime.strptime(match["day"] + match["hour"], "%Y%m%d%H")
        if utc_now() < run_at + PUBLISHED_AFTER:
            return None
        return run_file(run_at, tuple(self._season().storms))


@lru_cache(maxsize=4)
def run_file(run_at: datetime, storms: tuple[Storm, ...]) -> bytes:
    """A whole run: every member has each storm of the next ten days, and a few have lows that come to nothing."""
    random = np.random.default_rng(int(f"{run_at:%Y%m%d%H}"))
    systems = [_tracked(storm, number, run_at, random) for number, storm in enumerate(storms, start=1)]
    systems += [_weak_low(number) for number in range(WHOLE_RUN_SYSTEMS)]
    return b"".join(message(run_at, system) for system in systems if np.isfinite(system.wind_ms).any())


def _tracked(storm: Storm, number: int, run_at: datetime, random: np.random.Generator) -> System:
    fixes = [storm.fix(run_at + int(lead_h) * HOUR) for lead_h in LEADS_H]
    states = [(fix.latitude, fix.longitude, fix.wind_ms) if fix else (np.nan,) * 3 for fix in fixes]
    latitude, longitude, wind_ms = np.transpose(states)
    north_deg, east_deg = ERROR_DEG_PER_H * LEADS_H * random.standard_normal((2, MEMBER_COUNT, 1))
    wind_shares = WIND_SHARE * random.uniform(0.8, 1.2, (MEMBER_COUNT, 1))
    own_number = number if fixes[0] else FIRST_UNFORMED_NUMBER + WHOLE_RUN_SYSTEMS + number
    system_id = f"{own_number:02d}{BASIN_LETTERS[storm.basin]}"
    return System(system_id, latitude + north_deg, wrap_longitude(longitude + east_deg), wind_shares * wind_ms)


def _weak_low(number: int) -> System:
    """One member's low in the central Pacific, which lasts a day."""
    is_there = np.full((MEMBER_COUNT, len(LEADS_H)), np.nan)
    # A run is known to reach as far as its longest track, so the first low lasts throughout.
    is_there[number, (LEADS_H <= 24) | (number == 0)] = 1
    return System(f"{FIRST_UNFORMED_NUMBER + number}C", 10 * is_there, (5 * number - 170) * is_there, 9 * is_there)


def message(run_at: datetime, system: System) -> bytes:
    """The system as one compressed message, with its radii and pressures missing."""
    # Imported here because it loads a large library, which most commands never need.
    import eccodes

    member_count = len(system.wind_ms)
    last_step = int(np.flatnonzero(np.isfinite(system.wind_ms).any(axis=0)).max(initial=1))
    heading = {"masterTablesVersionNumber": TABLES_VERSION, "bufrHeaderCentre": ECMWF, "compressedData": 1}
    time = {"year": run_at.year, "month": run_at.month, "day": run_at.day, "hour": run_at.hour, "minute": 0}
    handle = eccodes.codes_bufr_new_from_samples("BUFR4")
    for key, value in (heading | {"numberOfSubsets": member_count}).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_array(handle, "inputDelayedDescriptorReplicationFactor", [last_step])
    eccodes.codes_set(handle, "unexpandedDescriptors", TRACK_TEMPLATE)
    for key, text_or_number in (time | {"stormIdentifier": system.system_id, "longStormName": "SIMULATED"}).items():
        eccodes.codes_set(handle, key, text_or_number)
    eccodes.codes_set_array(handle, "ensembleMemberNumber", np.arange(1, member_count + 1))

    for step in range(last_step + 1):
        if step:
            eccodes.codes_set(handle, f"#{step}#timePeriod", int(LEADS_H[step]))
        # The first position is the observed centre, and each step's second is that of its strongest wind.
        centre = 2 * step + 2
        keys = f"#{centre}#latitude", f"#{centre}#longitude", f"#{step + 1}#windSpeedAt10M"
        for key, values in zip(keys, (system.latitude, system.longitude, system.wind_ms), strict=True):
            eccodes.codes_set_array(handle, key, np.nan_to_num(values[:, step], nan=eccodes.CODES_MISSING_DOUBLE))
    eccodes.codes_set(handle, "pack", 1)
    content = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return content
