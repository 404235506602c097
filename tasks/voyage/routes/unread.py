"""Telling the user of the parts of a route's file that were not read."""

import re
from collections.abc import Iterable

from tasks.sources.formats.text import unread_note

PLACE_WORDS = {"lat", "latitude", "lon", "longitude", "position", "coordinates", "datum", "waypoint", "rtept", "trkpt"}
LEG_WORDS = {"geometry", "orthodrome", "loxodrome", "rhumb", "circle", "gc", "rl", "sail", "path", "radius", "reverse"}
SPEED_WORDS = {"speed", "velocity", "sog", "stw", "vmg", "knots", "kts", "kt", "kn"}
TIME_WORDS = {"time", "times", "timestamp", "date", "eta", "etd", "arrival", "departure", "depart", "schedule"}
ZONE_WORDS = {"zone", "timezone", "utc", "gmt", "local", "lt", "zd"}
WAIT_WORDS = {"stay", "wait", "waiting", "delay", "duration", "stopover", "layover"}
PASSAGE_WORDS = PLACE_WORDS | LEG_WORDS | SPEED_WORDS | TIME_WORDS | ZONE_WORDS | WAIT_WORDS
NOTE_ENDING = " in the route's file."
# Splits planned_speed, plannedSpeed and ETAWindow alike.
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def bears_on_passage(text: str) -> bool:
    """True if a name or a line looks as if it says something of position, geometry, speed or time."""
    return any(word.lower() in PASSAGE_WORDS for word in WORD.findall(text))


def unread_clause(notes: list[str]) -> str:
    """For a refusal that an unread part may explain: that part, in brackets after a space, or nothing."""
    unread = [note.removesuffix(NOTE_ENDING) for note in notes if note.endswith(NOTE_ENDING)]
    return f" ({unread[-1]})" if unread else ""


def unread_notes(names: Iterable[str]) -> list[str]:
    """A note that names each part once, if there are any. A long list is cut, so those that matter come first."""
    in_order = sorted(dict.fromkeys(names), key=bears_on_passage, reverse=True)
    return [note + NOTE_ENDING for note in unread_note(in_order)]
