"""Signs that a table's rows are not quite the route that its author meant."""

import pandas as pd

from schemas.times import is_only_a_day

COMMENT = r"#|//"


def doubt_notes(cells: pd.DataFrame, header_count: int) -> list[str]:
    """`cells` is indexed by line. `header_count` is how often the header's line comes in the file."""
    notes = []
    if header_count > 1:
        notes.append(f"The header comes {header_count:,} times, and the rows under them all are sailed as one route.")

    is_commented = cells["name"].str.match(COMMENT) | cells["id"].str.match(COMMENT)
    if is_commented.any() and not is_commented.all():
        notes.append(f"Line {is_commented.idxmax()} looks like a comment, but its point is part of the route.")

    is_numbered = cells["id"].str.fullmatch(r"[0-9]{1,9}").all()
    if is_numbered and not cells["id"].astype(int).is_monotonic_increasing:
        notes.append("The points' numbers are out of order. They are sailed in the order of their lines.")

    times = pd.concat([cells["eta"], cells["etd"]])
    days = [time for time in times[~times.str.contains(":")].unique() if is_only_a_day(time)]
    if days:
        notes.append(f"The time {days[0]!r} has no hour, so it is taken for 00:00 UTC.")
    return notes
