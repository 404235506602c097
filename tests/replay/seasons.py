"""`make replay`: 2022 and 2023 through the live feeds, a quarter at a time from new homes. It exits with 1 on a miss.

python -m tests.replay.seasons [FIRST_DAY LAST_DAY [SEED]]
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from itertools import pairwise
from multiprocessing import get_context

import numpy as np
import pandas as pd

from schemas.period import Period

# It points every service at a closed port.
from tests import conftest  # noqa: F401
from tests.replay.faults import FAULTS, UNDETECTABLE, spells
from tests.replay.run import FIRST_RUN, WAYPOINTS, replay

MAX_IN_DOUBT = 0.02
MIN_PROBES = 5000
# The peaks of the southern season and of the northern one. Faults on a quiet sea would cost time and probe nothing.
PEAKS = Period(datetime(2023, 2, 1), datetime(2023, 3, 16)), Period(datetime(2023, 8, 1), datetime(2023, 9, 8))


def peaks_within(start, end):
    return [peak & Period(start, end) for peak in PEAKS if peak.overlaps(Period(start, end))]


def replay_part(part):
    start, end, seed = part
    seeds = [seed, start.toordinal()]
    random = np.random.default_rng(seeds)
    faults = [spell for peak in peaks_within(start, end) for spell in spells(random, peak.start + FIRST_RUN, peak.end)]
    tally = replay(start, end, faults, seeds)
    print(
        f"{start:%Y-%m-%d} to {end:%Y-%m-%d}",
        *tally.missing,
        *tally.in_doubt,
        *tally.false_clears,
        sep="\n  ",
        flush=True,
    )
    return tally


def report(tallies):
    """Prints the figures, and returns whether they meet the targets."""
    counts = sum((tally.counts for tally in tallies), Counter())
    missing = sum(len(tally.missing) for tally in tallies)
    print(
        f"\n{counts['runs']:,} runs. Storms under warning: {counts['storm-runs under warning']:,}, missing {missing}.\n"
    )
    columns = {
        "assessed": ("whole", True),
        "not assessed": ("whole", False),
        "in a gap, assessed": ("gap", True),
        "in a gap, not assessed": ("gap", False),
    }
    basins = pd.DataFrame(
        {name: {basin: counts["basin-runs", basin, *key] for basin in WAYPOINTS} for name, key in columns.items()}
    )
    basins.loc["all"] = basins.sum()
    in_doubt = basins["not assessed"]["all"] / (basins["assessed"]["all"] + basins["not assessed"]["all"])
    print(f"{basins.to_string()}\nNot assessed, the archives' gaps aside: {in_doubt:.2%}\n")
    names = ("probes", "assessed", "false all-clears")
    faults = pd.DataFrame(
        {name: {", ".join(fault): counts["faults", fault, name] for fault in FAULTS} for name in names}
    )
    faults.loc["all"] = faults.sum()
    faults.loc["apart: every feed frozen"] = [counts["faults", UNDETECTABLE, name] for name in names]
    print(faults.to_string())
    is_safe = faults["probes"]["all"] >= MIN_PROBES and not faults["false all-clears"]["all"]
    return not missing and in_doubt <= MAX_IN_DOUBT and is_safe


def main(first_day="2022-01-01", last_day="2023-12-31", seed="0"):
    start, end = datetime.fromisoformat(first_day), datetime.fromisoformat(last_day) + pd.Timedelta(days=1)
    edges = sorted({start, *pd.date_range(start, end, freq="QS").to_pydatetime(), end})
    # The longest first: those with faults, and then those with NHC's season.
    parts = sorted(pairwise(edges), key=lambda part: (len(peaks_within(*part)), part), reverse=True)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        tallies = list(pool.map(replay_part, [(*part, int(seed)) for part in parts]))
    sys.exit(0 if report(tallies) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
