import errno
import gzip
import io
import tarfile
import zipfile
from dataclasses import replace
from datetime import datetime

import eccodes
import h5py
import pytest
import xarray as xr

from schemas.errors import CyclaneError
from tasks.ingest.load import File, ingest
from tasks.ingest.read import read_file
from tasks.sources import waypoints
from tasks.sources.base import Context
from tasks.sources.formats.bundles import unpack
from tasks.sources.registry import SOURCES
from tests.helpers import add_waypoints, hours, query, write, write_era5

WAYPOINTS = b"id,lat,lon\n" + b"".join(b"W%d,20,125\n" % number for number in range(200))


def why_refused(home, source, content, name=None):
    path = write(home, content, name)
    return read_file(source, Context(home), path, str(path), is_download=False).verdict.refusal


def zipped(content, name, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def tarred(content, compression):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        member = tarfile.TarInfo("deck.dat")
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def cut_short(content):
    return content[: len(content) * 2 // 3]


def overwritten(content):
    middle = len(content) // 2
    return content[:middle] + b"\xff" * 20 + content[middle + 20 :]


def test_a_damaged_file_of_any_format_is_called_damaged(home, tmp_path):
    add_waypoints(home, A=(20, 125))
    netcdf4 = write_era5(home, hours(datetime(2020, 1, 1), 200), u10=3, v10=4)
    xr.load_dataset(netcdf4).drop_vars("expver").drop_encoding().to_netcdf(tmp_path / "classic.nc", engine="scipy")
    with h5py.File(tmp_path / "tcir.h5", "w") as file:
        file["matrix"] = range(1000)
    grib = eccodes.GRIBMessage.from_samples("GRIB2").get_buffer()
    damaged = [
        ("era5", "netcdf4.nc", cut_short(netcdf4.read_bytes())),
        ("era5", "classic.nc", cut_short((tmp_path / "classic.nc").read_bytes())),
        ("era5", "header.nc", b"CDF\x01" + b"\0\0"),
        ("era5", "short.grib", cut_short(grib)),
        ("gfs", "short.grib2", cut_short(grib)),
        ("era5", "short.zip", cut_short(zipped(netcdf4.read_bytes(), "data.nc"))),
        ("era5", "overwritten.zip", overwritten(zipped(netcdf4.read_bytes(), "data.nc"))),
        ("tcir", "short.h5", cut_short((tmp_path / "tcir.h5").read_bytes())),
        ("waypoints", "short.csv.gz", cut_short(gzip.compress(WAYPOINTS))),
        ("waypoints", "overwritten.csv.gz", overwritten(gzip.compress(WAYPOINTS))),
        ("atcf", "plain.dat.gz", WAYPOINTS),
        ("waypoints", "unclosed.csv", WAYPOINTS + b'"A,20,125\n'),
    ]
    reasons = {name: why_refused(home, SOURCES[source], content, name) for source, name, content in damaged}
    assert {name: reason for name, reason in reasons.items() if not reason.startswith("It is damaged")} == {}


@pytest.mark.parametrize("damage", [cut_short, overwritten])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("deflated.zip", zipped(WAYPOINTS, "deck.dat")),
        ("lzma.zip", zipped(WAYPOINTS, "deck.dat", zipfile.ZIP_LZMA)),
        ("decks.tar.bz2", tarred(WAYPOINTS, "bz2")),
        ("decks.tar.xz", tarred(WAYPOINTS, "xz")),
    ],
    ids=["zip", "lzma", "bz2", "xz"],
)
def test_a_damaged_bundle_is_refused_with_a_sentence(tmp_path, name, content, damage):
    (tmp_path / name).write_bytes(damage(content))
    with pytest.raises(CyclaneError, match="cannot be unpacked"):
        unpack(tmp_path / name, tmp_path / "members")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "This machine failed to read it ([Errno 28] No space"),
        (OSError(errno.EACCES, "Permission denied"), "This machine failed to read it ([Errno 13] Permission"),
        (MemoryError(), "This machine ran out of memory"),
        (KeyError("wind"), "Cyclane's waypoints reader has a fault"),
    ],
)
def test_a_failing_machine_or_reader_is_not_called_damage_and_stops_no_other_file(home, error, cause):
    def read(path, context):
        if path.name == "first.csv":
            raise error
        return waypoints.read(path, context)

    paths = [write(home, "id,lat,lon\nA,20,125", "first.csv"), write(home, "id,lat,lon\nB,21,126")]
    report = ingest(replace(waypoints.SOURCE, read=read), [File(path, str(path)) for path in paths], Context(home))
    (problem,) = report.problems
    assert cause in problem and "damaged" not in problem
    assert list(report.refusals) == paths[:1]
    assert query(home, "SELECT waypoint_id FROM waypoints") == [("B",)]


def test_a_local_error_within_a_formats_library_is_not_called_damage(home):
    source = replace(waypoints.SOURCE, read=lambda path, context: zipfile.ZipFile(path.with_name("gone.zip")))
    assert why_refused(home, source, b"").startswith("This machine failed to read it")


def test_a_fault_in_a_reader_names_its_line(home):
    reason = why_refused(home, SOURCES["cma-live"], '({"typhoon": [1]})')
    assert "a strange file may have set off (ValueError at tasks.sources.cma_live line " in reason
