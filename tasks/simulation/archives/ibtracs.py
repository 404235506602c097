"""IBTrACS's lists, which all hold the same storms here."""

import re
from datetime import timedelta

from schemas.units import utc_now
from tasks.simulation import files
from tasks.simulation.archives import Archives

DELAY = timedelta(days=2)


def answer(stand_in: Archives, path: str) -> bytes | None:
    if not re.fullmatch(r"ibtracs\.\w+\.list\.v04r01\.csv", path):
        return None
    return files.ibtracs_text(stand_in.season, utc_now() - DELAY).encode()
