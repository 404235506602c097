"""The quantiles of NHC's intensity errors, by lead and forecast wind."""

import numpy as np
from scipy.special import ndtr, ndtri

from model.core.units import MS_PER_KNOT
from model.risk import errors
from tests.benchmarks.fit_scenarios.records import fit_forgetting, recency

# Forecasts count towards a wind of the table by a normal curve of this width in their logarithm.
KERNEL_WIDTH = 0.12
ROUNDING_KT = 5


def fit(leads):
    """Only storms that lasted count. A track that ends is not a calm, and says nothing of the wind that followed."""
    leads = leads[leads["true_wind_ms"].notna()]
    # Winds are given to 5 kt, which would otherwise make the quantiles jump.
    jitter_kt = np.random.default_rng(0).uniform(-ROUNDING_KT / 2, ROUNDING_KT / 2, len(leads))
    leads = leads.assign(error_kt=(leads["true_wind_ms"] - leads["wind_ms"]) / MS_PER_KNOT + jitter_kt)
    by_lead = [leads[leads["lead_h"] == lead_h] for lead_h in errors.LEADS_H]
    quantiles_kt = [[_quantiles_kt(own, wind_kt) for wind_kt in errors.WINDS_KT] for own in by_lead]

    wind_class = np.digitize(leads["wind_ms"] / MS_PER_KNOT, errors.WINDS_KT)
    alike = leads["error_kt"].groupby([leads["lead_h"], wind_class])
    deviates = ndtri((alike.rank() - 0.5) / alike.transform("size"))
    return {"quantiles_kt": np.round(quantiles_kt, 1), "forgetting": fit_forgetting(leads, deviates)}


def _quantiles_kt(leads, wind_kt):
    """Less their median, since the official forecast is the centre of the scenarios."""
    widths_away = np.log(leads["wind_ms"] / MS_PER_KNOT / wind_kt) / KERNEL_WIDTH
    weights = np.exp(-(widths_away**2) / 2) * recency(leads["year"])
    quantiles_kt = np.quantile(leads["error_kt"], ndtr(errors.DEVIATES), weights=weights, method="inverted_cdf")
    return quantiles_kt - quantiles_kt[errors.DEVIATES == 0]
