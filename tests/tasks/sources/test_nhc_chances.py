import re
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from flows.cli.app import app
from schemas.errors import RefusedError
from tasks.sources.advisory import chances
from tasks.sources.base import Context
from tests.helpers import load_text, needs_data, query, refusal, write
from tests.replay.nhc import members
from tests.tasks.sources.test_advisory import ADVISORY

HEAD = """\
PWSAT5
HURRICANE MADEUP SPECIAL WIND SPEED PROBABILITIES NUMBER   8
NWS NATIONAL HURRICANE CENTER MIAMI FL       AL302025
0030 UTC THU JAN 01 2026
   (CP) IS THE PROBABILITY OF THE EVENT OCCURRING BETWEEN
        18Z WED AND THE FORECAST HOUR (CUMULATIVE PROBABILITY)
FORECAST HOUR    (12)   (24)    (36)    (48)    (72)    (96)   (120)
- - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - - -
LOCATION       KT

"""
TOWN = "BUOY 51034     34  X   X( X)   X( X)   X( X)   X( X)   1( 1)   4( 5)\n"
SEA = """\
GFMX 290N 850W 34 34  50(84)   6(90)   X(90)   2(92)   X(92)   X(92)
20N 175E       64  X   1( 1)   X( 1)   X( 1)   X( 1)   X( 1)   9(10)
"""
TEXT = f"{HEAD}{TOWN}\n{SEA}\n$$\nFORECASTER NOBODY\n"
PLACES = "SELECT place, latitude, longitude, wind_kt, list(chance ORDER BY lead_h) FROM official_chances GROUP BY ALL"


def cyclane(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_ingest_advisory_takes_the_chances_beside_an_advisory_and_they_can_be_removed(home):
    mailed = f"Fwd: storm\n<pre>{TEXT.lower()}</pre>".replace("\n", " \r\n").encode("utf-16")
    output = cyclane(
        "ingest", "advisory", write(home, mailed), write(home, ADVISORY.encode("utf-16")), "--encoding=utf-16"
    )
    assert "nhc-chances: 1 file loaded with 21 rows" in output
    assert "advisory: 1 file loaded with 3 rows" in output
    assert sorted(query(home, PLACES)) == [
        ("20N 175E", 20, 175, 64, [0, 0.01, 0.01, 0.01, 0.01, 0.01, 0.1]),
        ("BUOY 51034", None, None, 34, [0, 0, 0, 0, 0, 0.01, 0.05]),
        ("GFMX 290N 850W", 29, -85, 34, [0.34, 0.84, 0.9, 0.9, 0.92, 0.92, 0.92]),
    ]
    ((*identity, load_id),) = query(
        home, "SELECT DISTINCT advisory_id, issued_at, published_at, load_id FROM official_chances"
    )
    assert identity == ["AL302025-008", datetime(2025, 12, 31, 18), datetime(2026, 1, 1, 0, 30)]
    cyclane("remove", "load", load_id, "--yes")
    assert query(home, "SELECT count(*), (SELECT count(*) FROM advisories) FROM official_chances") == [(0, 3)]


def test_a_correction_replaces_its_own_text_alone_even_if_it_lists_no_place(home):
    counts = "SELECT advisory_id, count(DISTINCT place) FROM official_chances GROUP BY ALL ORDER BY ALL"
    load_text(home, "nhc-chances", TEXT.replace("NUMBER   8", "NUMBER   7"))
    load_text(home, "nhc-chances", TEXT)
    load_text(home, "nhc-chances", TEXT.replace(SEA, ""))
    assert query(home, counts) == [("AL302025-007", 3), ("AL302025-008", 1)]
    assert load_text(home, "nhc-chances", f"{HEAD}$$").files == 1
    assert query(home, counts) == [("AL302025-007", 3)]


def test_a_chance_over_100_percent_fails_validation(home):
    assert "chance" in refusal(load_text(home, "nhc-chances", TEXT.replace("9(10)", "9(110)")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("   X(92)   X(92)", "   X(92)"), "line that starts 'GFMX 290N 850W"),
        (TEXT.replace("2(92)", "2(29)"), "line that starts 'GFMX 290N 850W"),
        (TEXT.replace("175E       64", "175E       46"), "line that starts '20N 175E"),
        (TEXT.replace("JAN 01", "JAN 41"), "time of issue is impossible"),
        (TEXT.replace("AL302025", ""), "no storm id"),
        (TEXT + TEXT, "several texts"),
    ],
)
def test_a_damaged_text_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(RefusedError, match=cause):
        read(tmp_path, text)


@given(length=st.integers(0, TEXT.index("$$") + 1))
def test_a_text_that_is_cut_short_is_refused(tmp_path, length):
    with pytest.raises(RefusedError):
        read(tmp_path, TEXT[:length])


def read(folder, text):
    path = folder / "text"
    path.write_text(text)
    return chances.read(path, Context(home=None)).rows


@needs_data
@pytest.mark.slow
def test_every_real_text_reads_as_its_columns_do(tmp_path):
    texts = [text for _, text in members("nhc/2020-2024/wndprb.tar.xz", "wndprb")]
    assert len(texts) == 2071
    for text in texts:
        lines = [line for line in text.splitlines() if re.fullmatch(r".{15}(34|50|64) .*\) *", line)]
        by_columns = [
            (line[:14].strip(), int(line[15:17]), int(line[start : start + 2].replace("X", "0")))
            for line in lines
            for start in (18, 25, 33, 41, 49, 57, 65)
        ]
        rows = read(tmp_path, text)
        assert (
            list(zip(rows["place"], rows["wind_kt"], (100 * rows["chance"].astype(float)).round(), strict=True))
            == by_columns
        )
