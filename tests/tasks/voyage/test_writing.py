"""A passage that is written and read back is the same passage."""

import csv
import shutil
import subprocess
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.errors import CyclaneError
from schemas.geo import distance_km
from tasks.voyage.passage import plan_passage
from tasks.voyage.routes import read_route
from tasks.voyage.writing import write_passage
from tests.helpers import DATA, needs_data
from tests.tasks.voyage.advice.made_up import passage

SUFFIXES = (".rtz", ".gpx", ".csv")
NAMES = ['=HYPERLINK("x")', "<b>&amp;</b>\"'", "@a;=1+1", "Total", "高雄, 1\x00\n2", "'+quoted", "# 7", "-5"]
PLACES = (-30, 170), (-30.0001, 170), (-45, -150), (-45, -150), (-44, -151), (-40, 179.99999999), (-39, 179), (-38, 179)


def awkward():
    """Odd minutes, a leg of 11 m and one of none, great circles, the date line, stays, and names that bite."""
    sailed = passage(*PLACES, speed_kt=13.7, leaves_h=1.2345, stays=("", "", "30:07", "", "00:20"), names=NAMES)
    points = sailed.route.points.assign(is_great_circle=[False, False, True, False, False, True, False, False])
    route = replace(sailed.route, name="<a> & 'b'\x07", points=points, limit_kt=40, speed_range_kt=(8.5, 16))
    return plan_passage(route, sailed.departs_at, 13.7)


def read_back(sailed, path):
    write_passage(sailed, path)
    return plan_passage(read_route(path), None, None)


def assert_same(found, sailed):
    assert abs(found.departs_at - sailed.departs_at) < timedelta(seconds=1)
    assert abs(found.arrives_at - sailed.arrives_at) < timedelta(seconds=1)
    hours = np.linspace(0, sailed.duration_h, 500)
    assert distance_km(*found.places(hours), *sailed.places(hours)).max() < 0.6


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_passage_is_read_back_whole_and_with_no_note(tmp_path, suffix):
    found = read_back(awkward(), tmp_path / f"plan{suffix.upper()}")
    assert_same(found, awkward())
    assert found.route.notes == []
    assert [name for name in found.route.points["name"] if name] == [*NAMES[:4], "高雄, 1  2", *NAMES[5:]]
    if suffix == ".rtz":
        assert (found.route.name, found.route.limit_kt, found.route.speed_range_kt) == ("<a> & 'b'", 40, (8.5, 16))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_stay_at_the_first_point_is_kept(tmp_path, suffix):
    sailed = passage((10, -40), (12, -40))
    in_port = replace(sailed, arrivals_h=sailed.arrivals_h + np.array([0, 7]), departures_h=sailed.departures_h + 7)
    assert_same(read_back(in_port, tmp_path / f"plan{suffix}"), in_port)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(-60, 60), st.floats(150, 210)), min_size=2, max_size=4, unique=True), st.data())
def test_any_passage_is_read_back(tmp_path_factory, places, data):
    names = data.draw(st.lists(st.text(max_size=8), min_size=len(places) + 1, max_size=len(places) + 1))
    sailed = passage((0, 149), *places, names=names, is_great_circle=data.draw(st.booleans()))
    suffix = data.draw(st.sampled_from(SUFFIXES))
    assert_same(read_back(sailed, tmp_path_factory.mktemp("plans") / f"plan{suffix}"), sailed)


def test_no_name_starts_a_formula_in_a_spreadsheet(tmp_path):
    write_passage(awkward(), tmp_path / "plan.csv")
    with (tmp_path / "plan.csv").open(encoding="utf-8-sig", newline="") as file:
        names = [row["name"] for row in csv.DictReader(file)]
    assert names[0] == "'" + NAMES[0] and not any(name.startswith(tuple("=+-@\t\r")) for name in names)


@needs_data
@pytest.mark.skipif(not shutil.which("xmllint"), reason="xmllint is not installed")
def test_the_rtz_passes_its_schema(tmp_path):
    def lint(path):
        schema = DATA / "routes" / "rtz_1_2.xsd"
        return subprocess.run(["xmllint", "--noout", "--nonet", "--schema", schema, path], capture_output=True)

    write_passage(awkward(), tmp_path / "plan.rtz")
    assert lint(tmp_path / "plan.rtz").stderr.endswith(b" validates\n")
    assert lint(DATA / "routes" / "NonsenseGeometryTypeError.rtz").returncode


def test_a_wrong_name_or_folder_gets_one_sentence(tmp_path):
    with pytest.raises(CyclaneError, match=r"end it with \.rtz, \.gpx or \.csv"):
        write_passage(awkward(), tmp_path / "plan.html")
    with pytest.raises(CyclaneError, match="cannot be written"):
        write_passage(awkward(), tmp_path / "missing" / "plan.rtz")
