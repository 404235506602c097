"""What every ERA5 layout is reduced to: values at the cell nearest each waypoint."""

from dataclasses import dataclass, field

import pandas as pd

# The 10 m wind's east and north parts, the 2 m temperature and the mean sea-level pressure.
WANTED_VARIABLES = ("u10", "v10", "t2m", "msl")
# ECMWF's streams of monthly means.
MONTHLY_STREAMS = ("moda", "mnth", "edmo", "edmm")


@dataclass
class Extract:
    """What one file, or one member of a zip, holds."""

    # Every variable, wanted or not.
    variables: list[str]
    # True or False where the file says whether it holds monthly means.
    is_monthly: bool | None = None
    times: pd.DatetimeIndex = field(default_factory=lambda: pd.DatetimeIndex([]))
    # waypoint_id, time, expver (ECMWF's version; NaN if not given) and some of WANTED_VARIABLES, in the file's units.
    samples: list[pd.DataFrame] = field(default_factory=list)
