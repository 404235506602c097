"""The one line that Today opens with."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from flows.dashboard.freshness import is_stale
from flows.dashboard.words import age_text, count_text, time_text
from schemas.units import utc_now

# Stands for all the ships when their tables are damaged.
LOST_FLEET = "lost"
# What is said of one, and of several, the worst first.
CLAUSES = {
    ("ship", "avoid"): ("should change its plan", "should change their plans"),
    ("waypoint", "avoid"): ("is likely to have a gale", "are likely to have a gale"),
    ("ship", LOST_FLEET): ("the fleet cannot be read", ""),
    ("ship", "unknown"): ("is not fully assessed", "are not fully assessed"),
    ("waypoint", "unknown"): ("is not fully assessed", "are not fully assessed"),
    ("ship", "caution"): ("needs caution", "need caution"),
    ("waypoint", "caution"): ("may have a gale or high seas", "may have a gale or high seas"),
}
CLAUSES_IN_HEADING = 2
CURE = "Check that `cyclane serve` or the workers are running."


class Headline(NamedTuple):
    # avoid, unknown, caution or clear; stale; or plain, with nothing to watch.
    level: str
    heading: str
    detail: str


def headline(issued_at: datetime | None, ship_levels: list[str], waypoint_levels: list[str]) -> Headline:
    """It is `clear` only if the last live run is current, and found every ship and waypoint so."""
    counts = Counter([("ship", level) for level in ship_levels] + [("waypoint", level) for level in waypoint_levels])
    found = [key for key in CLAUSES if counts[key]]
    if issued_at is None or is_stale(issued_at):
        dangers = [_clause(key, counts[key]) for key in found if key[1] == "avoid"]
        return _out_of_date(issued_at, dangers)
    as_of = f"For the five days from {time_text(issued_at)}, {age_text(issued_at)} ago."
    if not counts:
        return Headline("plain", "There is no ship or waypoint to watch", as_of)
    if not found:
        return Headline("clear", "No cyclone threatens a ship or a waypoint", as_of)
    clauses = [_clause(key, counts[key]) for key in found]
    heading = ", and ".join(clauses[:CLAUSES_IN_HEADING]).capitalize()
    rest = [f"{clause.capitalize()}." for clause in clauses[CLAUSES_IN_HEADING:]]
    _, worst_level = found[0]
    worst_level = "unknown" if worst_level == LOST_FLEET else worst_level
    return Headline(worst_level, heading, " ".join([*rest, as_of]))


def _clause(key: tuple[str, str], count: int) -> str:
    noun, level = key
    singular, plural = CLAUSES[key]
    if level == LOST_FLEET:
        return singular
    return f"{count_text(count, noun)} {singular if count == 1 else plural}"


def _out_of_date(issued_at: datetime | None, dangers: list[str]) -> Headline:
    last_word = f"By the last assessment, {', and '.join(dangers)}. " if dangers else ""
    if issued_at is None:
        return Headline("stale", "Unknown: no live run has issued any chances yet", f"{last_word}This is no all-clear.")
    if issued_at > utc_now():
        heading = f"Out of step: the last chances are dated {time_text(issued_at)}"
        return Headline("stale", heading, f"{last_word}That is in the future, so check this machine's clock.")
    heading = f"Out of date: the last chances were issued {age_text(issued_at)} ago"
    return Headline("stale", heading, f"{last_word}Storms may have formed or turned since. {CURE}")
