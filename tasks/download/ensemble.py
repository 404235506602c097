"""Fetches the newest run of ECMWF's ensemble, and drops the old runs that were fetched."""

import tempfile
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from schemas.errors import CyclaneError, NotPublishedError
from schemas.tables import ENSEMBLE_TRACKS
from schemas.tables.ensembles import RUN_EVERY, WHOLE_RUNS
from schemas.units import utc_now
from tasks.ingest.edits import sql_list
from tasks.ingest.load import File, LoadReport, ingest
from tasks.sources import ensemble
from tasks.sources.base import Context
from tasks.sources.feeds.client import FeedClient, Patience, Product
from warehouse.commit import delete_rows
from warehouse.home import Home
from warehouse.query import connect
from warehouse.store import CACHE_FOLDER
from warehouse.upkeep import compact

# A planner who tries several routes does not wait each time for a server that is down.
FAILURE_LASTS = timedelta(minutes=15)
FAILURE_FILE = "ensemble-failed-at"
RUNS_KEPT_FOR = timedelta(days=30)
# Old runs go a week's worth at a time, since each removal rewrites the table's files.
DROPPED_EVERY = timedelta(days=7)

OLD_DOWNLOADS = """
    SELECT load_id, max(run_at) FROM ensemble_tracks JOIN loads USING (load_id)
    WHERE origin LIKE 'http%' AND run_at < ? GROUP BY load_id
"""


def refresh_ensemble(home: Home, patience: Patience, flow_run_id: str | None = None) -> LoadReport:
    """Loads the newest published run unless it is stored. What goes wrong with the service is reported, not raised."""
    wanted = _runs_wanted(home)
    if not wanted or _has_just_failed(home):
        return LoadReport()
    try:
        product = _fetch_first(FeedClient(home.settings, patience), wanted)
    except CyclaneError as error:
        report = LoadReport(problems=[f"ECMWF's ensemble was not read: {error}"])
    else:
        report = _load(home, product, flow_run_id)
    if _runs_wanted(home):
        _failure_path(home).write_text(utc_now().isoformat())
    if report.files:
        _drop_old_runs(home)
    return report


def _runs_wanted(home: Home) -> list[datetime]:
    """The last two runs that are due, the newer first, as far as they are newer than any stored one."""
    newest = ensemble.newest_run_due(utc_now())
    due = [newest, newest - RUN_EVERY]
    with connect(home) as connection:
        stored = connection.execute(f"SELECT run_at FROM ({WHOLE_RUNS})", [due[-1], utc_now()]).fetchall()
    return [run_at for run_at in due if all(run_at > stored_at for (stored_at,) in stored)]


def _failure_path(home: Home) -> Path:
    return home.folder(CACHE_FOLDER) / FAILURE_FILE


def _has_just_failed(home: Home) -> bool:
    with suppress(OSError, ValueError):
        failed_at = datetime.fromisoformat(_failure_path(home).read_text())
        return timedelta(0) <= utc_now() - failed_at < FAILURE_LASTS
    return False


def _fetch_first(client: FeedClient, runs: list[datetime]) -> Product:
    """The first of the runs that some server has. A run's addresses are asked side by side, as one may hang."""
    errors: list[CyclaneError] = []
    for run_at in runs:
        urls = ensemble.urls(client.settings, run_at)
        outcomes = client.each([partial(client.get, url, url.rpartition("/")[2]) for url in urls])
        for outcome in outcomes:
            if isinstance(outcome, Product):
                return outcome
            errors.append(outcome)
        if not any(isinstance(outcome, NotPublishedError) for outcome in outcomes):
            break
    # A server's failure says more than another's lack of the file.
    raise min(errors, key=lambda error: isinstance(error, NotPublishedError))


def _load(home: Home, product: Product, flow_run_id: str | None) -> LoadReport:
    with tempfile.TemporaryDirectory(dir=home.folder("scratch")) as folder:
        path = Path(folder) / product.name
        path.write_bytes(product.content)
        return ingest(ensemble.SOURCE, [File(path, product.origin, is_download=True)], Context(home), flow_run_id)


def _drop_old_runs(home: Home) -> None:
    """Runs that were loaded from files stay."""
    kept_from = utc_now() - RUNS_KEPT_FOR
    with connect(home) as connection:
        old_runs = dict(connection.execute(OLD_DOWNLOADS, [kept_from]).fetchall())
    if old_runs and min(old_runs.values()) < kept_from - DROPPED_EVERY:
        delete_rows(home, ENSEMBLE_TRACKS, f"load_id IN {sql_list(list(old_runs))}")
    # A home that is used only for voyages has no nightly run to do this.
    compact(home, [ENSEMBLE_TRACKS])
