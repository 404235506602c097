"""Fits the last number of model/risk/seas.json: the gain that makes the chance of 4 m by a lead reliable.

The other numbers make one hour's chance right, given the true track. But a sea's highest hour is above a smooth
field's, and a forecast is smoother than its storm. So this replays NHC's advisories to 2019, one a day, at the buoys.

CYCLANE_HOME must hold HURDAT2 and those advisories, and REAL_DATA the folder ndbc/.

python -m tests.benchmarks.fit_sea_chances
"""

from dataclasses import replace

import numpy as np

from model.risk.seas import shipped_fit
from tasks.risk.seas import seas_of
from tests.benchmarks import sea_records
from tests.benchmarks.fit_seas import write_fit
from tests.benchmarks.seas import ADVISORY_CYCLES, replay
from warehouse.home import open_home
from warehouse.query import connect

YEARS = (2008, 2019)
GAINS = (1.0, 1.1, 1.2, 1.35)


def with_each_gain(storm):
    seas = seas_of(storm)
    return {gain: replace(seas, peak_m=seas.peak_m * gain / shipped_fit().scenario_gain) for gain in GAINS}


def main():
    home = open_home()
    with connect(home) as connection:
        storms_at_buoys = sea_records.storms_at_buoys(connection, *YEARS)
        cycles = [cycle for cycle in connection.execute(ADVISORY_CYCLES, YEARS).fetchall() if cycle[0].hour == 0]
        cases = replay(home, connection, storms_at_buoys, cycles, with_each_gain)
    seen = cases["truth"].sum()
    expected = [cases[gain].sum() for gain in GAINS]
    print(f"{len(cases.drop_duplicates(['track_id', 'at'])):,} advisories, with {seen:.0f} events over all leads")
    for gain, count in zip(GAINS, expected, strict=True):
        brier = ((cases[gain] - cases["truth"]) ** 2).mean()
        print(f"A gain of {gain}: expected over seen {count / seen:.2f}, Brier score {brier:.5f}")
    write_fit(replace(shipped_fit(), scenario_gain=np.interp(seen, expected, GAINS)))


if __name__ == "__main__":
    main()
