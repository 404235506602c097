"""When storms were first warned on, and which invests there were: from NHC's advisories, and JTWC's tcvitals."""

import gzip
import os
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd

from model.risk.scenarios import Course
from schemas.geo import distance_km
from tests.benchmarks.fit_unformed import hours_between

VITALS_FILE = "live/tcvitals/jtwc_2021-2023.dat.gz"
VITALS_FIELDS = 19
# NHC's advisories from this year on, each named by its storm and number.
ADVISORIES_FILE = "nhc/2020-2024/fstadv.tar.xz"
ADVISORIES_FROM_YEAR = 2020
# An operational fix is a best track's if they are this close at one time.
SAME_PLACE_KM = 400


def read_vitals():
    """JTWC's operational fixes of 2021-2023, less the damaged lines."""
    rows = []
    with gzip.open(Path(os.environ["REAL_DATA"]) / VITALS_FILE, "rt") as lines:
        for line in lines:
            cells = line.split()
            if "\t" not in line and len(cells) >= VITALS_FIELDS:
                _, number, _, day, hour, latitude, longitude, *_, wind_ms = cells[:13]
                rows.append((number, pd.Timestamp(day + hour), _degrees(latitude), _degrees(longitude), int(wind_ms)))
    vitals = pd.DataFrame(rows, columns=["number", "time", "latitude", "longitude", "wind_ms"])
    vitals = vitals.drop_duplicates(["number", "time"]).reset_index(drop=True)
    return vitals.assign(is_invest=vitals["number"].str.startswith("9"))


def _degrees(text):
    return int(text[:-1]) / 10 * (-1 if text[-1] in "SW" else 1)


def storm_ids_of(vitals, fixes):
    """For each operational fix, the storm whose best track was there then, or NaN."""
    pairs = vitals.reset_index().merge(fixes, on="time", suffixes=("", "_best"))
    pairs["km"] = distance_km(pairs["latitude"], pairs["longitude"], pairs["latitude_best"], pairs["longitude_best"])
    nearest = pairs[pairs["km"] < SAME_PLACE_KM].sort_values("km").drop_duplicates("index")
    return nearest.set_index("index")["storm_id"].reindex(vitals.index)


def with_first_warnings(fixes, vitals):
    """Adds JTWC's first numbered fix to `warned_at`, which has NHC's first advisory. Both are put at their cycle."""
    warnings = vitals[~vitals["is_invest"]]
    numbered_at = warnings.groupby(storm_ids_of(warnings, fixes))["time"].min()
    both = pd.concat([fixes["warned_at"], numbered_at.reindex(fixes["storm_id"]).set_axis(fixes.index)], axis=1)
    return fixes.assign(warned_at=both.min(axis=1).dt.floor("6h"))


def without_doubtful_warnings(fixes, vitals):
    """Blanks `warned_at` where the archives, which have gaps, may lack a storm's first warning.

    It is sure for NHC if advisory 1 is there, and for JTWC if it follows an invest's fix within 12 h.
    """
    with tarfile.open(Path(os.environ["REAL_DATA"]) / ADVISORIES_FILE) as advisories:
        has_first = {Path(name).name[:8].upper() for name in advisories.getnames() if name.endswith(".001")}
    invests = vitals[vitals["is_invest"]]
    invest_until = invests.groupby(storm_ids_of(invests, fixes))["time"].max().reindex(fixes["storm_id"])
    follows_invest = hours_between(invest_until.set_axis(fixes.index), fixes["warned_at"]).between(0, 12)
    is_sure = (fixes["year"] < ADVISORIES_FROM_YEAR) | fixes["storm_id"].isin(has_first) | follows_invest
    return fixes.assign(warned_at=fixes["warned_at"].where(is_sure))


def known_courses(fixes, known_column, at):
    """The past day's course of each storm that was known at that cycle and had not ended."""
    recent = fixes[hours_between(fixes["time"], at).between(0, 24) & (fixes[known_column] <= at)]
    courses = []
    for _, storm in recent.groupby("storm_id"):
        hours = hours_between(at, storm["time"]).to_numpy()
        longitude = np.unwrap(storm["longitude"], period=360)
        courses.append(Course(hours, storm["latitude"].to_numpy(), longitude, storm["wind_ms"].to_numpy()))
    return courses
