import inspect
from datetime import datetime, timedelta

import netCDF4
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import xarray as xr
from PIL import Image

from schemas.errors import CyclaneError
from tasks.reports.tile_files import load_tile, write_tile
from tasks.simulation.files import write_gridsat
from tasks.sources.base import Context
from tasks.sources.gridsat import SOURCE
from tests.helpers import add_waypoints, load, load_text, query, refusal, versions, write
from warehouse.scenes import read_tile, write_image
from warehouse.upkeep import tidy

TIME = datetime(2018, 9, 14, 6)
FILL = -31999
# Every pixel differs from its neighbours, so a tile that is off by one shows.
ROW, COLUMN = np.ogrid[:2000, :5143]
PACKED = ((ROW * 37 + COLUMN * 11) % 11000 - 1000).astype(np.int16)


@pytest.fixture(scope="module")
def globe(tmp_path_factory):
    path = tmp_path_factory.mktemp("gridsat") / "GRIDSAT-B1.2018.09.14.06.v02r01.nc"
    write_gridsat(path, TIME, PACKED)
    return path


def expected_k(latitude, longitude):
    """By searching the coordinates, padding and rolling: not as the product does it."""
    row = np.abs(np.arange(2000) * 0.07 - 70 - latitude).argmin()
    column = np.abs((np.arange(5143) * 0.07 - 180 - longitude + 180) % 360 - 180).argmin()
    kelvin = np.pad(
        np.roll(PACKED, 128 - column, axis=1)[:, :256] / 100 + 200, ((128, 128), (0, 0)), constant_values=np.nan
    )
    return kelvin[row : row + 256]


def test_tiles_are_exact_everywhere(home, globe):
    random = np.random.default_rng(0)
    places = {
        "east": (10, 179.9),
        "west": (-10, -179.9),
        "north": (69.9, 20),
        "south": (-66, -175),
        "cw01": (18.25, 111.25),
    }
    places |= {f"r{n}": (random.uniform(-69, 69), random.uniform(-179, 179)) for n in range(10)}
    add_waypoints(home, **places)
    load(home, "gridsat", globe)
    for name, place in places.items():
        kelvin = expected_k(*place)
        np.testing.assert_allclose(load_tile(home, name, TIME), kelvin, atol=1e-4)
        (stored,) = query(home, "SELECT min_k, mean_k, missing_fraction FROM tiles WHERE waypoint_id = ?", name)
        assert stored == pytest.approx((np.nanmin(kelvin), np.nanmean(kelvin), np.isnan(kelvin).mean()), abs=1e-3)


def test_valid_range_is_applied_in_kelvin_and_scaling_once(home):
    add_waypoints(home, A=(0, 100))
    packed, path = np.full((2000, 5143), FILL, np.int16), write(home, b"", "g.nc")
    packed[1000, 4000:4005] = [-1000, 200, 9000, FILL, -8000]
    write_gridsat(path, TIME, packed)
    with netCDF4.Dataset(path) as file:
        assert file["irwin_cdr"][0, 1000, 4000:4005].mask.tolist() == [True, False, True, True, True], "the trap is set"
    load(home, "gridsat", path)
    np.testing.assert_array_equal(load_tile(home, "A", TIME)[128, 128:133], [190, 202, 290, np.nan, np.nan])


def test_an_image_that_is_all_fill_or_cut_short_does_not_count(home, globe):
    add_waypoints(home, A=(0, 100))
    path = write(home, b"", "g.nc")
    write_gridsat(path, TIME, np.full((2000, 5143), FILL, np.int16))
    assert "no valid pixel" in refusal(load(home, "gridsat", path))
    assert "damaged" in refusal(load_text(home, "gridsat", globe.read_bytes()[:-1000]))
    assert "not a NetCDF" in refusal(load_text(home, "gridsat", "<html>"))
    assert query(home, "FROM tiles") == [] and not list(home.path.rglob("*.tif"))


def test_overlapping_tiles_share_one_sparse_scene(home, globe):
    add_waypoints(home, A=(20, 125), B=(21, 126))
    load(home, "gridsat", globe)
    before = versions(home)
    load(home, "gridsat", globe)
    assert versions(home) == before
    (path,) = home.path.rglob("*.tif")
    with rasterio.open(path) as scene:
        assert 256**2 < (scene.read(1) != FILL).sum() < 2 * 256**2
        assert next(scene.sample([(125, 20)]))[0] * scene.scales[0] + scene.offsets[0] == pytest.approx(
            expected_k(20, 125)[128, 128]
        )


def test_a_new_waypoint_makes_a_new_scene_and_the_old_one_goes_with_its_rows(home, globe):
    add_waypoints(home, A=(20, 125))
    load(home, "gridsat", globe)
    add_waypoints(home, B=(20, 150))
    load(home, "gridsat", globe)
    tidy(home)
    assert len(list(home.path.rglob("*.tif"))) == 2
    tidy(home, retention=timedelta(0))
    assert len(list(home.path.rglob("*.tif"))) == 1
    np.testing.assert_allclose(load_tile(home, "A", TIME), expected_k(20, 125), atol=1e-4)


def test_a_north_first_cut_out_loads_but_never_replaces_a_whole_tile(home, globe, tmp_path):
    add_waypoints(home, A=(0, 100), far=(40, 0))
    with xr.open_dataset(globe, mask_and_scale=False) as dataset:
        dataset.isel(lat=slice(1200, 999, -1), lon=slice(3800, 4200)).drop_encoding().to_netcdf(tmp_path / "cut.nc")
    load(home, "gridsat", tmp_path / "cut.nc")
    assert query(home, "SELECT waypoint_id, missing_fraction FROM tiles") == [("A", 0.5)]
    np.testing.assert_allclose(load_tile(home, "A", TIME)[128:], expected_k(0, 100)[128:], atol=1e-4)
    load(home, "gridsat", globe, tmp_path / "cut.nc")
    assert query(home, "SELECT max(missing_fraction) FROM tiles") == [(0,)]


@pytest.mark.parametrize("place", [(18.25, 111.25), (10, 179.99)])
def test_exported_tiles_are_georeferenced(home, globe, tmp_path, place):
    add_waypoints(home, A=place)
    load(home, "gridsat", globe)
    for suffix in ("tif", "nc", "png"):
        write_tile(load_tile(home, "A", TIME), tmp_path / f"tile.{suffix}")
    kelvin = expected_k(*place)
    with rioxarray.open_rasterio(tmp_path / "tile.tif") as tif:
        np.testing.assert_allclose(tif[0], kelvin[::-1], atol=1e-4)
        assert tif.rio.crs.to_epsg() == 4326
        assert tif.sel(y=place[0], x=place[1], method="nearest").item() == pytest.approx(kelvin[128, 128])
    nc = xr.load_dataset(tmp_path / "tile.nc")["brightness_temperature"]
    assert nc.sel(lat=place[0], lon=place[1], method="nearest").item() == pytest.approx(kelvin[128, 128])
    grey = np.asarray(Image.open(tmp_path / "tile.png"))[::-1, :, 0]
    np.testing.assert_allclose(310 - grey / 255 * 130, kelvin, atol=0.26)
    with pytest.raises(CyclaneError, match="the nearest is 2018-09-14T06:00"):
        load_tile(home, "A", TIME + timedelta(hours=1))


@pytest.mark.parametrize(
    "encoding",
    [
        {"zlib": True, "shuffle": True, "chunksizes": (1, 2000, 5143)},
        {"zlib": True, "fletcher32": True, "chunksizes": (1, 2000, 5143)},
        {"zlib": True, "chunksizes": (1, 500, 1286)},
        {"zlib": True, "chunksizes": (1, 2000, 5143), "add_offset": 250.0},
    ],
)
def test_however_the_globe_is_stored_its_tiles_are_the_same(home, globe, encoding):
    add_waypoints(home, A=(10, 179.9))
    with xr.open_dataset(globe) as dataset:
        packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 200.0, "_FillValue": FILL, "complevel": 1}
        dataset.to_netcdf(path := write(home, b"", "g.nc"), encoding={"irwin_cdr": packing | encoding})
    load(home, "gridsat", path)
    np.testing.assert_allclose(load_tile(home, "A", TIME), expected_k(10, 179.9), atol=1e-4)


def tiles_read_from(home, path):
    batch = SOURCE.read(path, Context(home))
    (scene,) = batch.scenes
    write_image(home, scene)
    pixels = [read_tile(home, scene.name, (row.south_row, row.west_column)) for row in batch.rows.itertuples()]
    return batch.rows.drop(columns="scene"), pixels


@pytest.mark.parametrize(
    "places",
    [
        [(18.25, 111.25)],
        [(10, 179.9)],
        [(-10, -179.99), (0, 0)],
        [(69.9, 20), (75, 30)],
        [(-70, -175)],
    ],
)
def test_the_fast_path_gives_the_same_tiles_as_the_crop(home, globe, monkeypatch, places):
    add_waypoints(home, **{f"W{number}": place for number, place in enumerate(places)})
    reader = inspect.getmodule(SOURCE.read)
    with monkeypatch.context() as patch:
        patch.setattr(reader, "_cropped_image", lambda *_: pytest.fail("the fast path was not taken"))
        fast_rows, fast_pixels = tiles_read_from(home, globe)
    monkeypatch.setattr(reader, "read_only_chunk", lambda path, name: None)
    cropped_rows, cropped_pixels = tiles_read_from(home, globe)
    pd.testing.assert_frame_equal(fast_rows, cropped_rows, check_exact=True)
    np.testing.assert_array_equal(fast_pixels, cropped_pixels)


@pytest.mark.parametrize("columns", [np.r_[5000:5143, 0:200], np.array([5142])], ids=["date line", "one column"])
def test_a_classic_cut_out_is_cropped_wherever_its_columns_lie(home, globe, tmp_path, columns):
    add_waypoints(home, A=(10, 179.9))
    with xr.open_dataset(globe, mask_and_scale=False) as dataset:
        cut_out = dataset.isel(lat=slice(1000, 1300)).load().isel(lon=columns)
    cut_out.drop_encoding().to_netcdf(tmp_path / "cut.nc", engine="scipy")
    rows, (pixels,) = tiles_read_from(home, tmp_path / "cut.nc")
    is_held = np.isin((rows["west_column"].item() + np.arange(256)) % 5143, columns)
    np.testing.assert_allclose(pixels, np.where(is_held, expected_k(10, 179.9), np.nan), atol=1e-4)


def test_a_flipped_bit_within_the_chunk_is_refused(home, globe):
    add_waypoints(home, A=(0, 100))
    content = bytearray(globe.read_bytes())
    content[len(content) * 3 // 4] ^= 4
    assert "damaged" in refusal(load_text(home, "gridsat", bytes(content)))
