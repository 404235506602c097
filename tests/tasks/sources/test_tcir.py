import os
import pickle
import tracemalloc
from datetime import datetime, timedelta

import h5py
import numpy as np
import pytest
import rasterio

from tasks.simulation.files import cma_text
from tasks.simulation.weather import Season
from tasks.sources.formats.pandas_hdf import read_fixed_table
from tests.helpers import load, load_text, query, refusal, versions
from tests.simulated import NUMBERS, WORDS, tcir_row, write_tcir
from warehouse.frames import read_frame

START = datetime(2016, 11, 24)
PLAIN = np.broadcast_to(np.float32([280, 240, 0.5, 2]), (201, 201, 4))


def track(storm_id, hours, latitude=11.0, longitude=276.5):
    return [tcir_row(storm_id, START + timedelta(hours=hour), latitude, longitude - hour / 10) for hour in hours]


def load_rows(home, rows, frames=None, **options):
    return load(home, "tcir", write_tcir(home.path.parent / "tcir.h5", rows, frames or [PLAIN] * len(rows), **options))


def test_fault_21_a_three_row_file_gives_all_eight_columns(tmp_path):
    rows = track("201616L", [0, 3, 6])
    with h5py.File(write_tcir(tmp_path / "tcir.h5", rows, [])) as file:
        table = read_fixed_table(file["info"], 3)
    assert table.to_dict("records") == rows and list(table) == NUMBERS + WORDS


def test_fault_22_both_marks_of_a_missing_pixel_are_masked_and_the_rest_survives(home):
    frame = PLAIN.copy()
    frame[0, 0, 3], frame[0, 1, 3], frame[200, 5, 0], frame[3, 3, 0], frame[..., 2] = (
        np.nan,
        9.96921e36,
        191.23,
        76,
        np.nan,
    )
    report = load_rows(home, track("201616L", [0, 3]), [frame, np.full_like(PLAIN, np.nan)])
    assert (report.rows, report.problems) == (2, [])
    (*missing, scene), empty = query(home, "SELECT COLUMNS('missing'), scene FROM frames ORDER BY time")
    assert missing == pytest.approx([1 / 201**2, 0, 1, 2 / 201**2]) and empty == (1, 1, 1, 1, None)
    stored = read_frame(home, scene)
    assert (np.nanmax(stored[3]), stored[0, 200, 5]) == pytest.approx((2, 191.23))
    with rasterio.open(home.path / scene) as file:
        assert file.xy(0, 5) == pytest.approx((-83.5 - 95 * 0.07, 18)) and file.read(1)[0, 5] == -877
    # The 3-hourly wind is interpolated, so it is no fix.
    assert query(home, "SELECT time, longitude, wind_ms, wind_averaging_min, basin, agency_number FROM fixes") == [
        (START, -83.5, 25.72, 1, "NA", "AL162016")
    ]


def test_a_storm_under_two_ids_is_one_storm_and_loading_again_changes_nothing(home):
    rows = (
        track("201616L", range(0, 13, 6)) + track("201622E", range(12, 25, 6)) + track("201626W", [12], longitude=120)
    )
    assert load_rows(home, rows).rows == 6
    counts = "SELECT storm_id, count(*) FROM {} GROUP BY ALL ORDER BY 1"
    assert (
        query(home, counts.format("frames")) == query(home, counts.format("fixes")) == [("201616L", 5), ("201626W", 1)]
    )
    before = versions(home)
    load_rows(home, rows)
    assert versions(home) == before


@pytest.mark.parametrize("is_cma_first", [True, False])
def test_frames_join_another_agencys_track_in_either_order(home, is_cma_first):
    season = Season(datetime(2016, 7, 1), storms=1)
    times = [season.storms[0].born_at + timedelta(hours=hour) for hour in (0, 6, 12)]
    rows = [
        tcir_row("201601W", time, fix.latitude + 0.3, fix.longitude)
        for time in times
        if (fix := season.storms[0].fix(time))
    ]
    steps = [lambda: load_text(home, "cma", cma_text(season)), lambda: load_rows(home, rows)]
    for step in steps if is_cma_first else steps[::-1]:
        step()
    assert query(home, "SELECT agency, count(*) FROM frames JOIN fixes USING (storm_id, time) GROUP BY ALL") == [
        ("CMA", 3)
    ]


def test_a_pickle_cannot_run_anything(home, tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for pickled in (pickle.dumps(Planted()), pickle.dumps(np.array([[Planted()] * 3], object))):
        assert "asks to run" in refusal(load_rows(home, track("201616L", [0]), pickled=pickled))
    assert not (tmp_path / "ran").exists()


def test_a_file_that_is_wrong_as_a_whole_leaves_nothing(home):
    assert "in kelvin" in refusal(load_rows(home, track("201616L", [0]), [PLAIN - 273]))
    assert "latitude" in refusal(load_rows(home, track("201616L", [0, 6], latitude=111)))
    assert "wind_ms" in refusal(load_rows(home, [tcir_row("201616L", START, 11, 120, wind_kt=900)]))
    assert query(home, "SELECT count(*) FROM (SELECT time FROM frames UNION ALL SELECT time FROM tracks)") == [(0,)]
    assert not (home.path / "frames").exists()


def test_memory_does_not_grow_with_the_frames(home, tmp_path):
    load_rows(home, track("201501W", [0]))
    path = write_tcir(tmp_path / "long.h5", track("201616L", range(0, 450, 3)), (PLAIN + n / 100 for n in range(150)))
    tracemalloc.start()
    assert load(home, "tcir", path).rows == 150
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The packed frames alone would be half the file.
    assert peak < path.stat().st_size / 5
