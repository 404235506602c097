"""The one word that a voyage's answer opens with."""

from enum import StrEnum

# A chance over this share of the accepted one leaves little room for the next warning to be worse.
CAUTION_SHARE = 0.5


class Verdict(StrEnum):
    CLEAR = "clear"
    CAUTION = "caution"
    AVOID = "avoid"
    UNKNOWN = "unknown"


def verdict_of(status: str, chance: float | None, accepted_chance: float) -> Verdict:
    """A known danger is `avoid` whatever else is unknown, and only what is wholly assessed can be `clear`."""
    if chance is not None and chance > accepted_chance:
        return Verdict.AVOID
    if chance is None or status != "assessed":
        return Verdict.UNKNOWN
    if chance > CAUTION_SHARE * accepted_chance:
        return Verdict.CAUTION
    return Verdict.CLEAR
