"""The storms as the last live run knew them, with their maps. The home keeps it, so that a page draws nothing."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from warehouse.home import Home
from warehouse.store import Folder

FILE = "overview.json"


class Place(BaseModel):
    """A ship or a waypoint, at its place on a map."""

    kind: Literal["ship", "waypoint"]
    name: str
    x: float
    y: float


class OverviewMap(BaseModel):
    title: str
    width: int
    height: int
    # The sea, the land, the storms and their chances, as an <svg> element.
    svg: str
    # A page colours these by their latest chances.
    places: list[Place]


class StormSummary(BaseModel):
    name: str
    state: str
    latitude: float
    longitude: float
    wind_kt: float | None
    fix_at: datetime


class DatedInput(BaseModel):
    subject: str
    source: str
    # None for what has no time of its own.
    time: datetime | None


class Overview(BaseModel):
    issued_at: datetime
    # The one with most to watch comes first.
    maps: list[OverviewMap]
    # The maps' key: the colour of each chance of a gale, rising.
    colours: dict[float, str]
    storms: list[StormSummary]
    inputs: list[DatedInput]
    # Sentences on what is in doubt, and on all else.
    doubts: list[str]
    notes: list[str]


def store_overview(home: Home, overview: Overview) -> None:
    Folder(home.path).write(FILE, overview.model_dump_json().encode())


def read_overview(home: Home) -> Overview | None:
    """None if there is none that can be read. The next live run writes another."""
    try:
        return Overview.model_validate_json(Folder(home.path).read(FILE))
    except (FileNotFoundError, ValidationError):
        return None
