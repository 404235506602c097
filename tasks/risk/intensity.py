"""The current TCDM's members for a storm, as 1-minute winds: those that are stored, or else drawn now."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H
from model.risk.scenarios import Intensities
from schemas.errors import CyclaneError
from schemas.period import FIX_LASTS, Period, cycle_of
from schemas.units import KNOTS_PER_MS
from schemas.winds import share_of_one_minute
from tasks.console import log
from tasks.modelling.registry import has_files, read_files
from tasks.risk.merge import MergedStorm
from warehouse.home import Home
from warehouse.query import Connection

# A model of 1-minute winds comes first, as it needs no conversion.
MODELS = """
    SELECT model_id, target_source, least(train_start, validate_start), greatest(train_end, validate_end) FROM models
    WHERE model = 'tcdm' AND is_current ORDER BY target_source != 'USA', target_source
"""
HORIZON = timedelta(hours=HORIZON_H)
STORED = """
    SELECT storm_id, issued_at, lead_h, members_kt, dissipation_probability, wind_averaging_min FROM intensity_forecasts
    WHERE model_id = ? AND issued_at BETWEEN ? AND ?
    QUALIFY row_number() OVER (PARTITION BY storm_id, issued_at, lead_h ORDER BY is_hindcast) = 1
"""


@dataclass(frozen=True)
class Modelled:
    model_id: str
    intensities: Intensities
    # True if the model was trained or validated on the days that it forecasts.
    is_seen: bool


class ModelledIntensities:
    def __init__(self, home: Home, connection: Connection, period: Period) -> None:
        self.home = home
        self.connection = connection
        self.period = Period(period.start - FIX_LASTS, period.end)
        rows = connection.sql(MODELS).fetchall()
        self.models = [(model_id, agency, self._basins(model_id)) for model_id, agency, _, _ in rows]
        self.learnt = {model_id: Period(start, end) for model_id, _, start, end in rows}
        self.stored = cache(self._stored)
        self.drawn = cache(self._drawn)

    def latest(self, storm: MergedStorm, basin: str, at: datetime) -> Modelled | None:
        """From the storm's latest 6-hourly fix, by the first model that learnt its basin.

        There is none for a fix that is old, extratropical or without a wind of its own.
        """
        recent = [report for report in storm.reports if report.issued_at >= at - FIX_LASTS]
        cycles = [report for report in recent if report.issued_at == cycle_of(report.issued_at)]
        start = max(cycles, key=lambda report: (report.issued_at, report.share), default=None)
        if not start or not start.fixes[0].is_tropical or not (wind_ms := start.fixes[0].wind_ms):
            return None
        key = start.storm_id, start.issued_at
        for model_id, agency, basins in self.models:
            if basin in basins:
                paths = self.stored(model_id) if key in self.stored(model_id) else self.drawn(model_id)
                if key in paths:
                    intensities = _intensities(paths[key].sort_values("lead_h"), agency, wind_ms, at)
                    return Modelled(model_id, intensities, self.learnt[model_id].overlaps(Period(at, at + HORIZON)))
        return None

    def _basins(self, model_id: str) -> list[str]:
        """Straight from its card, since opening the model takes seconds."""
        if not has_files(self.home, model_id):
            return []
        return json.loads(read_files(self.home, model_id)["card.json"])["scaling"]["places"]

    def _stored(self, model_id: str) -> dict[tuple, pd.DataFrame]:
        return _paths(self.connection.execute(STORED, [model_id, self.period.start, self.period.end]).df())

    def _drawn(self, model_id: str) -> dict[tuple, pd.DataFrame]:
        from tasks.modelling.forecast import forecast_rows
        from tasks.modelling.stored import StoredModel

        try:
            model = StoredModel(self.home, model_id)
        except CyclaneError as error:
            log.warning("The storms' strength is not TCDM's. %s", error)
            return {}
        cases = model.kind.find_cases(
            self.connection, model.source, Period(self.period.start, self.period.end + timedelta(seconds=1))
        )
        cases = cases[cases["place"].isin(model.network.scaling.places)]
        if cases.empty:
            return {}
        samples = model.inputs(self.connection, cases)
        return _paths(forecast_rows(model, cases, samples, model.draw(cases, samples)))


def _paths(rows: pd.DataFrame) -> dict[tuple, pd.DataFrame]:
    return dict(iter(rows.groupby(["storm_id", "issued_at"])))


def _intensities(path: pd.DataFrame, agency: str, start_ms: float, at: datetime) -> Intensities:
    share = share_of_one_minute(agency, path["wind_averaging_min"].iloc[0])
    members_ms = np.stack(list(path["members_kt"]), axis=1) / KNOTS_PER_MS / share
    hours = (path["issued_at"].iloc[0] - at) / timedelta(hours=1) + np.array([0, *path["lead_h"]])
    return Intensities(
        hours, np.insert(members_ms, 0, start_ms, axis=1), np.array([0, *path["dissipation_probability"]])
    )
