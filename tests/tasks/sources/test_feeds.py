"""The clients, on real captures of the feeds."""

import threading
from datetime import datetime

import pytest

from schemas.errors import CyclaneError
from schemas.period import Period
from tasks.download.feeds import read_feeds
from tasks.simulation import products
from tasks.simulation.feeds import deck_text
from tasks.simulation.services import Reply
from tasks.simulation.weather import season_active_at
from tasks.sources import gfs
from tasks.sources.feeds.client import UNATTENDED, side_by_side
from tasks.sources.feeds.registry import FEEDS
from tasks.sources.geography import is_land
from tests.feeds import HOUR, Feeds, states, straight, voyage
from tests.helpers import DATA, add_waypoints, load, needs_data, query
from tests.tasks.download.test_download import fill

LIVE = DATA / "live"
LISTED = "SELECT track_id, state, problem IS NULL FROM listings WHERE feed = ? ORDER BY 1"


@pytest.fixture
def feeds(stand_in, home):
    return Feeds(stand_in)


def serve_jtwc(feeds, day):
    feeds.files["/jtwc-warnings/rss/jtwc.rss"] = (LIVE / f"jtwc/{day}.rss").read_text()
    for path in (LIVE / "jtwc").glob("[a-z]*"):
        feeds.files[f"/jtwc-warnings/products/{path.name}"] = path.read_bytes().decode()


@needs_data
@pytest.mark.parametrize(
    ("now", "listed"),
    [
        ("2026-09-25 15:10", [(each, "open", False) for each in ("EP152026", "EP162026", "EP172026", "WP252026")]),
        # The capture of 01P is its first warning, and the list has gone on to its third.
        ("2026-10-17 09:50", [(each, "open", False) for each in ("EP212026", "SH012027", "WP292026")]),
        ("2026-11-12 11:00", [("CP042026", "open", True), ("WP312026", "closed", True)]),
        ("2026-11-24 10:35", [("SH982027", "alert", False)]),
    ],
)
def test_jtwcs_real_lists(feeds, home, clock, now, listed):
    clock(datetime.fromisoformat(now))
    serve_jtwc(feeds, now[:10])
    read_feeds(home, UNATTENDED, [FEEDS["jtwc-warnings"]])
    assert query(home, LISTED, "jtwc-warnings") == listed
    assert query(home, "SELECT count(*) FROM feed_checks WHERE is_complete") == [(4,)]
    assert all(path.startswith("/jtwc-warnings/") for _, path in feeds.stand_in.calls)


@needs_data
def test_cempakas_gales_go_on_after_its_final_warning_and_an_unread_alert_is_named(feeds, home, clock):
    clock(datetime(2026, 11, 12, 11))
    serve_jtwc(feeds, "2026-11-12")
    answer = voyage(home, [(36.5, 170.5), (37.5, 173)])
    assert (answer["status"], states(answer)["Cempaka"]) == ("assessed", "closed") and answer["p34"] > 0.5
    clock(datetime(2026, 11, 24, 11))
    serve_jtwc(feeds, "2026-11-24")
    answer = voyage(home, [(-10, 80), (-12, 85)])
    assert answer["status"] == "assessed" and [each["track_id"] for each in answer["disturbances"]] == ["SH982027"]
    clock(datetime(2026, 11, 25, 11))
    assert "frozen" in voyage(home, [(-10, 80), (-12, 85)])["reasons"][0]


def test_the_prose_stands_in_for_a_tcw_that_is_missing_and_a_region_must_say_something(feeds, home, clock):
    storm = straight("WP182021", datetime(2021, 10, 20, 6), (18, 135), [100] * 8)
    clock(storm.issued_at + 4 * HOUR)
    feeds.warn(storm, dated_at=storm.published_at)
    del feeds.files["/jtwc-warnings/products/wp1821.tcw"]
    feeds.files["/jtwc-warnings/products/wp1821web.txt"] = products.jtwc_web_text(storm)
    path = "/jtwc-warnings/rss/jtwc.rss"
    feeds.files[path] = feeds.files[path].replace(products.QUIET_REGION, "")
    read_feeds(home, UNATTENDED, [FEEDS["jtwc-warnings"]])
    assert query(home, LISTED, "jtwc-warnings") == [("WP182021", "open", True)]
    assert query(home, "SELECT basin FROM feed_checks WHERE is_complete ORDER BY 1") == [("NI",), ("WP",)]


@needs_data
def test_cmas_real_replies(feeds, home, clock):
    clock(datetime(2026, 8, 2, 13))
    feeds.files["/nmc/list_default"] = (LIVE / "cma/cma_list_full.jsonp").read_text()
    feeds.files |= {f"/nmc/view_{path.name.split('_')[2]}": path.read_text() for path in LIVE.glob("cma/*view*")}
    (polled,) = read_feeds(home, UNATTENDED, [FEEDS["cma-live"]])
    assert not polled.problems and load(home, "cma-live", LIVE / "cma/cma_view_3272323_HAISHEN.jsonp").files == 1
    last = "SELECT name, agency_number, count(*), arg_max((latitude, longitude, wind_ms), time) FROM fixes"
    assert query(home, f"{last} GROUP BY ALL ORDER BY 2") == [
        (None, "20260015", 9, (15.8, 124.1, 15)),
        ("Haishen", "2611", 10, (14, 135.1, 13)),
        ("Noul", "2612", 71, (26.7, 113.2, 12)),
        ("Dolphin", "2613", 51, (23.6, 151.1, 55)),
    ]
    answer = voyage(home, [(24.5, 145), (23.8, 150)])
    assert answer["p34"] > 0.99 and list(states(answer).values()) == ["active", "active"]


@needs_data
def test_the_real_index_pages_hold_no_b_deck_and_vouch_for_nothing(feeds, home, clock):
    clock(datetime(2026, 8, 2, 13))
    feeds.files["/nhc/btk/"] = (LIVE / "nhc/nhc_aid_public.html").read_text()
    feeds.files["/jtwc/2026/"] = (LIVE / "ucar/ucar_repository_data.html").read_text()
    read_feeds(home, UNATTENDED, [FEEDS["jtwc"], FEEDS["nhc"]])
    assert query(home, "SELECT count(*), countif(is_complete), count(problem) FROM feed_checks") == [(6, 0, 0)]


@needs_data
def test_a_real_a_deck_gives_only_its_official_forecasts(feeds, home, clock):
    clock(datetime(2021, 5, 24, 4))
    feeds.decks("nhc/btk", bal012021="AL, 01, 2021052400,   , BEST,   0, 383N,  552W,  30, 1008, LO,")
    deck = Reply(200, (DATA / "nhc/adecks/aal012021.dat.gz").read_bytes())
    feeds.stand_in.tamper = lambda path, reply: deck if path.endswith("aal012021.dat.gz") else reply
    read_feeds(home, UNATTENDED, [FEEDS["nhc"]])
    assert query(home, "SELECT count(DISTINCT issued_at), min(latitude) > 30 FROM advisories WHERE is_forecast") == [
        (8, True)
    ]


@needs_data
def test_gfss_real_indexes_and_messages(feeds, home, clock):
    import eccodes

    for path in LIVE.glob("gfs/*.idx"):
        lines = path.read_text().splitlines()
        (place,) = [number for number, line in enumerate(lines) if ":UGRD:10 m above ground:" in line]
        assert gfs._spans(path.read_text(), "")[0] == range(
            *(int(line.split(":")[1]) for line in lines[place : place + 2])
        )
    add_waypoints(home, A=(20, -60))
    assert load(home, "gfs", LIVE / "gfs/gfs_2p50_four_messages.grib2").files == 1
    values = {}
    with (LIVE / "gfs/gfs_2p50_four_messages.grib2").open("rb") as file:
        while handle := eccodes.codes_grib_new_from_file(file):
            values[eccodes.codes_get(handle, "shortName")] = eccodes.codes_grib_find_nearest(handle, 20, 300)[0].value
    right = (values["10u"] ** 2 + values["10v"] ** 2) ** 0.5, values["2t"], values["prmsl"] / 100
    assert query(home, "SELECT wind_ms, temperature_k, pressure_hpa FROM surface") == [pytest.approx(right, abs=1e-3)]


@needs_data
def test_a_real_gmgsi_granules_name_and_layout(feeds, home, clock):
    (path,) = LIVE.glob("gmgsi/*.nc")
    key = f"GMGSI_LW/2025/06/01/12/{path.name}"
    feeds.files["/gmgsi/"] = f"<ListBucketResult><Contents><Key>{key}</Key></Contents></ListBucketResult>"
    feeds.stand_in.tamper = lambda asked, reply: Reply(200, path.read_bytes()) if asked.endswith(key) else reply
    add_waypoints(home, A=(20, 130), B=(-20, 180))
    clock(datetime(2025, 6, 1, 13))
    assert not fill(home, "gmgsi", Period(datetime(2025, 6, 1, 12), datetime(2025, 6, 1, 13))).problems
    assert query(home, "SELECT DISTINCT time, missing_fraction < 0.01 FROM tiles") == [(datetime(2025, 6, 1, 12), True)]


def test_a_call_that_hangs_or_trips_holds_up_no_other():
    never = threading.Event()
    answered, hung, tripped = side_by_side([lambda: 1, never.wait, lambda: [][0]], deadline_s=1)
    never.set()
    assert answered == 1 and "in time" in str(hung) and isinstance(tripped, CyclaneError)


def test_todays_simulated_storms_are_unkind():
    now = datetime(2026, 12, 31, 23, 59)
    season = season_active_at(now)
    landing, crossing = season.storms
    ashore = landing.fix(landing.born_at + (landing.landfall_h + 2) * HOUR)
    assert landing.fix(now).wind_ms > 30 and is_land(ashore.latitude, ashore.longitude)
    assert crossing.fix(now).longitude > -180 > crossing.fix(now + 24 * HOUR).longitude
    assert ", 05, BEST" in deck_text(season, 0, "BEST", now)
