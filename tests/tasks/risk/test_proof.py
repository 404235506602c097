from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from typer.testing import CliRunner

from flows.cli.app import app
from model.evaluation.chances import Sums, resampled_sums, tally
from schemas.errors import CyclaneError
from schemas.period import CYCLE, Period
from schemas.tables.tracks import RADII
from tasks.risk.proof.times import Advisory, _basins_spoilt
from tasks.risk.proof.truth import BestTrack
from tasks.risk.proof.warned import WarnedHistory
from tasks.simulation import products
from tests.feeds import straight
from tests.helpers import load, load_text, query, write
from tests.tasks.sources.test_nhc_chances import HEAD
from warehouse.query import connect

START = datetime(2021, 8, 1)
SCORE = """
    SELECT value FROM scores WHERE model_id = 'risk' AND split = 'test' AND subset = ? AND metric = ? AND method = ?
        AND first_lead_h = last_lead_h ORDER BY last_lead_h
"""


def hurdat2_storm(atcf_id, start, west, statuses, radius_nmi=0):
    """It stands still at 25N."""
    lines = [f"{atcf_id}, UNNAMED, {len(statuses)},"]
    for step, status in enumerate(statuses):
        wind_kt, radii = (70, f"{radius_nmi}, " * 4) if status == "HU" else (25, "0, " * 4)
        lines.append(
            f"{start + step * CYCLE:%Y%m%d, %H%M},  , {status}, 25.0N, {west}W, {wind_kt}, 990, {radii}{'0, ' * 8}"
        )
    return "\n".join(lines) + "\n"


def made_up_season():
    """Hurricanes on 1-2 and 5-6 August, and enough late depressions for the season to pass as whole.

    Their gales reach 241 km, and times 0.85, 205 km. On a 2-degree grid, the next points are 202 km east and west,
    222 km north and south, and 300 km on the diagonals. So a storm covers five points with whole radii, and three
    with mean radii.
    """
    hurricane = ["HU"] * 5 + ["LO"]
    storms = [
        hurdat2_storm("AL012021", START, 51.0, hurricane, 130),
        hurdat2_storm("AL022021", datetime(2021, 8, 5), 31.0, hurricane, 130),
        hurdat2_storm("AL011851", datetime(1851, 8, 1), 60.0, ["TD"]),
        hurdat2_storm("EP011949", datetime(1949, 8, 1), 120.0, ["TD"]),
    ]
    for code, numbers, west in (("AL", range(3, 6), 60.0), ("EP", range(1, 11), 120.0)):
        storms += [hurdat2_storm(f"{code}{n:02}2021", datetime(2021, 11, 2 * n), west, ["TD"]) for n in numbers]
    return "".join(storms)


def load_first_storms_advisories(home):
    warnings = [straight("AL012021", START + step * CYCLE, (25, -51), [70] * 3, (0, 0)) for step in range(5)]
    warnings.append(straight("AL012021", START + 5 * CYCLE, (25, -51), [20], (0, 0), is_final=True, is_tropical=False))
    assert load(home, "advisory", *(write(home, products.nhc_text(warning)) for warning in warnings)).files == 6


def nhc_chances(number, time_of_issue):
    head = HEAD.replace("NUMBER   8", f"NUMBER {number}").replace("AL302025", "AL012021").replace("18Z WED", "00Z SUN")
    rows = f"25N 51W 34 50{' X(50)' * 6}\n25N 70W 34 10{' X(10)' * 6}\nBERMUDA 34 90{' X(90)' * 6}\n$$"
    return head.replace("0030 UTC THU JAN 01 2026", f"{time_of_issue} UTC SUN AUG 01 2021") + rows


def evaluate(*options):
    return CliRunner().invoke(app, ["evaluate", "risk", *options], catch_exceptions=False).stdout


def test_a_made_up_week_scores_as_worked_out_by_hand(home):
    with pytest.raises(CyclaneError, match="cyclane ingest advisory"):
        evaluate()
    load_first_storms_advisories(home)
    with pytest.raises(CyclaneError, match="cyclane ingest hurdat2"):
        evaluate()
    load_text(home, "hurdat2", made_up_season())
    # The second is a special one, whose advisory is not stored.
    load(home, "nhc-chances", write(home, nhc_chances(1, "0300")), write(home, nhc_chances(2, "0400")))

    output = evaluate("--test", "2021-08-01:2021-08-06", "--every", "24")

    def scores(subset, metric, method="cyclane"):
        return [value for (value,) in query(home, SCORE, subset, metric, method)]

    # The 5th and 6th lack their advisories. That is half of the stormy days, so one quiet day in two is kept, the 3rd.
    assert scores("grid: mean radii", "p34_formed_seen") == [6] * 7
    assert scores("grid: mean radii", "p34_unformed_seen") == [0, 0, 0, 3, 6, 9, 9]
    assert scores("grid: whole radii, NA", "p34_seen") == [10, 10, 10, 15, 20, 25, 25]
    assert 4 < scores("grid: mean radii", "p34_formed_expected")[0] < 10
    assert scores("nhc rows: mean radii", "p34_brier", "nhc") == pytest.approx([(0.5**2 + 0.1**2) / 2] * 7)
    # The first place is in the eye of a few of our scenarios.
    assert scores("nhc rows: mean radii", "p34_expected") == pytest.approx([1] * 7, abs=0.2)
    assert max(scores("nhc rows: mean radii", "p34_brier_over_nhc")) < 0.2
    page = (home.path / "reports" / "risk.html").read_text()
    assert "risk.html" in output
    assert "2 list a place at open sea, and 1 of those" in page
    assert "works against NHC" in page
    assert page.count("<img") == 4

    # The second hurricane has a best track, and was never warned on.
    with connect(home) as connection:
        history = WarnedHistory(home, connection, Period.of_years("2021"))
        assert history.known_at(datetime(2021, 8, 5, 12)).storms == []
        (storm,) = history.known_at(START + CYCLE).storms
    assert [report.issued_at for report in storm.merged.reports] == [START, START + CYCLE]


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["risk", "--grid", "0.01"], "from 0.5 to 10"),
        (["risk", "--grid", "nan"], "from 0.5 to 10"),
        (["risk", "--every", "0"], "multiple"),
        (["risk", "--model-id", "tcdm-1"], "leave out --model-id"),
        (["tcdm", "--grid", "2"], "leave them out"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cure(arguments, cure):
    with pytest.raises(CyclaneError, match=cure):
        CliRunner().invoke(app, ["evaluate", *arguments], catch_exceptions=False)


def best_track(latitudes, longitudes, is_tropical=True, wind_ms=30.0, **radii_km):
    times = [START + step * CYCLE for step in range(len(latitudes))]
    fixes = {"time": times, "latitude": latitudes, "longitude": longitudes, "is_tropical": is_tropical, "basin": "NA"}
    return BestTrack("AL012021", pd.DataFrame(dict.fromkeys(RADII, np.nan) | fixes | radii_km | {"wind_ms": wind_ms}))


@given(latitude=st.floats(-55, 55), longitude=st.floats(-180, 179.9), bearing=st.floats(0, 359))
def test_a_place_is_covered_by_its_own_quadrants_radius(latitude, longitude, bearing):
    radii_km = {"r34_ne_km": 100.0, "r34_se_km": 200.0, "r34_sw_km": 300.0, "r34_nw_km": 400.0}
    quadrant = int(bearing // 90)
    bearings = np.full(3, np.clip(bearing, 90 * quadrant + 1, 90 * quadrant + 89))
    ranges_m = 1e5 * (quadrant + 1) * np.array([0.83, 0.87, 1.02])
    longitudes, latitudes, _ = Geod(ellps="WGS84").fwd(np.full(3, longitude), np.full(3, latitude), bearings, ranges_m)
    hours = best_track([latitude] * 2, [longitude] * 2, **radii_km).first_hours(START, latitudes, longitudes)
    assert hours[:, 0].tolist() == [[0, np.inf, np.inf], [0, 0, np.inf]]
    assert np.isinf(hours[:, 1:]).all()


def test_the_radii_cross_the_date_line_hour_by_hour_and_stop_with_the_track():
    # On the equator, it goes 111 km west each hour, and its gales reach 150 km.
    track = best_track([0, 0], [-177, 177], **dict.fromkeys(RADII[:4], 150.0))
    longitudes = np.array([-176, 180, 176, 175, 0])
    assert track.first_hours(START, np.zeros(5), longitudes)[1, 0].tolist() == [0, 2, 6, np.inf, np.inf]
    assert track.first_hours(START - timedelta(hours=118), np.zeros(5), longitudes)[1, 0, :3].tolist() == [
        118,
        120,
        np.inf,
    ]


@pytest.mark.parametrize(
    ("cycle", "advisories", "is_spoilt"),
    [
        pytest.param(0, [], False, id="not yet formed"),
        pytest.param(1, [], True, id="formed, with no advisory"),
        pytest.param(1, [(2, True)], False, id="formed, and first warned on 6 h later"),
        pytest.param(1, [(5, True)], True, id="formed, and the first advisories are missing"),
        pytest.param(2, [(2, True)], False, id="this cycle's advisory"),
        pytest.param(2, [(1, False)], True, id="tropical after its last advisory"),
        pytest.param(3, [(2, False)], False, id="a remnant, with its last advisory"),
        pytest.param(3, [(2, True)], True, id="a remnant, without it"),
        pytest.param(6, [(2, True)], True, id="over, but carried on an old forecast"),
        pytest.param(12, [(2, True)], False, id="over, and that forecast has run out"),
    ],
)
def test_a_missing_advisory_spoils_its_basin(cycle, advisories, is_spoilt):
    track = best_track([25] * 4, [-50] * 4, [False, True, True, False], r34_ne_km=100.0)
    stored = [
        Advisory("AL012021", START + number * CYCLE, START + (number + 8) * CYCLE, "NA", promises_another)
        for number, promises_another in advisories
    ]
    assert _basins_spoilt(START + cycle * CYCLE, track, stored) == ({"NA"} if is_spoilt else set())


def test_a_gale_with_no_radii_is_unknown_and_not_a_calm():
    before = START - CYCLE
    assert _basins_spoilt(before, best_track([25], [-50], wind_ms=20.0), []) == {"NA"}
    assert _basins_spoilt(before, best_track([25], [-50], wind_ms=15.0), []) == set()


def test_tallies_give_the_brier_score_and_resample_whole_storms():
    right = tally(np.array([[1.0, 0.2, np.nan]]), np.array([[True, False, True]]))
    wrong = tally(np.array([[0.0, 0.6]]), np.array([[True, False]]))
    assert Sums(*right).cases[0].tolist() == [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1]
    sums = resampled_sums(np.array([right] * 3 + [wrong] * 2).sum(axis=(-2, -1)))
    assert sums.brier[0] == pytest.approx((3 * 0.04 + 2 * 1.36) / 10)
    assert sums.brier_skill[0] == pytest.approx(1 - sums.brier[0] / 0.25)
    # Whole storms allow only six mixes of the two kinds.
    assert set(sums.brier.round(6)) == {round((wrong * 1.36 + (5 - wrong) * 0.04) / 10, 6) for wrong in range(6)}
