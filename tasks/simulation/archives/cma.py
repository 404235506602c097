"""CMA's best tracks."""

from datetime import datetime

from schemas.units import utc_now
from tasks.simulation import files
from tasks.simulation.archives import Archives


def answer(stand_in: Archives, path: str) -> bytes | None:
    year = stand_in.season.start.year
    published_at = datetime(year + 1, 4, 1)
    if path != f"CH{year}BST.txt" or utc_now() <= published_at:
        return None
    return files.cma_text(stand_in.season).encode()
