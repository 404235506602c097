"""Every part fitted to the same years, and written as one file."""

import json
import re

import numpy as np

from tests.benchmarks.fit_scenarios import intensity, land, persistence, records, size, track

# The later years are kept for `cyclane evaluate risk`.
YEARS = (2008, 2019)
DECIMALS = 4


def fit(connection, years):
    best_tracks = records.read_best_tracks(connection, years)
    leads = records.verified(records.read_forecasts(connection, years), best_tracks)
    if leads.empty:
        raise SystemExit("This home lacks NHC's forecasts or their best tracks; use the one that `make fits` builds.")
    return {
        "about": {
            "data": f"NHC's forecasts, and NHC's and JTWC's best tracks, of {years[0]}-{years[1]}. Public domain.",
            "forecasts": leads["forecast"].nunique(),
            "command": "python -m tests.benchmarks.fit_scenarios",
        },
        "track": track.fit(leads),
        "persistence": persistence.fit(best_tracks),
        "intensity": intensity.fit(leads),
        **size.fit(best_tracks, leads),
        "land": land.fit(best_tracks),
    }


def write(fits, path):
    """As JSON, with each row of numbers on a line of its own."""
    text = json.dumps(_rounded(fits), indent=1)
    path.write_text(re.sub(r"\[[^][]*\]", lambda row: json.dumps(json.loads(row[0])), text) + "\n")


def _rounded(value):
    if isinstance(value, dict):
        return {name: _rounded(each) for name, each in value.items()}
    return np.round(value, DECIMALS).tolist() if isinstance(value, float | np.ndarray) else value
