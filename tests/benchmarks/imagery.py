"""GridSat-B1 from the file to the warehouse, and from tiles to features."""

import io
import time
import zlib
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache, partial

import h5py
import numpy as np
import rioxarray  # noqa: F401  (adds .rio to xarray)
import xarray as xr
from scipy import fft

from schemas import grid
from schemas.waypoints import paper_waypoints_csv
from tasks.ingest.load import add_waypoints
from tasks.simulation import files
from tasks.simulation.services import StandIn, serve
from tasks.simulation.weather import DEMO_SEASON
from tasks.sources.gridsat.remote import DAYS_PER_REQUEST, MIRRORS, fetch
from tests.benchmarks.timing import Pair, side_by_side
from tests.helpers import frame, load
from warehouse.home import create_home
from warehouse.scenes import cut_tile

START, STEP = datetime(2018, 9, 1), timedelta(hours=3)
FILES_PER_REQUEST = 8 * DAYS_PER_REQUEST
HALF_TILE_DEG = grid.TILE_PX / 2 * grid.STEP_DEG


def clouds(seed):
    """Packed pixels for the globe: cloud on every scale, in the steps of an 8-bit sensor. They deflate to 9 MB."""
    random, shape = np.random.default_rng(seed), (grid.ROWS, 5184)
    waves = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])).astype(np.float32)
    field = fft.irfft2(fft.rfft2(random.standard_normal(shape, np.float32)) * (waves + 0.004) ** -2.1)[
        :, : grid.COLUMNS
    ]
    surface_k = 299 - 40 * (files.GRIDSAT_LATITUDES[:, None] / 70) ** 2
    kelvin = surface_k - (surface_k - 190) * np.tanh(np.logaddexp(0, 3 * field / field.std()) / 7)
    # Each satellite has its own calibration, and so its own steps.
    steps_k = 0.37 + 0.03 * (np.arange(grid.COLUMNS) * 5 // grid.COLUMNS)
    return grid.pack(np.rint((kelvin + random.normal(0, 0.15, kelvin.shape)) / steps_k) * steps_k)


def image_server():
    """Gives any time's full-size file, one deflated chunk. All have the same pixels."""
    first = files.written_bytes(lambda path: files.write_gridsat(path, START, clouds(0), level=6))

    @lru_cache(maxsize=16)
    def content(time):
        with h5py.File(copy := io.BytesIO(first), "r+") as file:
            file["time"][0] += (time - START) // timedelta(hours=1)
        return copy.getvalue()

    return content


def write_steps(folder, count):
    content, paths = image_server(), [folder / f"{number}.nc" for number in range(count)]
    for number, path in enumerate(paths):
        path.write_bytes(content(START + number * STEP))
    return paths


def paper_home(path):
    home = create_home(path)
    add_waypoints(home, paper_waypoints_csv(), "the benchmark")
    return home


def plain_script(path, waypoints, folder):
    """Opens the file once, clips a box round each waypoint, and writes each as a compressed GeoTIFF."""
    with xr.open_dataset(path) as dataset:
        infrared = dataset["irwin_cdr"][0].rio.set_spatial_dims("lon", "lat").rio.write_crs("EPSG:4326")
        for each in waypoints.itertuples():
            box = [middle + side * HALF_TILE_DEG for side in (-1, 1) for middle in (each.longitude, each.latitude)]
            infrared.rio.clip_box(*box).rio.to_raster(folder / f"{each.waypoint_id}.tif", compress="zstd", predictor=2)


def downloaded_bytes(folder, image):
    """From a file with a second channel, as the producer's have."""
    content, sizes = files.written_bytes(lambda path: files.write_gridsat(path, START, image, image[::-1], level=6)), []
    with serve(StandIn(DEMO_SEASON)) as stand_in:
        stand_in.image = lambda time: content
        stand_in.tamper = lambda path, reply: sizes.append(len(reply.body)) or reply
        home = create_home(folder / "fetching")
        home = replace(home, settings=home.settings.model_copy(update={"gridsat_url": f"{stand_in.url}/gridsat"}))
        fetch(home, MIRRORS.remote_file(START, 0, 0), folder / "fetched.nc")
    return sum(sizes)


def ingestion(folder, rounds=5):
    """A step's time is its share of a whole request, so it bears its part of the commits and of the catalog."""
    paths, home = write_steps(folder, 2 + rounds * FILES_PER_REQUEST), paper_home(folder / "home")
    waypoints = frame(home, "FROM waypoints")
    with h5py.File(paths[0]) as file:
        chunk, image = file["irwin_cdr"].id.read_direct_chunk((0, 0, 0))[1], file["irwin_cdr"][0]
    load(home, "gridsat", *paths[:2])
    requests = (paths[start : start + FILES_PER_REQUEST] for start in range(2, len(paths), FILES_PER_REQUEST))
    request_ms, inflate_ms, plain_ms = side_by_side(
        lambda: load(home, "gridsat", *next(requests)),
        partial(zlib.decompress, chunk, bufsize=image.nbytes),
        partial(plain_script, paths[0], waypoints, folder),
        rounds=rounds,
    )
    assert len(frame(home, "FROM tiles")) == len(paths) * len(waypoints)
    yield Pair("A GridSat step", request_ms / FILES_PER_REQUEST, "zlib inflating its chunk", inflate_ms, "CPU ms", 1.5)
    yield Pair("A GridSat step", request_ms / FILES_PER_REQUEST, "A plain script", plain_ms, "CPU ms", 1 / 3)
    yield Pair("A step's download", downloaded_bytes(folder, image) / 1e6, "Its chunk", len(chunk) / 1e6, "MB", 1.15)
    stored_mb = size_mb(home.path.glob("scenes/**/*.tif"), home.path.glob("delta/**/*.*")) / len(paths)
    yield Pair("A step on disk", stored_mb, "The script's 48 tiles", size_mb(folder.glob("*.tif")), "MB", 0.35)


def size_mb(*listings):
    return sum(path.stat().st_size for listing in listings for path in listing) / 1e6


def calibrated_mobilenet(folder, tiles_k):
    """MobileNetV2 with random weights, whose batch norms have seen the tiles. Without that it gives only zeros."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    network, processor = (
        transformers.MobileNetV2Model(transformers.MobileNetV2Config()),
        transformers.MobileNetV2ImageProcessor(),
    )
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        network.train()(plain_pixels(tiles_k))
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network.eval()


def plain_pixels(tiles_k):
    import torch

    brightness = ((310 - torch.from_numpy(np.stack(tiles_k)).flip(1)) / 130).clamp(0, 1)
    return (2 * brightness - 1)[:, None].repeat(1, 3, 1, 1)


def encoding(folder, count=32):
    import torch

    from model.core.encoders import ImageEncoder

    image = clouds(1)
    tiles_k = [grid.unpack(cut_tile(image, (900 + 13 * number, 150 * number))) for number in range(count)]
    network, encoder = calibrated_mobilenet(folder, tiles_k), ImageEncoder(str(folder), torch.device("cpu"))

    def in_batches(encode, size):
        with torch.inference_mode():
            return np.concatenate([encode(tiles_k[start : start + size]) for start in range(0, count, size)])

    sizes = (1, 2, 4, 8, 16, 32)
    ours = partial(in_batches, encoder.encode, encoder.batch_size)
    plain = [partial(in_batches, lambda tiles: network(plain_pixels(tiles)).pooler_output, size) for size in sizes]
    features, expected = ours(), plain[0]()
    assert expected.std(axis=0).mean() > 0.01, "the features do not depend on the tile"
    ours_ms, *plain_ms = np.array(side_by_side(ours, *plain, rounds=3, clock=time.perf_counter)) / count
    best = f"transformers at batch {sizes[np.argmin(plain_ms)]}"
    yield Pair("Encoding a tile", ours_ms, best, min(plain_ms), "ms", 1 / 1.5)
    error = (np.linalg.norm(features - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()
    yield Pair("The features' worst error", 100 * error, "The limit", 0.1, "%", 1)
