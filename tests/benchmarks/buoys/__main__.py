"""The chances beside the gales that the buoys in CYCLANE_HOME measured. docs/scenarios.md has the results.

python -m tests.benchmarks.buoys AGENCY...

Each agency's reports are replayed alone: NHC for its forecasts, CMA for its best tracks, USA for JTWC's with radii.
"""

import sys

import numpy as np
import pandas as pd

from tests.benchmarks.buoys import forecasts, measured, passages
from warehouse.home import open_home
from warehouse.query import connect

THRESHOLDS_KT = (34, 50)
FIRST_TEST_YEAR = 2020
# By the waypoints' kind: HURDAT2's radii begin in 2004, and three of Taiwan's buoys in 2010.
FIRST_YEARS = {"open": 2004, "coastal": 2010}


def print_passages(peaks):
    """How many storms brought each wind to each buoy: by the vortex, as measured, and as converted."""
    winds_kt = peaks[["modelled_kt", "measured_kt"]].assign(converted_kt=peaks["measured_kt"] / peaks["read_share"])
    reached = pd.concat({kt: winds_kt >= kt for kt in THRESHOLDS_KT}, axis=1)
    counts = reached.groupby(peaks["waypoint_id"]).sum()
    counts.loc["all"] = counts.sum()
    print(f"\n{len(peaks)} passages within {passages.NEAR_KM} km, on the best track\n{counts.to_string()}")

    is_strong = winds_kt["modelled_kt"] >= THRESHOLDS_KT[1]
    share = winds_kt["converted_kt"][is_strong].sum() / winds_kt["modelled_kt"][is_strong].sum()
    print(
        f"In the {is_strong.sum()} with {THRESHOLDS_KT[1]} kt by the vortex, the converted wind was {share:.2f} of it"
    )


def comparisons(cases):
    """By name: the scenarios' winds, and the measured wind that they are set beside."""
    peaks_kt = np.stack(cases["peaks_kt"])
    read_share = cases["read_share"].to_numpy()
    return {
        "unconverted": (peaks_kt, cases["measured_kt"]),
        "as the buoy reads": (peaks_kt * read_share[:, None], cases["measured_kt"]),
        "1-minute at 10 m, near a storm": (peaks_kt, cases["storms_kt"] / read_share),
    }


def scores(chances, is_seen):
    """Skill is the Brier skill over the mean rate."""
    seen = is_seen.sum()
    skill = 1 - ((chances - is_seen) ** 2).mean() / is_seen.var() if seen else np.nan
    return {"expected": round(chances.sum()), "seen": seen, "ratio": chances.sum() / (seen or np.nan), "skill": skill}


def print_forecasts(agency, cases):
    years = np.where(cases["at"].dt.year < FIRST_TEST_YEAR, "before", "from") + f" {FIRST_TEST_YEAR}"
    rows = {}
    for (period, lead_h), own in cases.groupby([years, "lead_h"]):
        for name, (peaks_kt, seen_kt) in comparisons(own).items():
            for kt in THRESHOLDS_KT:
                rows[period, kt, name, lead_h] = scores((peaks_kt >= kt).mean(axis=1), seen_kt.to_numpy() >= kt)
    table = pd.DataFrame.from_dict(rows, orient="index").sort_index()
    print(f"\nFrom {agency}'s reports, at {cases['at'].nunique():,} times\n{table.round(2).to_string()}")


def main(agencies):
    home = open_home()
    with connect(home) as connection:
        buoys = measured.read_buoys(connection)
        winds_kt = measured.read_winds_kt(connection, buoys)
        modelled_winds = passages.read_modelled_winds(connection, buoys)
        print_passages(passages.peaks(modelled_winds, winds_kt).merge(buoys))

        began_at = passages.oldest_storm_near(modelled_winds, winds_kt)
        years = range(buoys["kind"].map(FIRST_YEARS).max(), winds_kt.index[-1].year + 1)
        for agency in agencies:
            by_year = [
                forecasts.read_cases(home, connection, buoys, winds_kt, began_at, year, agency) for year in years
            ]
            print_forecasts(agency, pd.concat(by_year).infer_objects().merge(buoys))


if __name__ == "__main__":
    main(sys.argv[1:])
