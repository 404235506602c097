"""One storm that has not ended: what its scenarios are drawn from, and those inputs in words."""

import zlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from model.risk import scenarios, size
from model.risk.exposure import Scenarios
from model.risk.motion import Motion
from model.risk.scenarios import Course, Outlook, Radii
from model.risk.vortex import fit_shape
from schemas.geo import position_text
from schemas.period import HOUR
from schemas.units import KNOTS_PER_MS
from tasks.risk.doubt import FASTEST_KM_PER_H, GROWTH_KM_PER_H, GrowingCircle
from tasks.risk.intensity import ModelledIntensity
from tasks.risk.merge import MergedStorm
from tasks.risk.reports import AgencyReport, Fix
from tasks.risk.state import State
from tasks.sources.geography import is_land


@dataclass(frozen=True)
class Input:
    """Where one part of a storm's scenarios comes from, in words."""

    source: str
    # None for what has no time of its own.
    age_h: float | None = None


@dataclass(frozen=True, eq=False)
class KnownStorm:
    """A storm as it is known at the time `at`."""

    merged: MergedStorm
    basin: str
    state: State
    at: datetime
    # Only for a storm with no official forecast.
    motion: Motion | None = None
    modelled: ModelledIntensity | None = None

    @property
    def storm_id(self) -> str:
        return self.merged.newest.storm_id

    @property
    def name(self) -> str:
        return self.merged.name

    @property
    def is_best_track(self) -> bool:
        return self.merged.newest.is_best_track

    @cached_property
    def outlook(self) -> Outlook:
        """What its scenarios are drawn from, under the forecast that is shown."""
        return self._outlook_under(self.merged.forecast)

    def _outlook_under(self, forecast: AgencyReport | None) -> Outlook:
        past = self._course(self.merged.past_track)
        track = self.merged.track_under(forecast)
        official = self._course(track) if forecast else None
        modelled = self.modelled if self.modelled and self.modelled.forecast is forecast else None
        return Outlook(
            past,
            day_of_year=self.at.timetuple().tm_yday,
            basin=self.basin,
            official=official,
            issued_h=self._hours(forecast.issued_at) if forecast else 0.0,
            is_by_nhc=forecast is not None and forecast.agency == "NHC",
            motion=self.motion,
            intensities=modelled.intensities if modelled else None,
            radii=self._radii(official or past, track[1:]),
            is_closed=self.state is State.CLOSED,
            is_wind_estimated=np.array([fix.is_wind_estimated for fix in self.merged.past_track]),
        )

    @cached_property
    def scenarios(self) -> Scenarios:
        """Its possible futures, shared equally among the agencies' forecasts. The same inputs give the same ones."""
        seed = zlib.crc32(f"{self.storm_id} {self.at:%Y%m%d%H}".encode())
        outlooks = [self.outlook, *map(self._outlook_under, self.merged.forecasts[1:])]
        drawn = [scenarios.sample(outlook, is_land, np.random.default_rng(seed)) for outlook in outlooks]
        return Scenarios.mixed(drawn)

    @cached_property
    def central(self) -> Scenarios:
        """The single-track forecast."""
        return scenarios.sample(self.outlook, is_land, None)

    @property
    def last_seen(self) -> str:
        fix = self.merged.fix
        wind_kt = (fix.wind_ms or 0) * KNOTS_PER_MS
        return f"{position_text(fix.latitude, fix.longitude)} with {wind_kt:.0f} kt on {fix.time:%d %b %H:%M} UTC"

    @property
    def sentence(self) -> str:
        closed = " Its agency has closed it, and it may still bring a gale." if self.state is State.CLOSED else ""
        return f"{self.name} was at {self.last_seen}.{closed}"

    @property
    def has_known_motion(self) -> bool:
        return bool(self.merged.forecast) or len(self.merged.past_track) > 1

    @cached_property
    def doubt(self) -> GrowingCircle:
        """Where it may be, if it is overdue."""
        if self.merged.forecast:
            guide = "is carried on its last forecast"
        elif self.has_known_motion:
            guide = "is carried on its last motion"
        else:
            guide = "its motion is not known"
        return GrowingCircle(
            f"{self.name} is overdue: no current warning on it has been read. It was last at {self.last_seen}, "
            f"and {guide}.",
            self.central.latitude[0],
            self.central.longitude[0],
            fix_age_h=self._age_h(self.merged.fix.time),
            growth_km_per_h=GROWTH_KM_PER_H if self.has_known_motion else FASTEST_KM_PER_H,
        )

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """Where its position, track, intensity and size come from."""
        track = self._track_input()
        return {
            "position": self._position_input(),
            "track": track,
            "intensity": self._official_intensity() if self.merged.forecast else self._unofficial_intensity(),
            "size": self._size_input(),
        }

    def _position_input(self) -> Input:
        newest = self.merged.newest
        quality = "best" if newest.is_best_track else "operational"
        return Input(f"{newest.agency} {quality} track", self._age_h(newest.issued_at))

    def _track_input(self) -> Input:
        if self.merged.forecast:
            return self._official_input()
        if self.motion:
            return Input("statistical, fitted to the stored best tracks")
        if self.has_known_motion:
            return Input("its last motion, with wide errors")
        return Input("its last position, with wide errors")

    def _size_input(self) -> Input:
        report = self.merged.size_report
        if report is None:
            return Input("an average storm's, as no radii are reported")
        return Input(f"{report.agency} wind radii", self._age_h(report.issued_at))

    def _official_input(self) -> Input:
        """The official forecasts, with the age of the oldest."""
        forecasts = self.merged.forecasts
        agencies = " and ".join(sorted(forecast.agency for forecast in forecasts))
        noun = "forecast" if len(forecasts) == 1 else "forecasts in equal shares"
        age_h = max(self._age_h(forecast.issued_at) for forecast in forecasts)
        return Input(f"{agencies} official {noun}, with the usual errors", age_h)

    def _official_intensity(self) -> Input:
        official = self._official_input()
        if not self.modelled or not self.modelled.forecast:
            return official
        guided = f"{self.modelled.forecast.agency} official forecast, with TCDM's errors"
        if len(self.merged.forecasts) == 1:
            return Input(guided, official.age_h)
        return Input(f"{guided}, and the other agencies' with the usual errors", official.age_h)

    def _unofficial_intensity(self) -> Input:
        if self.modelled:
            issued_h = float(self.modelled.intensities.hours[0])
            return Input("TCDM", abs(round(issued_h, 1)))
        if self.state is State.CLOSED:
            return Input("its last strength, fading")
        if scenarios.may_grow(self.outlook):
            return Input("its present strength, growing as such storms have")
        return Input("its present strength, with wide errors")

    def _hours(self, time: datetime) -> float:
        return (time - self.at) / HOUR

    def _age_h(self, time: datetime) -> float:
        return max(0.0, round(-self._hours(time), 1))

    def _course(self, fixes: list[Fix]) -> Course:
        return Course(
            hours=np.array([self._hours(fix.time) for fix in fixes]),
            latitude=np.array([fix.latitude for fix in fixes]),
            longitude=np.unwrap([fix.longitude for fix in fixes], period=360),
            wind_ms=np.array([fix.wind_ms for fix in fixes], float),
        )

    def _radii(self, course: Course, leads: list[Fix]) -> Radii | None:
        """The shapes that fit the latest analysed radii, then those of the forecast's leads."""
        analysed = [self.merged.size_report.fixes[0]] if self.merged.size_report else []
        fixes = [fix for fix in (*analysed, *leads) if fix.radii and (fix.radii.radii_km[0] > 0).any()]
        if not fixes:
            return None
        hours = np.array([self._hours(fix.time) for fix in fixes])
        shapes = []
        anomalies = []
        for fix, (north_ms, east_ms) in zip(fixes, course.motion_ms(hours), strict=True):
            assert fix.radii and fix.wind_ms
            state = fix.latitude, fix.wind_ms, north_ms, east_ms
            shapes.append(fit_shape(state, fix.radii.winds_ms, fix.radii.radii_km, fix.radii.eyewall_km))
            gale_km = np.nanmean(fix.radii.radii_km[0])
            anomalies.append(size.anomaly_of(self.basin, fix.wind_ms, fix.latitude, fix.radii.winds_ms[0], gale_km))
        winds_ms = np.array([fix.wind_ms for fix in fixes], float)
        return Radii(hours, winds_ms, np.array(anomalies), np.array(shapes).T)
