"""The stand-in's archives: one module for each source, which `services.py` finds itself.

The module `name` serves what is asked under `/name/`, which is where the setting `name_url` then leads. Its
`answer(stand_in, path)` is given the rest of the path, and returns the file, or None if the archive lacks it.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Protocol

from tasks.simulation.weather import Season


class Archives(Protocol):
    """What an archive may ask of the stand-in."""

    season: Season
    gridsat_edge: datetime | None

    @property
    def image(self) -> Callable[[datetime], bytes]: ...


def month_start(time: datetime) -> datetime:
    return datetime(time.year, time.month, 1)
