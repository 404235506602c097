"""Our chances beside NHC's own, at the open-sea places that NHC listed for each storm."""

from collections import defaultdict
from datetime import datetime

import numpy as np
import pandas as pd

from schemas.period import Period
from schemas.tables.tracks import THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS
from tasks.risk.known import KnownStorms
from tasks.risk.proof.tallies import LEADS_H, NHC, NHC_ROWS, OURS, Series, Tallies
from tasks.risk.proof.truth import TRUTHS, BestTrack
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import shares_by
from warehouse.query import Connection

OPEN_SEA_ROWS = f"""
    SELECT advisory_id, track_id, issued_at, published_at, latitude, longitude, wind_kt,
        list(chance ORDER BY lead_h) AS chances
    FROM official_chances
    WHERE latitude IS NOT NULL AND issued_at >= ? AND issued_at < ? AND lead_h IN {tuple(LEADS_H.tolist())}
    GROUP BY ALL HAVING count(*) = {len(LEADS_H)} ORDER BY ALL
"""


def read_texts(connection: Connection, period: Period) -> dict[datetime, list[pd.DataFrame]]:
    """By cycle, each text that lists a place at open sea, with a row for each such place and wind."""
    rows = connection.execute(OPEN_SEA_ROWS, [period.start, period.end]).df()
    texts = defaultdict(list)
    for _, text in rows.groupby("advisory_id"):
        texts[text["issued_at"].iloc[0].to_pydatetime()].append(text)
    return dict(texts)


def tally_text(tallies: Tallies, text: pd.DataFrame, known: KnownStorms, tracks: dict[str, BestTrack]) -> bool:
    """Adds one text's cases. It returns False, and adds none, if its own advisory or its storm's radii are missing.

    NHC's chances are for one storm, so ours and the truth leave out every other, formed or not.
    """
    storm = next((storm for storm in known.storms if _rests_on_advisory_of(text, storm)), None)
    track = tracks.get(storm.storm_id) if storm else None
    if not storm or not track or not track.is_analysed:
        return False
    for wind_kt, rows in text.groupby("wind_kt"):
        places = rows["latitude"].to_numpy(), rows["longitude"].to_numpy()
        our_hours = storm.scenarios.first_hours(*places, wind_kt / KNOTS_PER_MS)
        chances_by_method = {OURS: shares_by(LEADS_H, our_hours), NHC: np.column_stack(list(rows["chances"]))}
        seen_hours = track.first_hours(known.at, *places)[:, THRESHOLDS_KT.index(wind_kt)]
        for truth, hours in zip(TRUTHS, seen_hours, strict=True):
            for method, chances in chances_by_method.items():
                series = Series(NHC_ROWS, truth, f"p{wind_kt}", method)
                tallies.add(series, storm.storm_id, storm.basin, chances, hours <= LEADS_H[:, None])
    return True


def _rests_on_advisory_of(text: pd.DataFrame, storm: KnownStorm) -> bool:
    """True if the storm's scenarios start from the very advisory that the text came with, so neither knows more."""
    first = text.iloc[0]
    identity = first["track_id"], first["issued_at"], first["published_at"]
    return any((each.track_id, each.issued_at, each.published_at) == identity for each in storm.merged.forecasts)
