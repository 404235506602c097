"""ECMWF's ensemble tracks: reading its BUFR, fetching its runs, and what an answer then knows."""

import gzip
import zipfile
from dataclasses import replace
from datetime import datetime

import eccodes
import numpy as np
import pytest
from typer.testing import CliRunner

from flows.cli.app import app
from schemas.errors import CyclaneError
from schemas.period import DAY, HOUR, Period
from tasks.download.ensemble import refresh_ensemble
from tasks.download.feeds import read_feeds
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.weather import Weather
from tasks.simulation import ensemble as simulated
from tasks.simulation.services import Reply
from tasks.sources import ensemble
from tasks.sources.feeds.client import PERSON_WAITING
from tasks.sources.formats.bufr import read_tracks
from tests.helpers import DATA, load, load_text, needs_data, query, refusal, write
from warehouse.query import connect

# The stand-in's first storm forms a day after this run, and its second a week after.
RUN_AT = datetime(2021, 7, 20)
NOW = RUN_AT + 10 * HOUR
RUNS = "SELECT DISTINCT run_at FROM ensemble_tracks ORDER BY run_at"


def small_run(run_at=RUN_AT):
    """A whole run with no storm."""
    return simulated.run_file(run_at, ())


def known_at(home, at, viewpoint=Viewpoint.replay):
    with connect(home) as connection:
        return StormHistory(home, connection, Period(at, at), uses_tcdm=False).known(viewpoint(at))


def ensemble_calls(stand_in):
    return [path for _, path in stand_in.calls if path.startswith("/ensemble")]


def test_a_message_is_read_member_by_member_with_its_gaps_across_the_date_line(home):
    latitude, longitude, wind_ms = np.full((3, 2, len(simulated.LEADS_H)), np.nan)
    latitude[0, [0, 2]], longitude[0, [0, 2]], wind_ms[0, [0, 2]] = (-15.1, -16.2), (179.5, -179.4), (12.4, 20.1)
    latitude[1, 3], longitude[1, 3], wind_ms[1, 3] = -14.0, 180.0, 9.0
    content = simulated.message(RUN_AT, simulated.System("71P", latitude, longitude, wind_ms))
    assert load_text(home, "ensemble", gzip.compress(b"JSXX01 ECMF 200000\r\n" + content)).files == 1
    assert query(home, "SELECT * EXCLUDE (load_id) FROM ensemble_tracks ORDER BY ALL") == [
        (RUN_AT, "71P", 1, 0, -15.1, 179.5, 12.4),
        (RUN_AT, "71P", 1, 12, -16.2, -179.4, 20.1),
        (RUN_AT, "71P", 2, 18, -14.0, -180.0, 9.0),
    ]
    # One system is not a run, and must not stand in for the climatology.
    assert known_at(home, NOW).ensemble is None


def test_a_file_that_is_not_a_whole_ensemble_is_refused_with_its_cause(home, clock):
    clock(NOW)
    other_bufr = eccodes.codes_get_message(eccodes.codes_bufr_new_from_samples("BUFR4"))
    one_member = simulated.System("70W", *np.ones((3, 1, len(simulated.LEADS_H))))
    causes = {
        b"": "not BUFR",
        b"<html>Not Found</html>": "not BUFR",
        small_run()[:-40]: "cut short",
        b"BUFR\0\0\0": "cut short",
        gzip.compress(small_run())[:-20]: "damaged",
        gzip.compress(bytes(33 * 2**20), 1): "over 32 MB",
        other_bufr: "not ECMWF's cyclone tracks",
        simulated.message(RUN_AT, one_member): "not an ensemble",
        small_run(RUN_AT + DAY): "still to come",
    }
    paths = [write(home, content, f"{number}.bufr") for number, content in enumerate(causes)]
    report = load(home, "ensemble", *paths)
    for path, cause in zip(paths, causes.values(), strict=True):
        assert cause in report.refusals[path].reason
    assert query(home, RUNS) == []


def test_runs_from_a_zip_are_known_once_published_and_carried_for_nine_days(home):
    bundle = write(home, b"", "runs.zip")
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr("a.bufr", small_run())
        archive.writestr("b.bufr.gz", gzip.compress(small_run(RUN_AT + 12 * HOUR)))
    assert CliRunner().invoke(app, ["ingest", "ensemble", str(bundle)], catch_exceptions=False).exit_code == 0
    with connect(home) as connection:
        history = StormHistory(home, connection, Period(RUN_AT, RUN_AT + 10 * DAY), uses_tcdm=False)
        runs = [history.known(Viewpoint.replay(RUN_AT + hours * HOUR)).ensemble for hours in (7, 8, 19, 20, 228, 229)]
    assert [run and run.run_at.hour for run in runs] == [None, 0, 0, 12, 12, None]


def test_a_fetched_run_warns_of_a_storm_before_it_forms_and_is_known_from_when_it_came(stand_in, home, clock):
    clock(NOW)
    assert refresh_ensemble(home, PERSON_WAITING).problems == []
    calls = ensemble_calls(stand_in)
    assert "/ensemble/20210720/00z/ifs/0p25/enfo/20210720000000-360h-enfo-tf.bufr" in calls
    assert not refresh_ensemble(home, PERSON_WAITING).files and ensemble_calls(stand_in) == calls

    peak = stand_in.season.storms[0].fix(RUN_AT + 78 * HOUR)
    place = np.array([peak.latitude]), np.array([peak.longitude])
    before, after = (Weather(known_at(home, at)).chances(*place, [120]) for at in (NOW - HOUR, NOW))
    assert before["p34"] < 0.06
    assert after["p34"] == after["p34_unformed"] > 0.4


@pytest.mark.slow
def test_the_storm_is_counted_once_when_it_forms_while_the_service_is_down(stand_in, home, clock):
    clock(NOW)
    refresh_ensemble(home, PERSON_WAITING)
    stand_in.fault = lambda method, path: Reply(503) if path.startswith("/ensemble") else None
    later = NOW + 2 * DAY
    clock(later)
    assert "HTTP 503" in refusal(refresh_ensemble(home, PERSON_WAITING))
    peak = stand_in.season.storms[0].fix(RUN_AT + 78 * HOUR)
    place = np.array([peak.latitude]), np.array([peak.longitude])

    def unformed_chance():
        known = known_at(home, later, Viewpoint.live)
        return Weather(known).along(np.arange(121.0), *(axis.repeat(121) for axis in place)).unformed_kt.max(axis=1)

    assert (unformed_chance() >= 34).mean() > 0.4
    read_feeds(home, PERSON_WAITING)
    assert (unformed_chance() >= 34).mean() < 0.06


@pytest.mark.slow
def test_a_late_run_leaves_the_one_before_and_is_asked_for_again_after_a_while(stand_in, home, clock):
    stand_in.season.storms.clear()
    stand_in.fault = lambda method, path: Reply(404) if "/20210720/" in path else None
    mirrors = f"{stand_in.url}/nothing-here {stand_in.url}/ensemble"
    home = replace(home, settings=home.settings.model_copy(update={"ensemble_url": mirrors}))
    clock(NOW)
    assert refresh_ensemble(home, PERSON_WAITING).files == 1
    stand_in.fault = lambda method, path: None
    clock(NOW + HOUR / 6)
    assert refresh_ensemble(home, PERSON_WAITING).files == 0
    clock(NOW + HOUR / 3)
    assert refresh_ensemble(home, PERSON_WAITING).files == 1
    assert query(home, RUNS) == [(RUN_AT - 12 * HOUR,), (RUN_AT,)]


@pytest.mark.slow
def test_old_fetched_runs_are_dropped_and_those_from_files_stay(stand_in, home, clock):
    stand_in.season.storms.clear()
    load_text(home, "ensemble", small_run(RUN_AT - DAY))
    for days in (0, 20, 40):
        clock(NOW + days * DAY)
        refresh_ensemble(home, PERSON_WAITING)
    assert query(home, RUNS) == [(RUN_AT + days * DAY,) for days in (-1, 20, 40)]
    assert CliRunner().invoke(app, ["verify"], catch_exceptions=False).exit_code == 0


def test_a_page_in_place_of_a_run_is_reported_and_the_probe_finds_a_dead_service(stand_in, home, clock):
    clock(NOW)
    stand_in.season.storms.clear()
    (probe,) = ensemble.probes(PERSON_WAITING.applied_to(home.settings))
    probe.ask()
    stand_in.fault = lambda method, path: Reply(200, b"<html>Sign in</html>")
    assert "not BUFR" in refusal(refresh_ensemble(home, PERSON_WAITING))
    stand_in.fault = lambda method, path: Reply(403)
    with pytest.raises(CyclaneError, match="403"):
        probe.ask()


@needs_data
@pytest.mark.parametrize("name", ["2020031912-HEROLD-single", "2021091000-CHANTHU-single"])
def test_a_real_file_equals_a_reading_key_by_key(name):
    path = DATA / "ensembles" / f"{name}.bufr.gz"
    rows = read_tracks(path)
    handle = eccodes.codes_new_from_message(gzip.decompress(path.read_bytes()))
    eccodes.codes_set(handle, "unpack", 1)
    for step in (0, 1, 5):
        keys = f"#{2 * step + 2}#latitude", f"#{2 * step + 2}#longitude", f"#{step + 1}#windSpeedAt10M"
        expected = np.column_stack([eccodes.codes_get_array(handle, key) for key in keys])
        ours = rows[rows["lead_h"] == 6 * step][["latitude", "longitude", "wind_ms"]]
        assert len(ours) and np.allclose(ours, expected[(expected > -1e99).all(axis=1)])
    assert set(rows["run_at"]) == {datetime.strptime(name[:10], "%Y%m%d%H")}


@needs_data
@pytest.mark.slow
def test_every_real_file_loads_but_the_single_forecast_and_hilary_is_foreseen(home):
    report = load(home, "ensemble", *sorted((DATA / "ensembles").glob("*.bufr.gz")))
    assert report.files == 32
    assert [path.name for path in report.refusals] == ["2023082800-oper-tf.bufr.gz"]
    # Hilary formed on 16 August 2023, and passed Socorro Island on the 18th.
    socorro = np.array([18.0]), np.array([-112.0])
    known = known_at(home, datetime(2023, 8, 15, 12))
    foreseen, usual = (Weather(each).chances(*socorro, [120])["p34"] for each in (known, replace(known, ensemble=None)))
    assert foreseen > 3 * usual > 0
