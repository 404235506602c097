"""What a user may have meant by a name that is not stored."""

from collections.abc import Collection
from difflib import SequenceMatcher

MAX_CHOICES = 12
# More of a name would only slow the comparison.
MAX_COMPARED_CHARACTERS = 50


def nearest_names(given: str, names: Collection[str]) -> str:
    """The names as a list for a sentence, those most like the given one first."""
    compared = given.lower()[:MAX_COMPARED_CHARACTERS]

    def likeness(name: str) -> float:
        return SequenceMatcher(None, compared, name.lower()).ratio()

    ranked = sorted(sorted(set(names)), key=likeness, reverse=True)
    listed = ", ".join(ranked[:MAX_CHOICES])
    if len(ranked) > MAX_CHOICES:
        return f"{listed} and {len(ranked) - MAX_CHOICES:,} more"
    return listed
