"""CMA's live feed: one storm's fixes, wind radii and the forecast issued at each."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from schemas.errors import RefusedError
from schemas.geo import wrap_longitude
from schemas.tables import ADVISORIES
from schemas.tables.live import QUADRANTS, RADII
from tasks.sources.advisories import advisory_batch
from tasks.sources.base import Batch, Context, Source
from tasks.sources.formats.text import read_text

THRESHOLDS_KT = {"30KTS": 34, "50KTS": 50, "64KTS": 64}


def unwrapped(text: str, key: str) -> Any:
    """A reply is JSON inside a call, in one pair of parentheses or two."""
    try:
        return json.loads(text[text.index("{") : text.rindex("}") + 1])[key]
    except (ValueError, KeyError):
        raise RefusedError(f"It is not a reply of CMA's feed with a {key} in it; check cma_live_url.") from None


def track_id(feed_id: int) -> str:
    """A storm's number changes when it is named, and the feed's own id does not."""
    return f"nmc-{int(feed_id)}"


def read(path: Path, context: Context) -> Batch:
    feed_id, name, _, number, _, depression_number, _, _, points = unwrapped(read_text(path), "typhoon")[:9]
    rows = pd.DataFrame(row for point in points for row in _rows(point))
    if rows.empty:
        raise RefusedError("Its storm has no fix yet; try again later.")
    name = (name or "").strip().capitalize()
    rows = rows.drop_duplicates(["is_forecast", "issued_at", "lead_h"], keep="last").assign(
        agency="CMA",
        track_agency="CMA",
        track_id=track_id(feed_id),
        agency_number=str(number or depression_number or "") or None,
        name=None if name in ("", "Nameless") else name,
        season=rows["issued_at"].min().year,
        longitude=wrap_longitude(rows["longitude"]),
        wind_averaging_min=2,
        is_tropical=True,
        gale_kt=30,
    )
    return advisory_batch("cma-live", rows)


def _rows(point: list) -> Iterator[dict]:
    """The fix, then each lead of its forecast. The feed gives longitude before latitude."""
    issued_at, radii = datetime.strptime(point[1], "%Y%m%d%H%M"), dict.fromkeys(RADII, np.nan)
    for label, *radii_km in (each for each in point[10] or () if each[0] in THRESHOLDS_KT and any(each[1:5])):
        radii |= {
            f"r{THRESHOLDS_KT[label]}_{name}_km": float(km) for name, km in zip(QUADRANTS, radii_km, strict=False)
        }
    yield {"is_forecast": False, "issued_at": issued_at, "lead_h": 0, **_values(*point[4:8]), **radii}
    if forecast := (point[11] or {}).get("BABJ"):
        yield {"is_forecast": True, "issued_at": issued_at, "lead_h": 0, **_values(*point[4:8])}
        yield from (
            {"is_forecast": True, "issued_at": issued_at, "lead_h": int(lead[0]), **_values(*lead[2:6])}
            for lead in forecast
        )


def _values(longitude: float, latitude: float, pressure_hpa: float | None, wind_ms: float | None) -> dict:
    known = {"pressure_hpa": float(pressure_hpa or 0) or np.nan, "wind_ms": float(wind_ms or 0) or np.nan}
    return {"latitude": float(latitude), "longitude": float(longitude), **known}


SOURCE = Source("cma-live", ADVISORIES, read)
