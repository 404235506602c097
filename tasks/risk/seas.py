"""The seas of a known storm's scenarios, with what its latest warning says of them."""

import zlib

import numpy as np

from model.risk.seas import ReportedSeas, Seas, draw_seas
from schemas.period import HOUR
from tasks.risk.storm import Input, KnownStorm


def seas_of(storm: KnownStorm) -> Seas:
    """It has the rows of `storm.scenarios`. The same inputs give the same seas."""
    seed = zlib.crc32(f"seas {storm.storm_id} {storm.at:%Y%m%d%H}".encode())
    return draw_seas(storm.scenarios, np.random.default_rng(seed), reported_seas(storm))


def reported_seas(storm: KnownStorm) -> ReportedSeas | None:
    report = storm.merged.seas_report
    if report is None or report.seas is None:
        return None
    warned = report.seas
    return ReportedSeas((warned.time - storm.at) / HOUR, warned.height_m, warned.radii_km, warned.highest_m)


def seas_input(storm: KnownStorm) -> Input:
    """Where its seas come from, in words."""
    report = storm.merged.seas_report
    reported = reported_seas(storm)
    if report is None or reported is None:
        return Input("those that such winds raise, as none are reported")
    subject = "radii of high seas" if reported.has_radii else "highest seas"
    return Input(f"{report.agency} {subject}, and those that such winds raise", max(0.0, round(-reported.hour, 1)))
