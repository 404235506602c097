"""Every command that reads text refuses a huge or cut file with a sentence, in a process capped at 1 GB."""

import gzip
import json
import resource
import subprocess
import sys
import tarfile
import zipfile

import pytest
from typer.testing import CliRunner

from flows.cli.app import app
from schemas.errors import RefusedError
from tasks.sources.formats import text
from tasks.sources.registry import SOURCES
from tests.helpers import ROOT, add_waypoints

MB = 2**20
SIZE_MB = 400
# Named, so that a new source is tried unless someone says that it reads no text.
BINARY_SOURCES = ("gridsat", "gridsat-storms", "tcir", "cmorph", "gfs", "gmgsi", "ensemble")
# A megabyte of a line that decks, SHIPS and the tables all pass over or take as a row.
LINES = b"20,125,5,1000,1\n" * (MB // 16)
HEADER = b"latitude,longitude,wind_ms,time,valid_time\n"
# One of these is in the refusal of each file.
CAUSES = {
    "lines.gz": ("100 times its size", "MB of text"),
    "line.gz": ("100 times its size", "MB of text"),
    "line.txt": ("1,000,000 characters", "MB of text", "larger than 20 MB"),
    "cut.gz": ("cut short",),
    "lines.tar.gz": ("100 times its size",),
    "lines.zip": ("100 times its size", "MB of text"),
}


def write_files(folder):
    """A gzip may be several joined, so those are made by repeating one megabyte."""
    (folder / "lines.gz").write_bytes(gzip.compress(HEADER) + gzip.compress(LINES) * SIZE_MB)
    (folder / "line.gz").write_bytes(gzip.compress(b"1," * (MB // 2)) * SIZE_MB)
    (folder / "cut.gz").write_bytes(gzip.compress(HEADER + LINES)[:-100])
    member = tarfile.TarInfo("lines.csv")
    member.size = SIZE_MB * MB
    tar = gzip.compress(member.tobuf()) + gzip.compress(LINES) * SIZE_MB + gzip.compress(bytes(tarfile.RECORDSIZE))
    (folder / "lines.tar.gz").write_bytes(tar)
    with (
        (folder / "line.txt").open("wb") as line,
        zipfile.ZipFile(folder / "lines.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("lines.csv", "w") as lines,
    ):
        for _ in range(SIZE_MB):
            line.write(b"1," * (MB // 2))
            lines.write(LINES)


def commands():
    """Each command's arguments, and the files that it is given."""
    plain = ["lines.gz", "line.gz", "line.txt", "cut.gz"]
    for name in plain:
        yield ["voyage", name, "--depart", "now", "--speed", "10", "--offline"], [name]
    for source in SOURCES.values():
        if source.name in BINARY_SOURCES:
            continue
        names = plain.copy()
        if source.takes_bundles or source.name == "jtwc":
            names += ["lines.tar.gz", "lines.zip"]
        if source.name == "era5":
            names += ["lines.zip"]
        options = ["--waypoint", "A"] if "waypoint" in source.options else []
        yield ["ingest", source.name, *names, *options], names


def refuse_all_under_the_cap():
    """Runs in a process of its own, and prints each command's error."""
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MB, 1024 * MB))
    errors = [CliRunner().invoke(app, arguments).exception for arguments, _ in commands()]
    print(json.dumps([f"{type(error).__name__}: {error}" for error in errors]))


@pytest.mark.slow
def test_every_text_reader_refuses_huge_and_cut_files_within_1_gb(home, tmp_path, monkeypatch):
    add_waypoints(home, A=(20, 125))
    write_files(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    program = f"import {__name__} as test; test.refuse_all_under_the_cap()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path)
    (tmp_path / "line.txt").unlink()
    assert done.returncode == 0, done.stderr
    for (arguments, names), error in zip(commands(), json.loads(done.stdout), strict=True):
        kind, _, sentences = error.partition(": ")
        assert kind in ("CyclaneError", "SeveralProblemsError"), (arguments, error)
        by_name = {sentence.split()[0]: sentence for sentence in sentences.splitlines()}
        for name in names:
            assert any(cause in by_name[name] for cause in CAUSES[name]), (arguments, by_name[name])


def test_the_limits_on_size_lines_and_rows(tmp_path, monkeypatch):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 6))
    monkeypatch.setattr(text, "CHUNK_ROWS", 3)

    def read():
        return text.read_columns(text.read_text(path), {"b": ["b"]}, ["b"], "")

    assert read().index.tolist() == [2, 3, 4, 5, 6, 7]
    for limit, most, cause in [("MAX_ROWS", 6, "rows"), ("MAX_LINES", 7, "lines"), ("MAX_TEXT_BYTES", 28, "of text")]:
        monkeypatch.setattr(text, limit, most)
        assert len(read()) == 6
        with monkeypatch.context() as lower, pytest.raises(RefusedError, match=cause):
            lower.setattr(text, limit, most - 1)
            read()
