from datetime import datetime, timedelta

import pandas as pd

from schemas.tables import MODELS, SURFACE, WIND_FORECASTS
from tasks.modelling.registry import current_model_ids, write_files
from tests.flows.dashboard.pages import client_of, press, text_of
from tests.helpers import add_waypoints, surface_rows
from warehouse.commit import upsert

NOW = datetime(2021, 9, 1)
MODEL = {
    "model": "madiff",
    "preset": "default",
    "settings": "{}",
    "target_source": "era5",
    "modalities": "surface",
    "is_current": False,
    "is_experiment": False,
    "trained_at": NOW,
}


def add_models(home, *model_ids):
    upsert(home, MODELS, pd.DataFrame([MODEL | {"model_id": model_id} for model_id in model_ids]))
    for model_id in model_ids:
        write_files(home, model_id, {"weights.safetensors": b"weights", "card.json": b"{}"})


def test_a_rollback_that_is_pressed_twice_goes_back_once(home):
    add_models(home, "first", "second", "third")
    (home.folder("reports") / "third.html").write_text("report")
    client = client_of(home)
    page = client.get("models")
    for model_id in ("first", "second", "third"):
        assert ("Roll back" in page.text) == (model_id == "third")
        page = press(client, page, f"Promote {model_id}")
    assert current_model_ids(home) == ["third"] and 'href="/cyclane/reports/third.html"' in page.text
    assert "second is current again, in place of third." in press(client, page, "Roll back third").text
    assert press(client, page, "Roll back third").status_code == 400
    assert current_model_ids(home) == ["second"]


def test_verification_scores_what_was_issued_in_the_last_month_and_has_fallen_due(home, clock):
    clock(NOW)
    add_waypoints(home, A=(21, 126))
    add_models(home, "first")
    # 10 m/s is 19.44 kt, so the errors are +2 and -4 kt. The others are too old, not observed, and not yet due.
    medians_kt = {-48: 21.44, -24: 15.44, -800: 90.0, -12: 50.0, 0: 50.0}
    issued_at = pd.Series([NOW + timedelta(hours=hours) for hours in medians_kt])
    forecasts = pd.DataFrame({"issued_at": issued_at, "median_kt": medians_kt.values()})
    forecasts = forecasts.assign(
        valid_at=issued_at + timedelta(hours=1), lower95_kt=0.0, upper95_kt=forecasts.median_kt
    )
    upsert(home, WIND_FORECASTS, forecasts.assign(model_id="first", waypoint_id="A", lead_h=1, is_hindcast=False))
    upsert(home, SURFACE, surface_rows(790, NOW - timedelta(hours=810), wind_ms=10.0))
    assert "first live 2 of 3 3.0 -1.0 50%" in text_of(client_of(home).get("models"), "verification")
