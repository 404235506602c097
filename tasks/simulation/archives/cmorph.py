"""CMORPH's hourly rain."""

import re
from datetime import datetime, timedelta

from schemas.units import utc_now
from tasks.simulation import files
from tasks.simulation.archives import Archives, month_start

DELAY = timedelta(days=105)
# It rains under cloud that is colder than this, and harder the colder it is.
RAIN_BELOW_K = 235
KELVIN_PER_MM_H = 2


def answer(stand_in: Archives, path: str) -> bytes | None:
    match = re.fullmatch(r"hourly/0\.25deg/[\d/]+/CMORPH_V1\.0_ADJ_0\.25deg-HLY_(\d{10})\.nc", path)
    if not match:
        return None
    time = datetime.strptime(match[1], "%Y%m%d%H")
    if time > month_start(utc_now() - DELAY):
        return None
    infrared_k = stand_in.season.infrared_k(time, files.CMORPH_LATITUDES[:, None], files.CMORPH_LONGITUDES)
    rain_mm_h = (RAIN_BELOW_K - infrared_k).clip(0) / KELVIN_PER_MM_H
    return files.written_bytes(lambda target: files.write_cmorph(target, time, rain_mm_h))
