import gzip
from collections import Counter
from datetime import datetime

import numpy as np
import pytest

from schemas import grid
from schemas.period import Period
from tasks.reports.tile_files import load_tile
from tasks.simulation import live
from tasks.simulation.files import write_gridsat
from tasks.simulation.services import Reply
from tasks.sources.gmgsi import kelvin_of
from tests.helpers import DATA, add_waypoints, load, load_text, needs_data, query, refusal, versions
from tests.tasks.download.test_download import fill

DECK = """\
SH, 05, 2019123018,   , BEST,   0, 150S, 1795E,  45,  990, TS,  34, NEQ,  100,   80,    0,   60, 1004,  200,  30,   0,   0,   P,   0,    ,   0,   0,       FIVE, D,
SH, 05, 2020010100,   , BEST,   0, 161S, 1792W,  55,    0, TS,  34, AAA,   90,    0,    0,    0, 1004,  200,  25,   0,   0,   P,   0,    ,   0,   0,      SARAI, D,
SH, 05, 2020010100,   , BEST,   0, 161S, 1792W,  55,    0, TS,  50, NEQ,   40,   30,   20,   10, 1004,  200,  25,   0,   0,   P,   0,    ,   0,   0,      SARAI, D,
SH, 05, 2020010100, 01, CARQ, -12, 155S, 1800E,  50,    0, TS,  34, AAA,    0,    0,    0,    0,
SH, 05, 2020010100, 03, AVNO,  12, 200S, 1700W,  99,    0, XX,  34, NEQ,    0,    0,    0,    0,
SH, 05, 2020010100, 03, JTWC,   0, 160S, 1790W,  55,    0, TS,  34, NEQ,    0,    0,    0,    0,
SH, 05, 2020010100, 03, JTWC,  12, 170S, 1780W,  60,    0, EX,  34, NEQ,  110,  110,   90,   90,
"""  # noqa: E501
STORED = """
    SELECT track_id, is_forecast, day(valid_at), hour(valid_at), latitude, longitude, wind_ms, pressure_hpa,
        is_tropical, r34_ne_km, r34_sw_km, r50_nw_km FROM advisories ORDER BY is_forecast, valid_at
"""


@pytest.mark.parametrize(
    "text", [DECK, "A deck\r\n\r\n" + DECK.lower().replace("\n", "\r\n"), DECK.replace(" ", "").replace(",", ";")]
)
def test_a_deck_gives_one_row_for_each_time_and_only_official_forecasts(home, text):
    load_text(home, "atcf", gzip.compress(text.encode()), "deck.dat.gz")
    assert query(home, STORED) == [
        ("SH052020", False, 30, 18, -15, 179.5, 23.15, 990, True, 185.2, 0, None),
        ("SH052020", False, 1, 0, -16.1, -179.2, 28.29, None, True, 166.7, 166.7, 18.5),
        ("SH052020", True, 1, 0, -16, -179, 28.29, None, True, None, None, None),
        ("SH052020", True, 1, 12, -17, -178, 30.87, None, False, 203.7, 166.7, None),
    ]
    assert query(home, "SELECT name, basin, agency, count(*) FROM fixes GROUP BY ALL") == [("Sarai", "SP", "USA", 2)]


def test_a_corrected_forecast_is_kept_beside_the_first(home):
    load_text(home, "atcf", DECK)
    before = versions(home)["advisories"]
    load_text(home, "atcf", DECK + "\n")
    assert versions(home)["advisories"] == before
    load_text(home, "atcf", DECK.replace("1780W,  60", "1780W,  90"))
    assert query(home, "SELECT wind_ms FROM advisories WHERE lead_h = 12 ORDER BY received_at") == [(30.87,), (46.3,)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DECK.replace("150S", "15.0"), "Line 1 "),
        (DECK[:-70], "Line 7 is cut short"),
        (DECK.splitlines()[-1], "no line at lead 0"),
    ],
)
def test_a_damaged_deck_is_refused_with_its_cause(home, text, cause):
    assert cause in refusal(load_text(home, "atcf", text))


@needs_data
def test_the_real_decks(home):
    folder = DATA / "forecasts"
    zeta = folder / "nhc_zeta_2020"
    load(home, "atcf", zeta / "10.al282020.fst", zeta / "21.bal282020.dat", *sorted(folder.glob("atcf/*.dat")))
    counts = "SELECT name, count(DISTINCT issued_at) FILTER (is_forecast), countif(NOT is_forecast)"
    assert query(home, f"{counts} FROM advisories JOIN storms USING (storm_id) GROUP BY name ORDER BY name") == [
        ("Florence", 77, 79),
        ("Isaac", 0, 51),
        ("Mangkhut", 0, 44),
        ("Zeta", 1, 40),
    ]
    at = "SELECT r34_sw_km, r64_ne_km, eyewall_km FROM advisories WHERE agency = 'JTWC' AND issued_at = '2018-09-13'"
    assert query(home, at) == [(351.9, 137, 31.5)]


def test_cmas_feed_gives_longitude_first_and_stamps_a_forecast_with_its_issue(home):
    reply = """typhoon_jsons_view_31({"typhoon":[31,"NAMELESS\\n","热带低压",20260012,null,null,null,"start",[
        [9,"202610010600",1,"TD",181.5,14.2,1002,15,"no",0,[["30KTS",200,150,100,120,9]],
         {"BABJ":[[12,"202610010600",180.5,15.0,998,18,"BABJ","TS"]]},null]],null]})"""
    load_text(home, "cma-live", reply)
    assert query(home, STORED) == [
        ("nmc-31", False, 1, 6, 14.2, -178.5, 15, 1002, True, 200, 100, None),
        ("nmc-31", True, 1, 6, 14.2, -178.5, 15, 1002, True, None, None, None),
        ("nmc-31", True, 1, 18, 15, -179.5, 18, 998, True, None, None, None),
    ]
    assert query(home, "SELECT name, wind_averaging_min, is_best_track FROM fixes") == [(None, 2, False)]


def test_gfs_takes_four_ranges_from_the_latest_cycle_that_is_out(stand_in, home, clock):
    add_waypoints(home, A=(21.0, 126.25))
    clock(datetime(2021, 7, 23, 6, 30))
    assert not fill(home, "gfs", Period(datetime(2021, 7, 23, 5), datetime(2021, 7, 24))).problems
    assert Counter(path.partition("gfs.t")[2].replace(".pgrb2.0p25", "") for _, path in stand_in.calls) == {
        "00z.f005.idx": 1,
        "00z.f005": 4,
        "06z.f000.idx": 1,
        "00z.f006.idx": 1,
        "00z.f006": 4,
    }
    truth = stand_in.season.surface(datetime(2021, 7, 23, 6), np.array(21.0), np.array(126.25))
    expected = np.hypot(truth["u10"], truth["v10"]), truth["t2m"], truth["msl"] / 100
    stored = query(home, "SELECT wind_ms, temperature_k, pressure_hpa FROM surface WHERE hour(time) = 6")
    assert stored == [pytest.approx(expected, abs=0.3)]
    # A server that ignores ranges would send half a gigabyte.
    stand_in.tamper = lambda path, reply: Reply(200, reply.body) if reply.status == 206 else reply
    assert "HTTP 200" in fill(home, "gfs", Period(datetime(2021, 7, 23), datetime(2021, 7, 23, 1))).problems[0]


def test_gmgsi_counts_become_kelvin_on_gridsats_grid_until_gridsat_comes(home, tmp_path):
    assert kelvin_of(np.array([0, 176, 177, 255])).tolist() == [330, 242, 241, 163]
    time, (latitudes, longitudes) = datetime(2021, 7, 23, 6), live.gmgsi_axes()
    latitudes = latitudes[(latitudes > 30) & (latitudes < 45)]
    counts = np.full((len(latitudes), len(longitudes)), 80.0)
    # North of 42 N, just east of the date line; and a hole just west of it.
    counts[np.ix_(latitudes > 42, (longitudes < -179) | (longitudes == 180))] = 218
    counts[:, (longitudes > 178) & (longitudes < 179)] = np.nan
    live.write_gmgsi(tmp_path / "mosaic.nc", time, counts, latitudes, longitudes)
    add_waypoints(home, A=(40, -180))
    load(home, "gmgsi", tmp_path / "mosaic.nc")
    tile = np.squeeze(load_tile(home, "A", time).values)
    np.testing.assert_array_equal(
        tile[[128, 155, 159, 159, 159, 128, 205], [128, 128, 128, 140, 126, 107, 128]],
        [290, 290, 200, 200, 290, np.nan, np.nan],
    )
    write_gridsat(tmp_path / "archive.nc", time, np.full((grid.ROWS, grid.COLUMNS), 5000, np.int16))
    load(home, "gridsat", tmp_path / "archive.nc")
    load(home, "gmgsi", tmp_path / "mosaic.nc")
    assert query(home, "SELECT source, mean_k FROM tiles") == [("gridsat", 250)]
