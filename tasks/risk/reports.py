"""What the agencies have said of storms, read from the warehouse as plain records."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

import numpy as np

from schemas.period import WARNING_DELAY, Period
from schemas.tables.live import SEAS_RADII
from schemas.tables.tracks import RADII, THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS
from schemas.winds import share_of_one_minute
from warehouse.query import Connection, rows_of

# The other sources' fixes are in advisories too, with the time at which each was received.
ARCHIVE_FIXES = """
    FROM tracks WHERE source NOT IN ('atcf', 'advisory', 'cma-live') AND time BETWEEN ? AND ?
    ORDER BY time, source, track_id, agency
"""
# NHC's archive is downloaded too, but long after its forecasts were issued.
ADVISORIES = """
    SELECT advisories.*, name, coalesce(origin LIKE 'http%' AND loads.source != 'nhc-archive', false) AS is_from_feed
    FROM advisories LEFT JOIN loads USING (load_id)
    LEFT JOIN (SELECT track_id, arg_max(name, time) AS name FROM tracks GROUP BY track_id) USING (track_id)
    WHERE issued_at BETWEEN ? AND ? ORDER BY issued_at, agency, track_id, is_forecast, revision, lead_h
"""
# A fix that one look saw as the latest, and the next as the one before, has its wind from the first.
INVESTS = """
    SELECT track_id, fix_at, latitude, longitude, max(wind_ms) AS wind_ms, min(checked_at) AS received_at
    FROM (
        SELECT track_id, checked_at, fix_at, latitude, longitude, wind_ms FROM listings WHERE state = 'invest'
        UNION ALL
        SELECT track_id, checked_at, previous_fix_at, previous_latitude, previous_longitude, NULL FROM listings
    )
    WHERE fix_at BETWEEN ? AND ? GROUP BY ALL ORDER BY ALL
"""
EXTRATROPICAL_CATEGORY = 9
# As in advisories, a subtropical storm and one of unknown kind count as tropical.
TROPICAL_STATUSES = ("tropical", "subtropical", None)


@dataclass(frozen=True)
class WindRadii:
    # The 1-minute wind that each row of `radii_km` is for.
    winds_ms: np.ndarray
    # Wind by quadrant; NaN where unreported.
    radii_km: np.ndarray
    eyewall_km: float


@dataclass(frozen=True)
class WarnedSeas:
    """What a warning says of the seas. What it does not say is NaN."""

    time: datetime
    # A wave height, and how far it reaches in each quadrant.
    height_m: float
    radii_km: np.ndarray
    highest_m: float

    @property
    def has_radii(self) -> bool:
        return bool((self.radii_km > 0).any())


@dataclass(frozen=True)
class Fix:
    """A storm at one time, analysed or forecast."""

    time: datetime
    latitude: float
    longitude: float
    # The 1-minute wind; None if the agency gave none.
    wind_ms: float | None
    pressure_hpa: float | None = None
    is_tropical: bool = True
    radii: WindRadii | None = None
    # True if the agency gave no wind, and `wind_ms` is our own estimate.
    is_wind_estimated: bool = False


@dataclass(frozen=True)
class AgencyReport:
    """One statement by one agency: a single fix, or a warning with its forecast."""

    storm_id: str
    track_id: str
    # Who numbered the track. Two ids from one catalogue are two storms.
    catalogue: str
    agency: str
    name: str | None
    fixes: tuple[Fix, ...]
    published_at: datetime
    # The agency's wind as a share of the 1-minute wind.
    share_of_one_minute: float = 1.0
    is_best_track: bool = False
    is_warning: bool = False
    received_at: datetime = datetime.min
    is_from_feed: bool = False
    next_due_at: datetime | None = None
    is_final: bool | None = None
    # "invest", "formation" or "cancelled", for what is not yet a storm.
    disturbance: str | None = None
    seas: WarnedSeas | None = None

    @property
    def issued_at(self) -> datetime:
        return self.fixes[0].time

    @property
    def known_at(self) -> datetime:
        """When a feed delivered it. An archive was loaded long after, so it counts from when it was published."""
        return self.received_at if self.is_from_feed else self.published_at


def read_reports(connection: Connection, period: Period) -> list[AgencyReport]:
    """The reports issued in the period, its end included, in the order of their issue."""
    bounds = [period.start, period.end]
    reports = [_archive_report(row) for row in rows_of(connection, ARCHIVE_FIXES, bounds)]
    reports += [_invest_report(row) for row in rows_of(connection, INVESTS, bounds)]
    for _, leads in groupby(rows_of(connection, ADVISORIES, bounds), key=_advisory_key):
        reports.append(_advisory_report(list(leads)))
    return sorted(reports, key=lambda report: report.issued_at)


def _advisory_key(row: dict) -> tuple:
    return row["issued_at"], row["agency"], row["track_id"], row["is_forecast"], row["revision"]


def _one_minute_ms(wind_ms: float | None, share: float) -> float | None:
    return None if wind_ms is None else wind_ms / share


def _archive_report(row: dict) -> AgencyReport:
    share = share_of_one_minute(row["agency"], row["wind_averaging_min"])
    # Rows of format 1 have CMA's category and no status.
    is_tropical = row["category"] != EXTRATROPICAL_CATEGORY and row["status"] in TROPICAL_STATUSES
    wind_ms = _one_minute_ms(row["wind_ms"], share)
    radii = _wind_radii(row, THRESHOLDS_KT[0], share)
    fix = Fix(row["time"], row["latitude"], row["longitude"], wind_ms, row["pressure_hpa"], is_tropical, radii)
    return AgencyReport(
        storm_id=row["storm_id"],
        track_id=row["track_id"],
        catalogue=row["source"],
        agency=row["agency"],
        name=row["name"],
        fixes=(fix,),
        published_at=row["time"] + WARNING_DELAY,
        share_of_one_minute=share,
        is_best_track=row["is_best_track"],
    )


def _invest_report(row: dict) -> AgencyReport:
    return AgencyReport(
        storm_id=row["track_id"],
        track_id=row["track_id"],
        catalogue="disturbances",
        agency="NHC" if row["track_id"][:2] in ("AL", "EP", "CP") else "JTWC",
        name=None,
        fixes=(Fix(row["fix_at"], row["latitude"], row["longitude"], row["wind_ms"], is_tropical=False),),
        published_at=row["fix_at"] + WARNING_DELAY,
        received_at=row["received_at"],
        is_from_feed=True,
        disturbance="invest",
    )


def _advisory_report(leads: list[dict]) -> AgencyReport:
    first = leads[0]
    share = share_of_one_minute(first["agency"], first["wind_averaging_min"])
    catalogue = "cma-live" if first["agency"] == "CMA" else "atcf"
    return AgencyReport(
        storm_id=first["storm_id"],
        track_id=first["track_id"],
        catalogue="disturbances" if first["alert"] else catalogue,
        agency=first["agency"],
        name=first["name"],
        fixes=tuple(_advisory_fix(lead, share) for lead in leads),
        published_at=first["published_at"] or first["issued_at"] + WARNING_DELAY,
        share_of_one_minute=share,
        is_warning=first["is_forecast"],
        received_at=first["received_at"],
        is_from_feed=first["is_from_feed"],
        next_due_at=first["next_due_at"],
        is_final=first["is_final"],
        disturbance=first["alert"],
        seas=_warned_seas(first),
    )


def _warned_seas(row: dict) -> WarnedSeas | None:
    height_m, highest_m, *radii_km = (row[name] for name in ("seas_m", "highest_seas_m", *SEAS_RADII))
    if not highest_m and not any(radii_km):
        return None
    # NHC gives its radii for the time of sending, and JTWC its highest seas for the cycle.
    sent_at = row["published_at"] or row["issued_at"]
    time = sent_at if any(radii_km) else row["issued_at"]
    return WarnedSeas(time, height_m or np.nan, np.array(radii_km, float), highest_m or np.nan)


def _wind_radii(row: dict, gale_kt: int, share: float) -> WindRadii | None:
    if all(row[name] is None for name in RADII):
        return None
    winds_ms = np.array([gale_kt, *THRESHOLDS_KT[1:]]) / KNOTS_PER_MS / share
    radii_km = np.array([row[name] for name in RADII], float).reshape(len(THRESHOLDS_KT), -1)
    return WindRadii(winds_ms, radii_km, row["eyewall_km"] or np.nan)


def _advisory_fix(row: dict, share: float) -> Fix:
    radii = _wind_radii(row, row["gale_kt"], share)
    wind_ms = _one_minute_ms(row["wind_ms"], share)
    is_tropical = row["is_tropical"] is not False
    return Fix(row["valid_at"], row["latitude"], row["longitude"], wind_ms, row["pressure_hpa"], is_tropical, radii)
