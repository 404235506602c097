from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from schemas import grid
from schemas.period import Period
from schemas.tables import TRACKS
from tasks.download.backfill_request import BackfillRequest
from tasks.simulation.files import write_gridsat
from tasks.simulation.services import Reply
from tasks.sources.base import Wanted
from tasks.sources.registry import SOURCES
from tests.helpers import DATA, add_waypoints, load, needs_data, query, refusal
from tests.tasks.download.test_download import fill
from warehouse.commit import upsert
from warehouse.frames import read_frame
from warehouse.home import open_home


def add_storm(home, time, latitude, longitude):
    add_waypoints(home, A=(20, 125))
    row = {"storm_id": "s", "source": "cma", "track_id": "s", "agency": "CMA", "basin": "WP", "time": time}
    upsert(home, TRACKS, pd.DataFrame([row | {"latitude": latitude, "longitude": longitude}]))


def only_frame(home):
    ((scene,),) = query(home, "SELECT scene FROM frames")
    return read_frame(home, scene)


def test_a_gridsat_frame_is_centred_on_the_storm_across_the_date_line(home, tmp_path):
    time, infrared = datetime(2020, 9, 1, 6), np.full((grid.ROWS, grid.COLUMNS), 9000, np.int16)
    # 14 N, 179.94 E, and the pixel one row north and two columns east of it.
    infrared[1200, 5142], infrared[1201, 1] = -1000, 0
    write_gridsat(tmp_path / "image.nc", time, infrared, np.full_like(infrared, 4000))
    assert "load its track first" in refusal(load(home, "gridsat-storms", tmp_path / "image.nc"))
    add_storm(home, time, 14.0, 179.95)
    load(home, "gridsat-storms", tmp_path / "image.nc")
    ir, wv, vis, pmw = only_frame(home)
    assert (ir[100, 100], ir[101, 102], np.median(ir), wv.mean()) == pytest.approx((190, 200, 290, 240))
    assert np.isnan([vis, pmw]).all()


@needs_data
@pytest.mark.parametrize("longitude", [130.0, -0.5])
def test_real_cmorph_rain_is_that_of_the_hour_before_the_frame(home, tmp_path, longitude):
    (path,) = (DATA / "satellite" / "cmorph").glob("*.nc")
    with xr.open_dataset(path) as dataset:
        # The sample is for 01 UTC, and frames are 6-hourly.
        dataset = dataset.load().assign_coords(time=[datetime(2017, 1, 1, 5)])
    dataset.to_netcdf(tmp_path / "rain.nc")
    assert "at 2017-01-01 02:00" in refusal(load(home, "cmorph", path))
    add_storm(home, datetime(2017, 1, 1, 6), 4.0, longitude)
    load(home, "cmorph", tmp_path / "rain.nc")
    steps, rain = np.arange(-100, 101) * 0.07, dataset["cmorph"][0]
    expected = (
        rain.assign_coords(lon=(rain["lon"] + 180) % 360 - 180)
        .sortby("lon")
        .interp(lat=4 + steps, lon=longitude + steps)
    )
    assert expected.max() > 1
    np.testing.assert_allclose(only_frame(home)[3], expected, atol=0.006)


def test_downloads_give_both_channels_and_the_right_hours_rain(stand_in, home):
    stand_in.has_vapour = True
    add_waypoints(home, A=(21.1, 126.1))
    for name in ("cma", "gridsat-storms", "cmorph"):
        assert not fill(home, name).problems
    missing = "SELECT source, count(*), max(ir_missing_fraction), max(wv_missing_fraction), max(pmw_missing_fraction)"
    assert query(home, f"{missing} FROM frames GROUP BY ALL ORDER BY 1") == [
        ("cmorph", 4, 1, 1, 0),
        ("gridsat-storms", 4, 0, 0, 1),
    ]
    assert sorted(path[-13:-3] for _, path in stand_in.calls if "CMORPH" in path) == [
        "2021072223",
        "2021072305",
        "2021072311",
        "2021072317",
    ]


def test_an_hour_that_cmorph_went_on_without_is_passed_over(stand_in, home):
    add_waypoints(home, A=(21.1, 126.1))
    fill(home, "cma")
    download = SOURCES["cmorph"].download
    (request,) = download.missing(home, Wanted(Period.of_days(date(2021, 7, 23), date(2021, 7, 23))))
    assert download.passed_over(home, [request.files[1]]) == [request.files[1]]
    stand_in.fault = lambda method, path: Reply(404)
    assert download.passed_over(home, [request.files[1]]) == []


def test_tcdms_sources_are_fetched_only_when_switched_on_or_named(home, monkeypatch):
    def sources(*names):
        request = BackfillRequest(date(2021, 7, 1), date(2021, 7, 2), "", None, list(names), "", False, False, 10)
        return [source.name for source in request.sources(open_home(home.path))]

    assert sources() == ["cma", "ibtracs", "era5", "gridsat"] and sources("ships") == ["ships"]
    monkeypatch.setenv("CYCLANE_TCDM_IMAGERY", "true")
    assert sources()[4:] == ["gridsat-storms", "cmorph"]
