from datetime import datetime

from tests.helpers import needs_data
from tests.replay.faults import RUN, Spell
from tests.replay.run import FIRST_RUN, replay

# Hilary forms and becomes a hurricane, beside Fernanda, Greg, and JTWC's Lan.
START, END = datetime(2023, 8, 16), datetime(2023, 8, 18, 12)
FAULTS = [
    ("empty", "lists"),
    ("frozen", "lists"),
    ("half-readable", "all"),
    ("late warnings", "all"),
    ("stale", "decks"),
]


@needs_data
def test_a_short_round_misses_no_storm_and_gives_no_false_all_clear():
    starts = [START + FIRST_RUN + (1 + 2 * number) * RUN for number in range(len(FAULTS))]
    tally = replay(
        START, END, [Spell(*fault, start, start + 2 * RUN, RUN) for fault, start in zip(FAULTS, starts, strict=True)]
    )
    assert (tally.missing, tally.in_doubt, tally.false_clears) == ([], [], [])
    assert tally.counts["storm-runs under warning"] > 20
    assert all(tally.counts["faults", fault, "probes"] for fault in FAULTS)
