"""The Models page: the current models, the others, and how last month's forecasts turned out."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Response

from flows.dashboard.files import served_path
from flows.dashboard.site import ThisSite
from schemas.errors import CyclaneError
from schemas.units import utc_now
from schemas.verification import VERIFICATION
from tasks.modelling.registry import find_model, promote, roll_back
from tasks.reports.status import MODELS, unless_damaged
from warehouse.home import Home
from warehouse.query import Connection, connect, rows_of

VERIFIED_DAYS = 30
TITLES = {"madiff": "MADiff", "tcdm": "TCDM"}
SUBJECTS = {"madiff": "The wind at each waypoint, to 24 h", "tcdm": "Each storm's strength, to 120 h"}
# `earlier_id` is the model that a rollback returns to.
LISTED = f"""
    SELECT listed.*, model, is_current, is_experiment, trained_at, promoted_at,
        arg_max(model_id, promoted_at) FILTER (NOT is_current) OVER (PARTITION BY model, target_source) AS earlier_id
    FROM ({MODELS.format(which="is_current OR NOT is_experiment")}) AS listed JOIN models USING (model_id)
    ORDER BY model, trained_at DESC
"""
# The view joins whole tables before any filter, so its query is run over these, which stand in for them.
RECENT = f"""
    CREATE TEMPORARY TABLE recent AS
    WITH wind_forecasts AS (FROM wind_forecasts WHERE issued_at >= $since),
        intensity_forecasts AS (FROM intensity_forecasts WHERE issued_at >= $since),
        wind_risk AS (FROM wind_risk WHERE issued_at >= $since AND lead_h IN (24, 120)),
        surface AS (FROM surface WHERE time >= $since),
        tracks AS (FROM tracks WHERE time >= $since)
    SELECT * EXCLUDE (valid_at) FROM ({VERIFICATION.sql}) WHERE valid_at <= utc_now()
"""
FORECASTS = """
    SELECT model_id, is_hindcast, count(*) AS due, count(error_kt) AS verified, avg(abs(error_kt)) AS mae_kt,
        avg(error_kt) AS bias_kt, avg(is_within95::INTEGER) AS within95
    FROM recent WHERE kind != 'chance' GROUP BY ALL ORDER BY model_id, is_hindcast
"""
CHANCES = """
    SELECT lead_h, is_hindcast, count(*) AS due, count(brier) AS verified, avg(brier) AS brier,
        sum(chance) FILTER (brier IS NOT NULL) AS expected,
        sum(has_happened::INTEGER) FILTER (brier IS NOT NULL) AS happened
    FROM recent WHERE kind = 'chance' AND threshold_kt = 34 AND status = 'assessed'
    GROUP BY ALL ORDER BY is_hindcast, lead_h
"""

ModelId = Annotated[str, Form()]

router = APIRouter()


@router.get("/models")
def show_models(site: ThisSite, done: str = "") -> Response:
    with connect(site.home) as connection:
        models = [_described(site.home, row) for row in rows_of(connection, LISTED)]
        verification = _verification(connection)
    return site.page(
        "models.html",
        done=done,
        current=[model for model in models if model["is_current"]],
        others=[model for model in models if not model["is_current"]],
        verification=verification,
        verified_days=VERIFIED_DAYS,
    )


def _described(home: Home, row: dict) -> dict:
    """The row, with its model's name in words, and the names of its reports by their titles."""
    reports = {"Test report": f"{row['model_id']}.html", "Experiment": f"{row['model_id']}-experiment.html"}
    written = {title: name for title, name in reports.items() if served_path(home, "reports", name)}
    name = row["model"]
    return row | {"title": TITLES.get(name, name), "subject": SUBJECTS.get(name, ""), "reports": written}


def _verification(connection: Connection) -> dict[str, list[dict]] | None:
    """The scores of what was issued lately and has fallen due. None if a table that they rest on is damaged."""
    with unless_damaged():
        connection.execute(RECENT, {"since": utc_now() - timedelta(days=VERIFIED_DAYS)})
        return {"forecasts": rows_of(connection, FORECASTS), "chances": rows_of(connection, CHANCES)}
    return None


@router.post("/models/promote")
def promote_model(site: ThisSite, model_id: ModelId) -> Response:
    promote(site.home, model_id)
    return site.done("/models", f"{model_id} is now current.")


@router.post("/models/rollback")
def roll_back_model(site: ThisSite, model_id: ModelId) -> Response:
    """Returns to the model before this one. The form names it, so that a second press cannot go back further."""
    model = find_model(site.home, model_id)
    if not model["is_current"]:
        raise CyclaneError(f"{model_id} is no longer current, so nothing is rolled back; load the page again.")
    replaced_id, restored_id = roll_back(site.home, model["model"], model["target_source"])
    return site.done("/models", f"{restored_id} is current again, in place of {replaced_id}.")
