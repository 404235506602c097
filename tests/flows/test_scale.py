"""The same flows on a real Dask cluster and a real S3 server."""

import hashlib
import os
import pickle
import shutil
import sys
from datetime import date, timedelta

import dask
import duckdb
import pytest
from distributed import Client

from flows.backfill import SourceName, backfill
from schemas.errors import CyclaneError
from schemas.tables import SURFACE
from schemas.units import utc_now
from tasks.modelling.forecast import forecast_model
from tasks.simulation.weather import DEMO_SEASON
from tests.helpers import add_waypoints, cyclane, data_calls, query, store_season, surface_rows, train_briefly
from tests.servers import dask_cluster, free_ports, s3_server
from warehouse.catalog import catalog_path
from warehouse.commit import upsert
from warehouse.home import create_home, open_home
from warehouse.query import connect
from warehouse.scenes import read_tile
from warehouse.upkeep import tidy

SOURCES = [SourceName(name) for name in ("cma", "era5", "gridsat")]
FIRST_DAY = date(2021, 7, 21)


@pytest.fixture(scope="module")
def s3_variables(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def use_bucket(s3_variables, monkeypatch, tmp_path):
    """Gives a function that sets what a user would, with a prefix of this test's own."""

    def use():
        for name, value in (s3_variables | {"CYCLANE_STORAGE_URL": f"s3://ships/{tmp_path.name}"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("CYCLANE_HOME", str(tmp_path / "bucket-home"))
        return create_home(tmp_path / "bucket-home")

    return use


def contents(home):
    tables = [
        query(home, f"SELECT * EXCLUDE (load_id) FROM {name} ORDER BY ALL") for name in ("surface", "tracks", "tiles")
    ]
    places = query(home, "SELECT scene, south_row, west_column FROM tiles ORDER BY ALL")
    return *tables, [hashlib.sha256(read_tile(home, row[0], row[1:]).tobytes()).digest() for row in places]


@pytest.mark.slow
def test_dask_and_s3_give_one_machines_tables_though_a_worker_is_killed(
    served, stand_in, use_bucket, tmp_path, monkeypatch
):
    days = FIRST_DAY, FIRST_DAY + timedelta(days=7)
    backfill(*days, sources=SOURCES, all_imagery=True)
    remote = use_bucket()
    add_waypoints(remote, A=(21.1, 126.1))
    undisturbed_calls = len(data_calls(stand_in, "GRIDSAT"))
    stand_in.calls.clear()
    with dask_cluster(tmp_path) as (address, workers):

        def kill_one_halfway(method, path):
            if "2021.07.25.12" in path and workers[0].poll() is None:
                workers[0].kill()

        stand_in.fault = kill_one_halfway
        monkeypatch.setenv("CYCLANE_DASK_ADDRESS", address)
        backfill(*days, sources=SOURCES, all_imagery=True)
        assert [worker.poll() for worker in workers] == [-9, None]
        with Client(address, set_as_default=False) as client:
            is_profiled = client.run(lambda dask_worker: "profile" in dask_worker.periodic_callbacks)
        assert list(is_profiled.values()) == [sys.version_info >= (3, 12)]
    # The worker died with a task in hand, whose files the other fetched again.
    assert len(data_calls(stand_in, "GRIDSAT")) > undisturbed_calls
    assert contents(remote) == contents(served) and len(contents(remote)[2]) == 64
    assert not {"delta", "scenes"} & {path.name for path in remote.path.iterdir()}


@pytest.mark.slow
def test_a_bucket_holds_models_answers_sql_and_outlives_its_home(use_bucket, tmp_path, monkeypatch):
    home = use_bucket()
    store_season(home, DEMO_SEASON, 37)
    model_id = train_briefly(home, "tcdm").model_id
    monkeypatch.setenv("CYCLANE_HOME", str(tmp_path / "new"))
    with pytest.raises(CyclaneError, match="already holds a real warehouse"):
        create_home(tmp_path / "demo", is_simulated=True)
    assert "3 waypoints" in cyclane("init").stdout
    monkeypatch.delenv("CYCLANE_STORAGE_URL")
    assert len(forecast_model(open_home(), model_id, None).cases) == 1
    httpfs = "SELECT count(*) FROM duckdb_extensions() WHERE loaded AND extension_name = 'httpfs'"
    counting = f"SELECT count(*) AS n, ({httpfs}) AS httpfs FROM intensity_forecasts"
    assert cyclane("sql", counting, "--csv").stdout == "n,httpfs\n20,0\n"
    shutil.rmtree(tmp_path / "new" / "cache")
    assert model_id in cyclane("models").stdout and "fixes" in cyclane("status").stdout
    with duckdb.connect(
        catalog_path(open_home()), read_only=True, config={"autoinstall_known_extensions": False}
    ) as client:
        assert client.sql("SELECT count(*) FROM storms").fetchall() == [(6,)]
    secret = os.environ["AWS_SECRET_ACCESS_KEY"].encode()
    assert secret not in pickle.dumps(home) + catalog_path(open_home()).read_bytes() + home.store.read("home.json")
    assert "cannot be used" in cyclane("status", AWS_SECRET_ACCESS_KEY="wrong").stderr
    assert "set AWS_ACCESS_KEY_ID" in cyclane("status", AWS_ACCESS_KEY_ID="").stderr


@pytest.mark.slow
def test_a_bucket_keeps_earlier_versions_until_they_are_vacuumed(use_bucket):
    home = use_bucket()
    upsert(home, SURFACE, surface_rows(wind_ms=5.0))
    between = utc_now()
    upsert(home, SURFACE, surface_rows(wind_ms=6.0))
    with connect(home, between) as connection:
        assert connection.sql("SELECT DISTINCT wind_ms FROM surface").fetchall() == [(5.0,)]
    tidy(home, timedelta())
    with pytest.raises(CyclaneError, match="is gone"):
        connect(home, between)
    assert query(home, "SELECT DISTINCT wind_ms FROM surface") == [(6.0,)]
    assert len(list(home.path.glob("cache/delta/surface/*"))) == 1


def test_a_home_is_never_split_between_its_folder_and_a_bucket(home, monkeypatch):
    monkeypatch.setenv("CYCLANE_STORAGE_URL", "s3://ships/later")
    with pytest.raises(CyclaneError, match="keeps its data in itself, not in s3://ships/later"):
        open_home()
    monkeypatch.setenv("CYCLANE_STORAGE_URL", "ships/../x")
    with pytest.raises(CyclaneError, match="not s3://bucket/prefix"):
        open_home()


def test_a_cluster_that_is_down_is_named(served, monkeypatch):
    monkeypatch.setenv("CYCLANE_DASK_ADDRESS", f"tcp://127.0.0.1:{free_ports(1)[0]}")
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), pytest.raises(CyclaneError, match="No Dask sch"):
        backfill(FIRST_DAY, FIRST_DAY, sources=SOURCES)
