"""Fits model/risk/fits.json to the best tracks and NHC's forecasts in CYCLANE_HOME.

python -m tests.benchmarks.fit_scenarios
"""

from model.risk.fitted import FITS_FILE
from tests.benchmarks.fit_scenarios.whole import YEARS, fit, write
from warehouse.home import open_home
from warehouse.query import connect

with connect(open_home()) as connection:
    write(fit(connection, YEARS), FITS_FILE)
print(f"Wrote {FITS_FILE}")
