"""The storms that have not formed at one time, as extra rows of the scenarios."""

import zlib
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from model.risk import genesis
from model.risk.climate import BASINS, fitted_climate
from model.risk.exposure import Scenarios
from model.risk.young_storms import Nursery
from schemas.period import CHECK_LASTS, HOUR, WARNING_DELAY, cycle_of
from tasks.risk.coverage import Voucher
from tasks.risk.storm import Input
from tasks.sources.geography import is_land


@dataclass(frozen=True, eq=False)
class Unformed:
    """The storms that may form after the last cycle whose storms are known."""

    at: datetime
    judged_at: datetime
    vouchers: dict[str, Voucher]
    _drawn: dict[str, Scenarios | None] = field(default_factory=dict, init=False, repr=False)

    @property
    def input(self) -> Input:
        return Input("the climatology of 1980–2019")

    @property
    def notes(self) -> list[str]:
        return ["Storms not yet formed are drawn from the climatology alone, as no run of ECMWF's ensemble is stored."]

    def near(self, latitudes: np.ndarray, longitudes: np.ndarray) -> list[Scenarios]:
        """For each basin whose new storms may reach any of the places, those storms."""
        basins = [basin for basin in BASINS if self._nursery(basin).may_reach(latitudes, longitudes)]
        drawn = [self.in_basin(basin) for basin in basins]
        return [each for each in drawn if each and each.may_reach(latitudes, longitudes).any()]

    def in_basin(self, basin: str) -> Scenarios | None:
        """The storms that may form in the basin, or None if no scenario has one. The same inputs give the same."""
        if basin not in self._drawn:
            self._drawn[basin] = self._draw(basin)
        return self._drawn[basin]

    def _draw(self, basin: str) -> Scenarios | None:
        nursery = self._nursery(basin)
        random = np.random.default_rng(zlib.crc32(f"{basin} {self.at:%Y%m%d%H}".encode()))
        voucher = self.vouchers.get(basin)
        is_archive = voucher is not None and voucher.is_archive
        shares = genesis.shares_unknown(nursery.climate, basin, is_archive, self._cycle_age_h(voucher))
        onsets = genesis.seasonal_onsets(nursery.climate, basin, nursery.day_of_year, shares, random)
        if not len(onsets.hours):
            return None
        return nursery.scenarios(nursery.lives(onsets, random), random.standard_normal(len(onsets.hours)))

    def _cycle_age_h(self, voucher: Voucher | None) -> float:
        """The hours since the last cycle whose warnings had come out when the basin was last looked at."""
        looked_at = self.judged_at - (voucher.age_h * HOUR if voucher else CHECK_LASTS)
        return (self.at - cycle_of(looked_at - WARNING_DELAY)) / HOUR

    def _nursery(self, basin: str) -> Nursery:
        # The season is that of the middle of the horizon.
        day_of_year = self.at.timetuple().tm_yday + 2
        return Nursery(fitted_climate(), basin, day_of_year, is_land)
