"""What is particular to the route tables of Furuno's chart systems."""

from itertools import pairwise

import pandas as pd

from schemas.errors import RefusedError
from tasks.voyage.routes.unread import bears_on_passage

CLOCK_PARTS = ("YEAR", "MONTH", "DAY", "HOUR", "MINUTE")
LEG_NOTE = "Each row's leg type and speed are taken to be those of the leg that starts there; check that they are."


def furuno_settings(titles: list[str], separator: str) -> dict[str, str]:
    """The settings above the header, where lines of names and of values alternate. Any other table has none."""
    rows = [[cell.strip().upper() for cell in title.split(separator) if cell.strip()] for title in titles]
    rows = [row for row in rows if row]
    settings: dict[str, str] = {}
    for names, values in pairwise(rows):
        if names[0][0].isalpha() and not values[0][0].isalpha():
            settings.update(zip(names, values, strict=False))
    return settings if "ETD_YEAR" in settings else {}


def with_furuno_times(cells: pd.DataFrame, settings: dict[str, str]) -> pd.DataFrame:
    """The cells with the settings' departure and arrival, each at the waypoint that it is for."""
    cells = cells.copy()
    for kind, usual_number in (("ETD", 1), ("ETA", len(cells))):
        year, month, day, hour, minute = (settings.get(f"{kind}_{part}", "") for part in CLOCK_PARTS)
        if not year.strip("0"):
            continue
        number = settings.get(f"{kind}WPNO", str(usual_number))
        lines = {str(each): line for each, line in enumerate(cells.index, start=1)}
        if number not in lines:
            raise RefusedError(f"Its {kind}WPNO, {number[:20]!r}, is no point of the route; correct it.")
        cells.loc[lines[number], kind.lower()] = f"{year}-{month}-{day} {hour}:{minute}"
    return cells


def unread_settings(settings: dict[str, str]) -> list[str]:
    return [name for name in settings if bears_on_passage(name) and not name.startswith(("ETD_", "ETA_"))]
