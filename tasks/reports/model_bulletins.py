"""Which bulletin shows each model's forecasts."""

from collections.abc import Callable

import pandas as pd

from tasks.modelling.forecast import Issued
from tasks.reports.bulletin import Bulletin
from tasks.reports.fans import intensity_bulletin
from tasks.reports.winds import wind_bulletin
from warehouse.home import Home

# By the model's name. Each takes what the model issued, and the rows of wind_risk that were issued with it.
MODEL_BULLETINS: dict[str, Callable[[Home, Issued, pd.DataFrame], Bulletin]] = {
    "madiff": wind_bulletin,
    "tcdm": intensity_bulletin,
}
