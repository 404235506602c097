import json
import re
import shutil
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from flows.demo.files import cma_text
from flows.demo.weather import Season
from model.encoders import TextEncoder
from model.madiff.config import DEFAULT, PRESETS
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import Period
from schemas.tables import SURFACE, TRACKS
from tasks.features import Features
from tasks.madiff.evaluate import evaluate_madiff
from tasks.madiff.forecast import forecast_madiff
from tasks.madiff.samples import ALL_TIME, build_inputs, find_issues, with_labels
from tasks.madiff.storm_numbers import storm_ahead
from tasks.madiff.train import choose_target, find_splits, train_madiff
from tasks.registry import current_models, register
from tests.helpers import ROOT, add_waypoints, frame, load_text, query, store_season, surface_rows, versions
from warehouse.commit import upsert
from warehouse.home import create_home, open_home
from warehouse.query import connect

SEASON = Season(datetime(2021, 7, 20), storms=3)
# The last storm is two days old.
AT = datetime(2021, 8, 4)
THEN = Period(AT, AT + timedelta(hours=1))
BRIEF = replace(DEFAULT, recipe=replace(DEFAULT.recipe, max_epochs=2, min_epoch_steps=3))
MEMBERS = "SELECT members_kt FROM wind_forecasts WHERE issued_at = ? ORDER BY waypoint_id, lead_h"


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PRESETS, "default", BRIEF)
        # There is no imagery, so this must never be opened.
        patch.setenv("CYCLANE_IMAGE_ENCODER", "/no/such/folder")
        home = create_home(tmp_path_factory.mktemp("trained") / "home")
        store_season(home, SEASON, days=19)
        return home, train_madiff(home).model_id


@pytest.fixture
def trained(trained_once, tmp_path):
    return open_home(shutil.copytree(trained_once[0].path, tmp_path / "home", symlinks=True)), trained_once[1]


def test_training_records_the_model_its_card_and_its_scores(trained):
    home, model_id = trained
    assert query(home, "SELECT target_source, modalities, is_current FROM models") == [
        ("station", "surface,text,storm", True)
    ]
    assert sorted(path.name for path in (home.path / "models" / model_id).iterdir()) == [
        "card.json",
        "weights.safetensors",
    ]
    card = json.loads((home.path / "models" / model_id / "card.json").read_text())
    assert list(card["encoders"]) == ["text"] and card["table_versions"]["surface"] == versions(home)["surface"]
    # Persistence at one hour, over the validation storm's 6-hourly times at the two waypoints not held out.
    wind = frame(home, "FROM conditions WHERE waypoint_id != 'HELD'").pivot(
        index="time", columns="waypoint_id", values="wind_kt"
    )
    ((start, end),) = query(home, "SELECT validate_start, validate_end FROM models")
    times = [
        time
        for (time,) in query(home, "SELECT time FROM fixes")
        if start <= time - timedelta(days=1) < end - timedelta(days=2)
    ]
    assert query(
        home, "SELECT value, samples FROM scores WHERE method = 'persistence' AND metric = 'mae_kt' AND last_lead_h = 1"
    ) == [(pytest.approx(wind.diff(-1).abs().loc[times].to_numpy().mean(), rel=1e-4), 2 * len(times))]


def test_a_forecast_is_a_whole_path_and_repeats_exactly(trained):
    home, model_id = trained
    assert forecast_madiff(home, model_id, THEN).forecasts == 3
    rows = frame(home, "FROM wind_forecasts")
    members = np.stack(rows["members_kt"])
    assert members.shape == (72, 100) and rows["is_hindcast"].all()
    assert (rows["valid_at"] == AT + pd.to_timedelta(rows["lead_h"], "h")).all()
    summary = np.column_stack([members.mean(axis=1), *np.percentile(members, [50, 2.5, 97.5], axis=1)])
    np.testing.assert_allclose(rows[["mean_kt", "median_kt", "lower95_kt", "upper95_kt"]], summary, atol=1e-3)
    before = versions(home)
    forecast_madiff(home, model_id, THEN)
    assert versions(home) == before


def test_only_data_up_to_the_issue_time_matters(trained):
    home, model_id = trained
    around = Period(AT - timedelta(days=1), AT + timedelta(days=1))
    forecast_madiff(home, model_id, around)
    first = query(home, MEMBERS, AT)
    upsert(home, SURFACE, frame(home, f"FROM surface WHERE time > '{AT}'").assign(wind_ms=50.0, pressure_hpa=900.0))
    upsert(home, TRACKS, frame(home, f"FROM tracks WHERE time > '{AT}'").assign(wind_ms=70.0, latitude=5.0))
    forecast_madiff(home, model_id, around)
    assert query(home, MEMBERS, AT) == first
    upsert(home, TRACKS, frame(home, f"FROM tracks WHERE time = '{AT}'").assign(wind_ms=70.0))
    forecast_madiff(home, model_id, around)
    assert query(home, MEMBERS, AT) != first


def test_missing_input_is_unknown_never_calm(trained):
    home, model_id = trained
    add_waypoints(home, bengal=(15, 88), empty=(20, 125))
    upsert(home, SURFACE, surface_rows(48, AT - timedelta(days=1), waypoint_id="bengal", source="station", wind_ms=5.0))
    forecast_madiff(home, model_id, THEN)
    assert query(home, "SELECT DISTINCT waypoint_id FROM wind_forecasts ORDER BY 1") == [("A",), ("B",), ("HELD",)]
    with pytest.raises(NotEnoughDataError, match="unknown: no storm has a stored fix"):
        forecast_madiff(home, model_id, Period.of_years("2019"))


def test_training_again_encodes_nothing_again(trained, monkeypatch):
    home, _ = trained
    monkeypatch.setitem(PRESETS, "default", BRIEF)
    monkeypatch.setattr(TextEncoder, "encode", lambda *_: pytest.fail("every sentence was encoded before"))
    train_madiff(home, seed=1)
    assert query(home, "SELECT count(*), countif(is_current) FROM models") == [(2, 1)]


def test_only_a_model_that_beats_persistence_replaces_another(home):
    pooled = {"split": "validate", "metric": "mae_kt", "first_lead_h": 1, "last_lead_h": 12}
    for model_id, mae_kt, current in (("a", 9.0, "a"), ("b", 3.0, "b"), ("c", 4.0, "b"), ("d", np.nan, "b")):
        scores = pd.DataFrame({"method": ["madiff", "persistence"], "value": [mae_kt, 4.0]})
        row = {"model_id": model_id, "model": "madiff", "target_source": "era5"}
        register(home, row, scores.assign(model_id=model_id, **pooled))
        assert list(current_models(home)["model_id"]) == [current]


def test_an_encoder_that_cannot_load_or_has_changed_is_a_clear_error(trained, monkeypatch, tmp_path):
    home, model_id = trained
    card = home.path / "models" / model_id / "card.json"
    card.write_text(card.read_text().replace('"fingerprint": "', '"fingerprint": "x'))
    with pytest.raises(CyclaneError, match="no longer has the weights"):
        forecast_madiff(home, model_id, THEN)
    monkeypatch.setenv("CYCLANE_TEXT_ENCODER", str(tmp_path))
    with pytest.raises(CyclaneError, match=r"cannot be loaded.*CYCLANE_TEXT_ENCODER"):
        train_madiff(open_home(home.path))


def test_windows_hold_the_right_hours_and_one_source(home):
    add_waypoints(home, A=(20, 125))
    load_text(home, "cma", cma_text(SEASON))
    rows = surface_rows(49, AT - timedelta(days=1), wind_ms=np.arange(49.0))
    upsert(home, SURFACE, pd.concat([rows.drop([3, 30]), rows.assign(source="station", wind_ms=77.0)]))
    with connect(home) as connection:
        assert (choose_target(connection, None), choose_target(connection, "era5")) == ("station", "era5")
        issues = find_issues(connection, "era5", THEN)
        samples = with_labels(
            build_inputs(connection, "era5", issues, Features(home), ["storm"]), connection, "era5", issues
        )
    surface = samples.streams["surface"]
    assert [surface.records[at, 0] if at >= 0 else None for at in surface.windows[0]] == [0, 1, 2, None, *range(4, 25)]
    np.testing.assert_array_equal(samples.target_ms[0], [*range(25, 30), np.nan, *range(31, 49)])


def test_the_physics_track_crosses_the_date_line_the_short_way_and_ends_with_the_storm(home):
    fixes = {
        "storm_id": "s",
        "source": "cma",
        "track_id": "s",
        "agency": "CMA",
        "time": [AT, AT + timedelta(hours=6)],
        "latitude": 0.0,
    }
    upsert(home, TRACKS, pd.DataFrame(fixes | {"longitude": [179.5, -179.5], "wind_ms": [20.0, 26.0]}))
    with connect(home) as connection:
        (ahead,) = storm_ahead(
            connection, pd.DataFrame([{"storm_id": "s", "time": AT, "latitude": 0, "longitude": -180}])
        )
    assert ahead[2] == pytest.approx([0, 23, 46.4 * np.exp(-0.0155 * 23)], abs=1e-3)
    assert ahead[5, 0] == pytest.approx(55.6, abs=0.01) and np.isnan(ahead[6:]).all()


def test_no_storm_window_or_held_out_waypoint_crosses_a_split(home):
    # The second storm lives from 30 December to 3 January.
    season = Season(datetime(2020, 12, 23), storms=3)
    store_season(home, season, days=19)
    with connect(home) as connection:
        train, validate = find_splits(connection, "station", Period.of_years("2020"), Period.of_years("2021"))
        assert find_issues(connection, "station", ALL_TIME)["storm_id"].nunique() == 3
        with pytest.raises(CyclaneError, match="overlaps"):
            find_splits(connection, "station", Period.of_years("2020:2021"), Period.of_years("2021"))
        with pytest.raises(NotEnoughDataError, match="no sample to validate on in 2022"):
            find_splits(connection, "station", Period.of_years("2020:2021"), None)
    assert [split.issues["storm_id"].nunique() for split in (train, validate)] == [1, 1]
    assert train.issues["time"].max() + timedelta(hours=24) < season.storms[1].born_at
    assert validate.issues["time"].min() - timedelta(hours=24) > season.storms[1].born_at + timedelta(hours=108)
    assert "HELD" not in {*train.issues["waypoint_id"], *validate.issues["waypoint_id"]}


def test_the_manuals_example_queries_find_rows(trained):
    home, model_id = trained
    forecast_madiff(home, model_id, THEN)
    examples = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "querying.md").read_text(), re.DOTALL)
    assert len(examples) == 5 and all(query(home, example) for example in examples)


def test_evaluation_scores_only_unseen_days(trained):
    home, _ = trained
    model = current_models(home).iloc[0]
    scored = evaluate_madiff(home, model, None)
    assert scored.period.start == model["validate_end"]
    # The third storm's 19 fixes at three waypoints, less the first, whose look-back is in validation.
    assert query(home, "SELECT DISTINCT samples FROM scores WHERE split = 'test'") == [(54,)]
    with pytest.raises(CyclaneError, match="was fitted on"):
        evaluate_madiff(home, model, Period.of_years("2021"))
