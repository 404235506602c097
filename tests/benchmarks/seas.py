"""Checks the seas at NDBC's buoys in 2021-2022: given the true track, and from NHC's advisories as they stood.

CYCLANE_HOME must hold HURDAT2, and those years' advisories and working decks. REAL_DATA must hold ndbc/.

python -m tests.benchmarks.seas [FIRST_YEAR LAST_YEAR]
"""

import sys
from datetime import datetime

import numpy as np
import pandas as pd
from scipy.special import ndtr

from model.risk.exposure import HOURS
from model.risk.scenarios import GALE_MS
from model.risk.seas import Seas, draw_seas, forcing_of, own_part_m, shipped_fit, typical_seas
from schemas.period import Period
from schemas.tables.tracks import QUADRANTS
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.seas import seas_of
from tasks.risk.weather import HIGH_SEAS_M, shares_by
from tests.benchmarks import sea_records
from tests.benchmarks.sea_records import TWELVE_FEET_M
from warehouse.home import open_home
from warehouse.query import connect

CHECKED_YEARS = (2021, 2022)
LEADS_H = np.array([12, 24, 48, 72, 120])
CHANCE_EDGES = [-1, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
LOW_CHANCE = 0.1
# A buoy must have recorded this share of the hours up to a lead.
WATCHED_SHARE = 0.75
RESAMPLES = 2000
ADVISORY_CYCLES = """
    SELECT issued_at, list(DISTINCT track_id) FROM advisories
    WHERE agency = 'NHC' AND is_forecast AND year(issued_at) BETWEEN ? AND ? AND hour(issued_at) % 6 = 0
    GROUP BY issued_at ORDER BY issued_at
"""


def hours_given_the_track(storm, passages):
    """The passages, with the fitted height, the chance of 4 m, and whether the buoy lay within the gale radius."""
    fit = shipped_fit()
    times = passages["time"]
    offsets_km = passages["north_km"].to_numpy(), passages["east_km"].to_numpy()
    by_fix = typical_seas(forcing_of(storm.longitude, storm.vortex), fit)
    seas = Seas(*[storm.at(times, array) for array in by_fix.arrays()])
    own_m = seas.own_height_m(*offsets_km, fit)
    margins = np.log(own_m / own_part_m(HIGH_SEAS_M)) + fit.bias

    gale_radii_km = storm.at(times, storm.fixes[[f"r34_{name}_km" for name in QUADRANTS]].fillna(0).to_numpy().T)
    quadrant = (np.arctan2(offsets_km[1], offsets_km[0]) // (np.pi / 2)).astype(int) % len(QUADRANTS)
    return passages.assign(
        track_id=storm.track_id,
        fitted_m=seas.value_at(*offsets_km),
        chance=ndtr(margins / fit.deviation),
        is_in_gale_radius=np.hypot(*offsets_km) < quadrant.choose(gale_radii_km),
        storm_has_gale=storm.at(times, storm.vortex.maximum_ms) >= GALE_MS,
    )


def critical_success_index(is_forecast, is_seen):
    return (is_forecast & is_seen).sum() / (is_forecast | is_seen).sum()


def height_scores(hours):
    """The constant is these cases' own median, which no other constant beats."""
    seen_m = hours["seen_m"]
    is_high = seen_m >= TWELVE_FEET_M
    return {
        "hours": len(hours),
        "storms": hours["track_id"].nunique(),
        "hours of 12 ft": is_high.sum(),
        "fitted hours of 12 ft": (hours["fitted_m"] >= TWELVE_FEET_M).sum(),
        "MAE, m": (hours["fitted_m"] - seen_m).abs().mean(),
        "MAE of a constant, m": (seen_m.median() - seen_m).abs().mean(),
        "bias, m": (hours["fitted_m"] - seen_m).mean(),
        "CSI for 12 ft": critical_success_index(hours["fitted_m"] >= TWELVE_FEET_M, is_high),
        "CSI of the gale radius": critical_success_index(hours["is_in_gale_radius"], is_high),
    }


def check_heights(storms_at_buoys):
    """A buoy's hour that is near two storms counts once, with the higher sea."""
    by_storm = pd.concat(hours_given_the_track(storm, passages) for storm, passages in storms_at_buoys)
    by_hour = by_storm.sort_values("fitted_m").groupby(["station", "time"])
    hours = by_hour.last().assign(**by_hour[["is_in_gale_radius", "storm_has_gale"]].any())
    scores = {"near 34 kt or more": height_scores(hours[hours["storm_has_gale"]]), "near any": height_scores(hours)}
    print(f"Given the true track\n{pd.DataFrame(scores).round(3).to_string()}")
    print(f"\nHow often a buoy's hour had 4 m\n{reliability(hours.assign(truth=hours['seen_m'] >= HIGH_SEAS_M))}")
    print(unforeseen(hours[hours["seen_m"] >= HIGH_SEAS_M]))


def unforeseen(high_hours):
    """Where the hours of 4 m lay that had a low chance."""
    missed = high_hours[high_hours["chance"] < LOW_CHANCE]
    median_km = np.hypot(missed["north_km"], missed["east_km"]).median()
    most = missed["track_id"].value_counts().head(3).to_dict()
    return (
        f"{len(missed)} of {len(high_hours)} hours of 4 m had a chance under {LOW_CHANCE:.0%}. "
        f"Their median range was {median_km:.0f} km, and most were round {most}."
    )


def truths(at, heights_m, passages):
    """Lead by buoy: 1 if it had 4 m with this storm within 500 nmi, 0 if not, and NaN if it recorded too little."""
    times = at + pd.to_timedelta(HOURS, "h")
    is_recorded = heights_m.reindex(times).notna().to_numpy()
    is_watched = is_recorded.cumsum(axis=0)[LEADS_H] >= WATCHED_SHARE * (LEADS_H[:, None] + 1)
    near_m = passages.pivot(index="time", columns="station", values="seen_m").reindex(times, columns=heights_m.columns)
    return np.where(is_watched, np.logical_or.accumulate(near_m.to_numpy(float) >= HIGH_SEAS_M)[LEADS_H], np.nan)


def with_and_without_radii(storm):
    return {"chance": seas_of(storm), "unreported": draw_seas(storm.scenarios, np.random.default_rng(0))}


def forecast_cases(storm, heights_m, passages, fields_of):
    """At every buoy that the storm's scenarios may reach, with a column of chances for each of its fields."""
    places = sea_records.buoy_places().loc[heights_m.columns].to_numpy().T
    is_near = storm.scenarios.may_reach(*places)
    if not is_near.any():
        return None
    columns = {
        name: shares_by(LEADS_H, storm.scenarios.first_hours(*places[:, is_near], HIGH_SEAS_M, field))
        for name, field in fields_of(storm).items()
    }
    columns["truth"] = truths(storm.at, heights_m, passages)[:, is_near]
    columns["lead_h"] = np.broadcast_to(LEADS_H[:, None], columns["truth"].shape)
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}).dropna()


def replay(home, connection, storms_at_buoys, cycles, fields_of=with_and_without_radii):
    """Each of NHC's advisories, from what was known at its cycle. `cycles` has each time with its storms' ids."""
    period = Period(cycles[0][0], cycles[-1][0])
    heights_m = sea_records.buoy_heights_m(period.start.year, period.end.year)
    passages = pd.concat(seen.assign(track_id=storm.track_id) for storm, seen in storms_at_buoys)
    history = StormHistory(home, connection, period, uses_tcdm=False)
    tables = []
    for at, track_ids in cycles:
        for storm in history.known(Viewpoint.cycle(at), fitted_before=datetime(period.start.year, 1, 1)).storms:
            forecast = storm.merged.forecast
            if forecast and forecast.issued_at == at and forecast.track_id in track_ids:
                own_passages = passages[passages["track_id"] == forecast.track_id]
                cases = forecast_cases(storm, heights_m, own_passages, fields_of)
                tables += [] if cases is None else [cases.assign(track_id=forecast.track_id, at=at)]
    return pd.concat(tables)


def chance_scores(cases):
    """The interval of expected over seen holds 90% of the draws of whole storms."""
    by_storm = cases.groupby("track_id")[["chance", "truth"]].sum().to_numpy()
    draws = np.random.default_rng(0).integers(len(by_storm), size=(RESAMPLES, len(by_storm)))
    expected, seen = by_storm[draws].sum(axis=1).T
    low, high = np.quantile(expected / np.maximum(seen, 1), [0.05, 0.95])
    brier = {name: ((cases[name] - cases["truth"]) ** 2).mean() for name in ("chance", "unreported")}
    mean_rate_brier = cases["truth"].var(ddof=0)
    return pd.Series(
        {
            "cases": len(cases),
            "seen": cases["truth"].sum(),
            "expected": cases["chance"].sum(),
            "ratio": cases["chance"].sum() / cases["truth"].sum(),
            "from": low,
            "to": high,
            "skill": 1 - brier["chance"] / mean_rate_brier,
            "skill without radii": 1 - brier["unreported"] / mean_rate_brier,
        }
    )


def reliability(cases, *also_by):
    """For each band of the chance: its mean, and how often 4 m came, in percent."""
    bands = cases.groupby([pd.cut(cases["chance"], CHANCE_EDGES), *also_by], observed=True)
    percents = (100 * bands[["chance", "truth"]].mean()).round(1).astype(str)
    cells = percents["chance"] + ": " + percents["truth"] + " of " + bands.size().astype(str)
    return (cells.unstack() if also_by else cells).to_string()


def check_chances(cases):
    advisory_count = len(cases.drop_duplicates(["track_id", "at"]))
    print(f"\nFrom {advisory_count} advisories on {cases['track_id'].nunique()} storms: 4 m by each lead")
    print(cases.groupby("lead_h").apply(chance_scores).round(2).to_string())
    print(f"\nThe mean chance, and how often 4 m followed\n{reliability(cases, 'lead_h')}")


def main(years=CHECKED_YEARS):
    home = open_home()
    with connect(home) as connection:
        storms_at_buoys = sea_records.storms_at_buoys(connection, *years)
        check_heights(storms_at_buoys)
        if cycles := connection.execute(ADVISORY_CYCLES, years).fetchall():
            check_chances(replay(home, connection, storms_at_buoys, cycles))


if __name__ == "__main__":
    main([int(year) for year in sys.argv[1:]] or CHECKED_YEARS)
