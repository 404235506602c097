"""Whether a TCDM's members score better than the official forecast with the plain errors that scenarios give it."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy.special import ndtri

from model.evaluation import resampling, scores
from model.risk.errors import DEVIATES, intensity_quantiles_ms
from model.risk.plane import resampled
from model.tcdm.config import LEADS_H
from schemas.units import KNOTS_PER_MS
from tasks.modelling.tcdm.proof import GAP_METRIC, PLAIN_METHOD, subset_of

# Each row's method and metric, and the statistic whose mean it is.
ROWS = {("tcdm", "crps_kt"): "model", (PLAIN_METHOD, "crps_kt"): "plain", (PLAIN_METHOD, GAP_METRIC): "gap"}


def plain_members_ms(official_ms: np.ndarray, count: int) -> np.ndarray:
    """Sample by lead by member: evenly spaced quantiles of the scenarios' errors round the official forecast."""
    deviates = ndtri((np.arange(count) + 0.5) / count)
    errors_ms = resampled(intensity_quantiles_ms(np.array(LEADS_H), official_ms), DEVIATES, deviates)
    return (official_ms[..., None] + errors_ms).clip(min=0)


def comparison_rows(
    cases: pd.DataFrame, members_ms: np.ndarray, official_ms: np.ndarray, truth_ms: np.ndarray
) -> Iterator[dict]:
    """Rows of the scores table: both CRPSs and their gap over all leads, for each agency's forecasts in each basin."""
    is_scored = ~np.isnan(official_ms - truth_ms)
    plain_ms = plain_members_ms(official_ms, members_ms.shape[-1])
    sums = pd.DataFrame(index=cases.index)
    for name, each_ms in (("model", members_ms), ("plain", plain_ms)):
        sums[name] = scores.crps(each_ms, truth_ms).sum(axis=1, where=is_scored) * KNOTS_PER_MS
    sums["gap"] = sums["plain"] - sums["model"]
    cases = cases.assign(leads=is_scored.sum(axis=1))
    metrics = {name: itemgetter(name) for name in sums}
    for (agency, basin), group in cases[cases["leads"] > 0].groupby(["official_agency", "place"]):
        storm_ids = group["storm_id"].to_numpy()
        estimates = resampling.bootstrap(sums.loc[group.index], group["leads"].to_numpy(), storm_ids, metrics)
        shared = {
            "subset": subset_of(agency, basin),
            "first_lead_h": LEADS_H[0],
            "last_lead_h": LEADS_H[-1],
            "start_at": group["time"].min(),
            "end_at": group["time"].max() + pd.Timedelta(hours=LEADS_H[0]),
            "samples": len(group),
            "storms": len(set(storm_ids)),
        }
        for (method, metric), name in ROWS.items():
            value, lower, upper = estimates[name]
            yield shared | {"method": method, "metric": metric, "value": value, "lower95": lower, "upper95": upper}
