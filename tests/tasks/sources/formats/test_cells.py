from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.errors import CyclaneError, RefusedError
from tasks.sources.formats import text
from tasks.sources.formats.cells import parse_degrees, parse_numbers, parse_times, parse_zone


def cells(*values):
    return pd.Series(values, index=range(2, 2 + len(values)), name="x", dtype="str")


def test_numbers():
    typed = cells("1013.2", "1013,2", "1,013.2", "1.013,2", "1 013,2", "−3", "1e1")
    assert parse_numbers(typed).tolist() == [1013.2] * 5 + [-3, 10]
    assert parse_numbers(cells("101,325.5")).item() == 101325.5
    assert parse_numbers(cells("", "N/A", "MM")).isna().all()
    with pytest.raises(RefusedError, match="Line 3 has 'calm'"):
        parse_numbers(cells("1", "calm"))


@pytest.mark.parametrize(
    ("typed", "degrees"),
    [
        ("123.5E", 123.5),
        ("123,5 w", -123.5),
        ("W123.5", -123.5),
        ("123°30'W", -123.5),
        ("-0° 30' 36\"", -0.51),
        ("12", 12),
    ],
)
def test_angles(typed, degrees):
    assert parse_degrees(cells(typed), "E", "W").item() == pytest.approx(degrees)


@pytest.mark.parametrize("typed", ["22.5N", "-5W", "", "12°75'", "nan", "1.2.3", "E5W"])
def test_what_is_not_a_longitude(typed):
    with pytest.raises(RefusedError, match="not an angle"):
        parse_degrees(cells(typed), "E", "W")


FORMATS = ["%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M"]
FORMATS += ["%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M", "%B %d, %Y %H:%M", "%Y%m%d%H%M", "%d-%b-%Y %H:%M"]


@given(st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2030, 1, 1)), max_size=4), st.sampled_from(FORMATS))
def test_any_time_survives_any_usual_spelling(times, spelling):
    # The 31st settles the order of day and month.
    times = [datetime(2020, 1, 31, 18), *(time.replace(second=0, microsecond=0) for time in times)]
    assert parse_times(cells(*(time.strftime(spelling) for time in times))).tolist() == times


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (["01/02/2020 00:00"], "day or month first"),
        (["13/01/2020 00:00", "01/13/2020 00:00"], "another order"),
        (["1/15/20 00:00"], "year is unclear"),
        (["12:00"], "not a full date"),
        (["43831.2019"], "not a full date"),
        (["2020-02-30 00:00"], "not a full date"),
        ([""], "not a full date"),
    ],
)
def test_a_doubtful_time_is_refused_with_its_cause(typed, cause):
    with pytest.raises(RefusedError, match=cause):
        parse_times(cells(*typed))


@pytest.mark.parametrize("zone", ["Asia/Taipei", "UTC+8", "+08:00"])
def test_a_stated_offset_beats_the_zone(zone):
    typed = cells("2020-01-01 08:00", "2020-01-01T00:00Z", "2020-01-01 09:00+09:00", "2020-01-01 00:00 UTC")
    assert parse_times(typed, parse_zone(zone)).tolist() == [datetime(2020, 1, 1)] * 4


def test_the_repeated_hour_of_autumn_is_resolved_by_order_or_refused():
    zone = parse_zone("America/Chicago")
    typed = cells(*(f"2020-11-01 0{hour}:00" for hour in (0, 1, 1, 2)))
    assert parse_times(typed, zone).dt.hour.tolist() == [5, 6, 7, 8]
    with pytest.raises(RefusedError, match="skips or repeats"):
        parse_times(cells("2020-03-08 02:00"), zone)
    with pytest.raises(CyclaneError, match="not a time zone"):
        parse_zone("Taiwan/Nowhere")


def test_text_past_the_limit_is_refused_even_when_it_is_zipped(tmp_path, monkeypatch):
    import gzip

    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 1000)
    (tmp_path / "big.csv.gz").write_bytes(gzip.compress(b"0" * 1001))
    with pytest.raises(RefusedError, match="more than"):
        text.read_text(tmp_path / "big.csv.gz")
