"""SHIPS's file for the western Pacific."""

from tasks.simulation import files
from tasks.simulation.archives import Archives


def answer(stand_in: Archives, path: str) -> bytes | None:
    if path != "WP/lsdiagw_1990_2021_5day.txt":
        return None
    return files.ships_text(stand_in.season).encode()
