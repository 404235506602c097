import io
import re
import tarfile
import zipfile
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from flows.cli.app import app
from schemas.errors import CyclaneError, RefusedError
from tasks.simulation import products
from tasks.sources.advisory import read_bulletin
from tasks.sources.advisory.nhc import read_current_storms
from tests.feeds import TYPHOON, b_deck, straight
from tests.helpers import DATA, frame, load, load_text, needs_data, query, refusal, versions, write
from tests.replay.nhc import members

JTWC = DATA / "live" / "jtwc"
ADVISORY = """\
WTNT25 KNHC 312035
HURRICANE MADEUP FORECAST/ADVISORY NUMBER   7
NWS NATIONAL HURRICANE CENTER MIAMI FL       AL302025
2100 UTC WED DEC 31 2025
HURRICANE CENTER LOCATED NEAR 44.7N   6.4W AT 31/2100Z
ESTIMATED MINIMUM CENTRAL PRESSURE  976 MB
MAX SUSTAINED WINDS  70 KT WITH GUSTS TO  85 KT.
64 KT....... 10NE  20SE   0SW   0NW.
34 KT.......210NE 200SE 150SW 100NW.
4 M SEAS....300NE 250SE 200SW  50NW.
REPEAT...CENTER LOCATED NEAR 44.7N   6.4W AT 31/2100Z
AT 31/1800Z CENTER WAS LOCATED NEAR 44.0N   8.0W
FORECAST VALID 01/0600Z 47.7N    .5W...POST-TROP/EXTRATROP
MAX WIND  45 KT...GUSTS  55 KT.
34 KT... 90NE 180SE 200SW  90NW.
FORECAST VALID 01/1800Z...DISSIPATED
NEXT ADVISORY AT 01/0300Z
$$
"""
LEADS = "SELECT lead_h, valid_at, latitude, longitude, round(knots(wind_ms)), is_tropical, r34_ne_km FROM advisories"


def ingest(*paths):
    return CliRunner().invoke(app, ["ingest", "advisory", *map(str, paths)], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    "text", [ADVISORY, f"Fwd: storm\r\n\r\n<pre>{ADVISORY.lower()}</pre>".replace("\n", " \r\n\r\n")]
)
def test_an_advisory_counts_its_leads_from_the_cycle_into_the_new_year(home, text):
    load_text(home, "advisory", text)
    assert query(home, f"{LEADS} ORDER BY lead_h") == [
        (0, datetime(2025, 12, 31, 18), 44.0, -8.0, 70, True, 388.9),
        (3, datetime(2025, 12, 31, 21), 44.7, -6.4, 70, True, 388.9),
        (12, datetime(2026, 1, 1, 6), 47.7, -0.5, 45, False, 166.7),
    ]
    first = (
        "SELECT published_at, next_due_at, is_final, seas_m, seas_ne_km, seas_nw_km FROM advisories WHERE lead_h = 0"
    )
    assert query(home, first) == [(datetime(2025, 12, 31, 21), datetime(2026, 1, 1, 3), False, 4, 555.6, 92.6)]
    assert query(home, "SELECT storm_id, name, basin FROM storms") == [("AL302025", "Madeup", "NA")]
    before = versions(home)
    load_text(home, "advisory", text)
    assert versions(home) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ADVISORY + ADVISORY, "holds 2 advisories"),
        (ADVISORY.replace("47.7N", "47,7N"), "no forecast at 01/0600Z"),
        (ADVISORY.replace("01/0600Z", "17/0600Z"), "times is impossible"),
        (ADVISORY.replace("210NE", "21ONE"), "radii"),
        (products.jtwc_tcw(TYPHOON).replace("160 SE QD", "16O SE QD", 1), "table of leads is missing or damaged"),
        (products.jtwc_tcw(TYPHOON)[:-30], "stops before the NNNN"),
        ("HURRICANE LEE WIND SPEED PROBABILITIES NUMBER 3", "not an NHC forecast/advisory"),
        ('{"activeStorms": [{"id": "../x"}]}', "not a storm's id"),
        ("x" * 2**21, "more than 1 MB"),
    ],
    ids=range(9),
)
def test_a_damaged_text_is_refused_with_its_cause(home, text, cause):
    assert cause in refusal(load_text(home, "advisory", text))


STORMS = st.builds(
    straight,
    st.sampled_from(["WP092021", "SH122021", "IO052021", "EP052021"]),
    st.sampled_from([datetime(2021, 2, 28, 18), datetime(2021, 5, 31, 12)]),
    st.tuples(
        st.integers(-400, 400).map(lambda tenths: tenths / 10), st.integers(-1800, 1799).map(lambda tenths: tenths / 10)
    ),
    st.lists(st.integers(15, 180), min_size=1, max_size=8),
    per_day=st.just((2, -4)),
    is_final=st.booleans(),
)
WRITERS = st.sampled_from([products.jtwc_tcw, products.jtwc_web_text, products.nhc_text])


def written(storm, writer):
    return writer(replace(storm, track_id="EP052021") if writer is products.nhc_text else storm)


@given(STORMS, WRITERS)
def test_every_form_gives_back_its_forecast_in_any_quarter_of_the_globe(storm, writer):
    found = read_bulletin(written(storm, writer))
    points = [point for point in found.points if point.valid_at != storm.published_at]
    assert (found.is_final, found.next_due_at) == (storm.is_final, storm.next_due_at)
    for point, right in zip(points, storm.points, strict=True):
        assert (point.valid_at, point.wind_kt, point.radii_nmi) == (right.valid_at, right.wind_kt, right.radii_nmi)
        east_deg = (point.longitude - right.longitude + 180) % 360 - 180
        assert (point.latitude, east_deg) == pytest.approx((right.latitude, 0), abs=1e-6)


@given(STORMS, WRITERS, st.floats(0, 1))
def test_a_text_that_is_cut_short_is_refused_or_has_its_whole_forecast(storm, writer, share):
    text = written(storm, writer)
    whole = read_bulletin(text)
    try:
        cut = read_bulletin(text[: int(share * len(text))])
    except RefusedError:
        return
    assert (cut.points, cut.is_final, cut.next_due_at) == (whole.points, whole.is_final, whole.next_due_at)
    assert cut.past_track == whole.past_track


@pytest.mark.parametrize(
    ("track_id", "cycle"),
    [
        ("WP302021", datetime(2022, 1, 2)),
        ("WP012022", datetime(2022, 1, 2)),
        ("SH282021", datetime(2021, 7, 3)),
        ("SH012022", datetime(2021, 7, 3)),
    ],
)
def test_a_storm_keeps_its_season_over_the_turn_of_the_year(track_id, cycle):
    assert read_bulletin(products.jtwc_tcw(straight(track_id, cycle, (10, 150), [50]))).track_id == track_id


def test_a_warning_and_a_deck_with_one_id_are_one_storm_and_keep_their_pressures(home):
    first, second = (
        straight("WP092021", datetime(2021, 8, 5, hour), (15, 140 - hour / 5), [60 + hour]) for hour in (0, 6)
    )
    load_text(home, "atcf", b_deck(straight("WP092021", datetime(2021, 8, 1), (15, 160), [30])))
    for storm in (first, second):
        load_text(home, "advisory", products.jtwc_tcw(storm))
    assert query(home, "SELECT storm_id, lowest_pressure_hpa FROM storms") == [("WP092021", 954)]
    assert query(home, "SELECT pressure_hpa FROM fixes WHERE time = '2021-08-05'") == [(960,)]


def test_a_zip_loads_its_members_and_writes_nothing_outside(home, monkeypatch):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("../../../escaped.txt", ADVISORY)
        archive.writestr("__MACOSX/._x", "junk")
    path = write(home, content.getvalue(), "texts.zip")
    assert "1 file loaded with 3 rows" in ingest(path) and not list(home.path.parent.rglob("escaped.txt"))
    with pytest.raises(CyclaneError, match="cannot be unpacked"):
        ingest(write(home, b"not a tar", "texts.tar.gz"))
    monkeypatch.setattr("tasks.sources.formats.bundles.MAX_UNPACKED_BYTES", 100)
    with pytest.raises(CyclaneError, match="split it"):
        ingest(path)


@needs_data
def test_jtwcs_real_products(home):
    assert load(home, "advisory", *JTWC.glob("*.tcw"), *JTWC.glob("*web.txt")).files == 7
    starts = """
        SELECT track_id, strftime(issued_at, '%m%d%H'), latitude, longitude, round(knots(wind_ms)), pressure_hpa,
            strftime(next_due_at, '%d%H'), is_final, alert, round(highest_seas_m / 0.3048)
        FROM advisories WHERE lead_h = 0 AND published_at IS NOT NULL ORDER BY 1
    """
    assert query(home, starts) == [
        ("CP042026", "111206", 9.8, -171.3, 35, 1006, "1216", False, None, 12),
        ("SH012027", "101606", -10.8, -163.3, 35, 999, "1621", False, None, 12),
        ("WP062023", "073106", 22.8, 131.6, 115, 937, "3115", False, None, 48),
        ("WP092026", "070612", 15.4, 142.7, 140, 918, "0621", False, None, 54),
        ("WP312026", "111112", 30.2, 154.1, 65, 983, None, True, None, 30),
        ("WP922026", "092812", 17.4, 97.4, 25, None, None, None, "cancelled", None),
        ("WP932026", "092912", 15.9, 152.8, 20, None, None, None, "formation", None),
    ]
    assert query(home, f"{LEADS} WHERE track_id = 'CP042026' AND lead_h = 36") == [
        (36, datetime(2026, 11, 13, 18), 10.2, -180, 30, False, None)
    ]
    names = "SELECT name, count(*) FROM fixes WHERE storm_id IN ('SH012027', 'CP042026') GROUP BY 1 ORDER BY 1"
    assert query(home, names) == [("Pena", 40), (None, 11)]


@needs_data
@pytest.mark.parametrize("name", ["cp0426.tcw", "sh0127.tcw", "wp3126.tcw"])
def test_a_real_warnings_table_and_its_prose_agree(name):
    text = (JTWC / name).read_text()
    assert read_bulletin(text).points == read_bulletin(text[text.index("SUBJ:") :]).points


@needs_data
def test_bavis_warning_agrees_with_ucars_deck(home):
    load(home, "advisory", JTWC / "wp0926web.txt")
    load(home, "atcf", DATA / "live/ucar/bwp092026.dat")
    values = "storm_id, latitude, longitude, wind_ms, pressure_hpa, r34_ne_km, r34_se_km, r34_sw_km, r34_nw_km"
    warning, deck = query(home, f"SELECT {values} FROM advisories WHERE valid_at = '2026-07-06 12:00'")
    assert warning == deck


@needs_data
def test_nhcs_real_lists_agree_with_its_texts():
    texts = {
        match.groups(): text for match, text in members("nhc/2020-2024/fstadv.tar.xz", r"(\w{4}2023)\.fstadv\.(\d+)")
    }
    entries = agreed = compared = 0
    for _, text in members("live/nhc/CurrentStorms-2023.tar.xz", r"\.json$"):
        for storm in read_current_storms(text):
            entries += 1
            assert storm.bulletin.name is None or storm.bulletin.name.isalpha()
            if advisory := texts.get((storm.bulletin.track_id.lower(), f"{storm.advisory_number:03d}")):
                listed, warned = storm.bulletin.points[0], read_bulletin(advisory).points[1]
                compared += listed.valid_at == warned.valid_at
                agreed += replace(warned, radii_nmi={}) == listed
    assert entries == 2407 and compared > 1400 and agreed > 0.99 * compared


@needs_data
def test_2018s_texts_agree_with_ropenscis_reading_of_them():
    bulletins = [read_bulletin(text) for _, text in members("nhc/1998-2019/fstadv-2018-text.tar.xz", "fstadv")]
    found = [
        (each.track_id, str(each.number), str(point.valid_at), point.latitude, point.longitude, point.wind_kt)
        for each in bulletins
        for point in each.points[2:]
    ]
    columns = ["Key", "Adv", "FcstDate", "Lat", "Lon", "Wind"]
    theirs = pd.read_csv(DATA / "nhc/1998-2019/fcst.csv.gz", dtype={"Adv": str})[columns]
    pairs = pd.DataFrame(found, columns=columns).merge(theirs.drop_duplicates(columns[:3], keep=False), on=columns[:3])
    assert len(pairs) > 4000
    assert ((pairs.filter(like="_x").to_numpy() == pairs.filter(like="_y").to_numpy()).all(axis=1)).mean() > 0.995


@needs_data
@pytest.mark.slow
def test_all_of_nhcs_texts_load_with_the_values_that_stand_in_their_lines(home):
    path = DATA / "nhc/2020-2024/fstadv.tar.xz"
    assert "2,128 files loaded" in ingest(path) and query(home, "SELECT count(*) FROM quarantine") == [(0,)]
    stored = frame(home, "SELECT *, origin FROM advisories JOIN loads USING (load_id) ORDER BY lead_h")
    by_name = dict(iter(stored.groupby(stored["origin"].str.rpartition("/")[2])))
    with tarfile.open(path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            lines = archive.extractfile(member).read().decode().splitlines()
            assert_as_its_lines_say(lines, by_name[member.name.rpartition("/")[2]])


def assert_as_its_lines_say(lines, rows):
    """Reads each line by its fixed columns, where the reader goes by its words."""
    leads = [(line, below) for line, below in pairwise(lines) if below.startswith("MAX WIND")]
    assert len(rows) == 2 + len(leads)
    for (line, below), row in zip(leads, rows[2:].itertuples(), strict=True):
        line = line.partition("VALID ")[2]
        east_deg = float(line[14:20]) * (-1 if line[20] == "W" else 1)
        assert (line[:7], float(line[9:13]), int(below[9:12])) == (
            f"{row.valid_at:%d/%H%M}",
            row.latitude,
            round(row.wind_ms * 3600 / 1852),
        )
        assert (east_deg - row.longitude) % 360 == pytest.approx(0, abs=1e-6)
    for start, prefix in (("34 KT", "r34"), ("50 KT", "r50"), ("64 KT", "r64"), ("12 FT SEAS", "seas")):
        radii_nmi = [int(nmi) for line in lines if line.startswith(start) for nmi in re.findall(r"(\d+)[NS][EW]", line)]
        counted = rows[:1] if prefix == "seas" else rows[1:]
        assert counted.filter(regex=f"{prefix}_.._km").sum().sum() / 1.852 == pytest.approx(sum(radii_nmi), abs=1)
    (wind_line,) = [line for line in lines if line.startswith("MAX SUSTAINED")]
    assert round(rows["wind_ms"].iloc[0] * 3600 / 1852) == int(wind_line[20:23])
    assert rows["is_final"].iloc[0] != any("NEXT ADVISORY" in line or "HFOTCM" in line for line in lines)
