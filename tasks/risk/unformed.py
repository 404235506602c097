"""The storms that have not formed at one time, as extra rows of the scenarios. docs/unformed.md has the rules."""

import zlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import numpy as np

from model.risk import genesis
from model.risk.climate import BASINS, fitted_climate, values_at
from model.risk.exposure import Scenarios
from model.risk.invests import Invest, invest_onsets
from model.risk.members import Calibration, Members, beliefs, fitted_calibration, perturbed_lives, share_out
from model.risk.scenarios import GALE_MS, Course
from model.risk.young_storms import Nursery, Onsets
from schemas.period import CHECK_LASTS, HOUR, WARNING_DELAY, cycle_of
from schemas.tables.ensembles import ECMWF_CREDIT
from tasks.risk.coverage import Voucher
from tasks.risk.ensemble_runs import EnsembleRun
from tasks.risk.storm import Input
from tasks.sources.geography import is_land


@dataclass(frozen=True)
class _Believed:
    """The members' tracks that are drawn, with a row for each scenario that has one."""

    tracks: Members
    owners: np.ndarray

    def owners_with(self, course: Course, run_age_h: float) -> np.ndarray:
        """The scenarios in which that system blows a gale."""
        has_gale = self.tracks.wind_ms.max(axis=1) >= GALE_MS
        return np.unique(self.owners[has_gale & self.tracks.are_of(course, run_age_h)])


@dataclass(frozen=True, eq=False)
class Unformed:
    """The storms that may form after the last cycle whose storms are known."""

    at: datetime
    # The moment up to which warnings were known, and by basin what shows that there was no other storm then.
    judged_at: datetime
    vouchers: dict[str, Voucher]
    # The storms that have scenarios of their own, and so must not be drawn again from the ensemble.
    formed: list[Course] = field(default_factory=list)
    invests: list[Invest] = field(default_factory=list)
    run: EnsembleRun | None = None
    calibration: Calibration = field(default_factory=fitted_calibration)
    _drawn: dict[str, list[Scenarios]] = field(default_factory=dict, init=False, repr=False)

    @property
    def input(self) -> Input:
        if self.run is None:
            return Input("the climatology")
        source = "ECMWF's ensemble, calibrated"
        if not self.run.is_current(self.at):
            source = "an old run of ECMWF's ensemble, and the climatology"
        return Input(source, round(self.run.age_h(self.at), 1))

    @property
    def notes(self) -> list[str]:
        """What a reader of the chances must be told of them."""
        if self.run is None:
            return [
                "No recent run of ECMWF's ensemble is stored, so storms not yet formed count at their usual rate for "
                "the place and season. One that is about to form is likelier than that."
            ]
        if self.run.is_current(self.at):
            return [ECMWF_CREDIT]
        stale = (
            f"The last stored run of ECMWF's ensemble is that of {self.run.run_at:%d %b %H:%M} UTC. Its storms are "
            "carried, and the climatology stands in for newer ones."
        )
        return [stale, ECMWF_CREDIT]

    def near(self, latitudes: np.ndarray, longitudes: np.ndarray) -> list[Scenarios]:
        """The sets of new storms that may reach any of the places."""
        basins = [basin for basin in BASINS if self.nursery(basin).may_reach(latitudes, longitudes)]
        drawn = [scenarios for basin in basins for scenarios in self.in_basin(basin)]
        return [scenarios for scenarios in drawn if scenarios.may_reach(latitudes, longitudes).any()]

    def in_basin(self, basin: str) -> list[Scenarios]:
        """The storms that may form in the basin: a set from each source that has any. The same inputs give the same."""
        if basin not in self._drawn:
            self._drawn[basin] = self._draw(basin)
        return self._drawn[basin]

    def nursery(self, basin: str) -> Nursery:
        return Nursery(fitted_climate(), basin, self._day_of_year, is_land)

    def candidates(self, basin: str) -> Members | None:
        """The run's tracks in the basin that blow within the horizon, and are no formed storm's."""
        if self._unformed_members is None:
            return None
        members = self._unformed_members
        is_in_basin = _basin_indices(*members.places_at(members.onset_steps)) == BASINS.index(basin)
        return members.select(is_in_basin) if is_in_basin.any() else None

    def predictors(self, members: Members) -> np.ndarray:
        assert self.run
        return members.predictors(fitted_climate(), self.run.run_at.timetuple().tm_yday)

    @property
    def _day_of_year(self) -> int:
        """That of the middle of the horizon."""
        return self.at.timetuple().tm_yday + 2

    @property
    def _run_age_h(self) -> float:
        return self.run.age_h(self.at) if self.run else 0.0

    @cached_property
    def _unformed_members(self) -> Members | None:
        if self.run is None:
            return None
        is_unformed = self.run.members.blow_within_horizon(self._run_age_h)
        for course in self.formed:
            is_unformed &= ~self.run.members.are_of(course, self._run_age_h)
        return self.run.members.select(is_unformed)

    def _draw(self, basin: str) -> list[Scenarios]:
        candidates = self.candidates(basin)
        # A run that has nothing at all in a basin may not have looked there.
        is_foreseen = candidates is not None and self.run is not None and self.run.is_current(self.at)
        drawn = self._from_climatology(basin, self.calibration.climate_share if is_foreseen else 1.0)
        believed = self._believed(basin, candidates) if candidates else None
        if believed:
            drawn += self._from_members(basin, believed)
        for invest in self.invests:
            if _basin_indices(np.array(invest.latitude), np.array(invest.longitude)) == BASINS.index(basin):
                drawn += self._from_invest(basin, invest, believed)
        return drawn

    def _from_climatology(self, basin: str, share: float) -> list[Scenarios]:
        """That share of the season's storms. A smaller share is a part of a larger one, so it is never the stormier."""
        nursery = self.nursery(basin)
        random = self._random(basin)
        voucher = self.vouchers.get(basin)
        is_archive = voucher is not None and voucher.is_archive
        unknown = genesis.shares_unknown(nursery.climate, basin, is_archive, self._cycle_age_h(voucher))
        onsets = genesis.seasonal_onsets(nursery.climate, basin, nursery.day_of_year, unknown, random)
        return _grown(nursery, onsets, np.arange(round(share * len(onsets.owners))), random)

    def _believed(self, basin: str, candidates: Members) -> _Believed | None:
        chances = beliefs(self.predictors(candidates), self.calibration.weights, candidates.least_beliefs)
        tracks, owners = share_out(candidates, chances, self._random(f"{basin} beliefs"))
        return _Believed(candidates.select(tracks), owners) if len(tracks) else None

    def _from_members(self, basin: str, believed: _Believed) -> list[Scenarios]:
        random = self._random(f"{basin} members")
        lives = perturbed_lives(believed.tracks, believed.owners, self._run_age_h, self.calibration, random)
        return [self.nursery(basin).scenarios(lives, random.standard_normal(len(lives.owners)))]

    def _from_invest(self, basin: str, invest: Invest, believed: _Believed | None) -> list[Scenarios]:
        """The invest's storm, in as many more scenarios as the members leave it short of its own chance."""
        nursery = self.nursery(basin)
        random = self._random(f"{invest.latitude} {invest.longitude}")
        onsets = invest_onsets(invest, nursery, random)
        taken = believed.owners_with(invest.course, self._run_age_h) if believed else np.array([], int)
        shortfall = max(len(onsets.owners) - len(taken), 0)
        free = np.flatnonzero(~np.isin(onsets.owners, taken))
        return _grown(nursery, onsets, free[:shortfall], random)

    def _cycle_age_h(self, voucher: Voucher | None) -> float:
        """The hours since the last cycle whose warnings had come out when the basin was last looked at."""
        looked_at = self.judged_at - (voucher.age_h * HOUR if voucher else CHECK_LASTS)
        return (self.at - cycle_of(looked_at - WARNING_DELAY)) / HOUR

    def _random(self, subject: str) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(f"{subject} {self.at:%Y%m%d%H}".encode()))


def _basin_indices(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    return values_at(fitted_climate().cell_basins, latitude, longitude)


def _grown(nursery: Nursery, onsets: Onsets, chosen: np.ndarray, random: np.random.Generator) -> list[Scenarios]:
    """The storms of the chosen onsets, if there are any. Each is the same whichever others are chosen."""
    if not len(chosen):
        return []
    lives = nursery.lives(onsets, random)
    size_deviates = random.standard_normal(len(onsets.owners))
    return [nursery.scenarios(lives.select(chosen), size_deviates[chosen])]
