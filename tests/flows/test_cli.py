import re
import shlex
import subprocess
import sys
import threading
import tomllib
from pkgutil import iter_modules

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import flows.cli.actions
from flows.cli.app import app
from schemas.errors import CyclaneError
from tasks.simulation.services import Reply, json_reply
from tests.helpers import ROOT, cyclane, write
from warehouse.home import create_home


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_first_hour_with_the_data_commands_which_start_no_prefect(tmp_path, monkeypatch):
    monkeypatch.setenv("CYCLANE_HOME", str(tmp_path / "home"))
    (tmp_path / "buoy.csv").write_text("time,Speed\n2020-01-01 08:00,5\n")
    assert "48 waypoints" in run("init") and "48 waypoints" in run("init")
    options = "--waypoint", "CW01", "--timezone", "UTC+8", "--column", "wind_ms=Speed"
    assert "1 new" in run("ingest", "station", tmp_path / "buoy.csv", *options)
    assert (
        run("sql", "SELECT time, wind_ms, pressure_hpa FROM surface", "--csv")
        == "time,wind_ms,pressure_hpa\n2020-01-01 00:00:00,5.0,\n"
    )
    assert run("sql", "SELECT count(*) AS n FROM surface", "--csv", "--as-of", "2020-01-01") == "n\n0\n"
    assert "[bold]x" in run("sql", "SELECT '[bold]x'")
    assert "1 rows" in run("export", "conditions", tmp_path / "out.parquet")
    assert "surface (station)" in run("status")
    assert "gridsat" in run("backfill", "2020-01-01", "2020-01-02", "--dry-run")
    assert not (tmp_path / "home" / "prefect").exists()


def modules_loaded_by(*arguments, exit_code=0):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from flows.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == exit_code, done.stderr
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["sql", "SELECT 1"]])
def test_quick_commands_import_nothing_heavy(home, arguments):
    assert not {"torch", "prefect", "great_expectations", "pandas"} & modules_loaded_by(*arguments)


def test_help_does_not_import_the_warehouse():
    assert not {"duckdb", "deltalake", "numpy", "pydantic"} & modules_loaded_by("--help")


def test_a_voyage_imports_neither_prefect_nor_torch(home, tmp_path):
    route = tmp_path / "route.csv"
    route.write_text("latitude,longitude\n22.5,120.2\n21.6,120.8\n")
    # No feed has been read, so the answer is "unknown".
    loaded = modules_loaded_by("voyage", route, "--depart", "now", "--speed", "14", "--offline", exit_code=4)
    assert "tasks.voyage.run" in loaded and not {"torch", "prefect"} & loaded


def test_no_command_imports_prefect_before_its_environment_is_set():
    actions = [f"{flows.cli.actions.__name__}.{each.name}" for each in iter_modules(flows.cli.actions.__path__)]
    code = f"import sys, {', '.join(actions)}; assert 'prefect' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_only_one_module_of_flows_changes_the_environment():
    change = re.compile(r"environ\[[^]]+\] = |environ\.(update|setdefault|pop|clear)|del os\.environ|putenv")
    changers = [path for path in (ROOT / "flows").rglob("*.py") if change.search(path.read_text())]
    assert changers == [ROOT / "flows" / "runtime" / "environment.py"]


def every_command(command, words=()):
    """The command and all beneath it, each with the words that name it."""
    yield words, command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from every_command(subcommand, (*words, name))


def test_every_commands_help_has_an_example_that_parses():
    program = get_command(app)
    commands = dict(every_command(program))
    for command in commands.values():
        command.callback = lambda **parameters: None
    for words, command in commands.items():
        examples = re.findall(r"^\$ (cyclane .+)$", command.help, re.MULTILINE)
        assert examples, words
        shown = CliRunner().invoke(app, [*words, "--help"]).stdout
        assert "<bool>" not in shown
        for example in examples:
            arguments = shlex.split(example)[1:]
            assert tuple(arguments[: len(words)]) == words
            # It would wrap on a terminal of 80 columns, and then not paste.
            assert len(example) <= 76
            program.main(arguments, standalone_mode=False)


def test_help_groups_the_commands_by_who_uses_them():
    shown = run("--help")
    in_order = ["who plan passages", "voyage", "operators", "doctor", "data engineers", "sql", "modellers", "reproduce"]
    assert re.search(".*".join(in_order), shown, re.DOTALL) and "Commands" not in shown


def test_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert run("--version") == f"cyclane {project['version']}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ingest", "cma", "nowhere.txt"], "is not a file"),
        (["ingest", "radar", __file__], "no source 'radar'"),
        (["ingest", "cma", __file__, "--timezone", "UTC"], "--timezone does not apply"),
        (["sql", "SELECT nope FROM surface"], "nope"),
        (["sql", "DELETE FROM surface"], "only reads"),
        (["export", "surface", "x.xlsx"], ".parquet or .csv"),
        (["tile", "A", "noon", "-o", "x.png"], "not a time"),
        (["tile", "A", "2020-01-01", "-o", "x.png"], "No tile is stored"),
        (["backfill", "01/02/2020", "2020-03-01"], "not a day"),
        (["backfill", "2020-01-01", "2020-01-02", "--source", "station"], "has no download"),
        (["train", "madiff", "--train", "2015-2019"], "2015:2019"),
        (["train", "tcdm", "--set", "widht=64"], "no setting 'widht'"),
        (["train", "tcdm", "--set", "recipe.max_epochs=0"], "recipe.max_epochs is wrong"),
        (["train", "madiff", "--set", "modalities=storm"], "needs one of"),
        (["experiment", "tcdm", "--study", "components"], "no study 'components'"),
        (["evaluate", "tcdm"], "cyclane train tcdm"),
        (["models", "promote", "x"], "no model 'x'"),
        (["reproduce", "--simulated"], "never mixes"),
        (["forecast"], "No track is stored"),
        (["forecast", "--from", "2020-01-01"], "both --from and --to"),
        (["serve", "--host", "0.0.0.0"], "PREFECT_SERVER_API_AUTH_STRING"),
        (["demo"], "never mixes"),
    ],
)
def test_a_mistake_is_answered_with_its_cause_before_prefect_starts(home, arguments, cause):
    with pytest.raises(CyclaneError) as raised:
        run(*arguments)
    assert cause in str(raised.value) and "\n" not in str(raised.value)
    assert not (home.path / "prefect").exists()


def test_a_mistake_inside_a_flow_is_one_line_on_standard_error(home, prefect_url):
    done = cyclane("train", "madiff", PREFECT_API_URL=prefect_url)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "No ERA5 or station wind is stored; load some with `cyclane backfill` or `cyclane ingest`.\n"


def test_a_refused_file_fails_the_command_after_the_others_load(home):
    good, bad = write(home, "id,lat,lon\nA,1,2\n"), write(home, "id,lat,lon\nB,100,2\n")
    done = cyclane("ingest", "waypoints", bad, good)
    assert done.returncode == 1 and "1 new" in done.stdout and "past the pole" in done.stderr


def test_real_data_never_enters_a_simulated_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CYCLANE_HOME", str(create_home(tmp_path / "demo", is_simulated=True).path))
    for arguments in (["ingest", "cma", __file__], ["backfill", "2020-01-01", "2020-01-01"], ["nightly"], ["serve"]):
        with pytest.raises(CyclaneError, match="never mixes"):
            run(*arguments)


def test_doctor(stand_in, home):
    report = run("doctor")
    assert "FAILED" not in report and all(
        word in report for word in ("CDS key", "GridSat", "text encoder", "GPU", "disk")
    )
    faults = {"licences": json_reply({"licences": []}), "gridsat": Reply(500), "cma": Reply(468)}
    stand_in.fault = lambda method, path: next((reply for word, reply in faults.items() if word in path), None)
    with pytest.raises(CyclaneError, match="Not in order: CDS key and licence, GridSat-B1;"):
        run("doctor")


def test_doctor_probes_every_live_service_and_fails_where_no_list_is_left(stand_in, home):
    stand_in.fault = lambda method, path: Reply(500) if path.startswith(("/nmc/", "/nhc-storms/", "/gfs/")) else None
    with pytest.raises(CyclaneError, match="Not in order: GFS, NHC's advisories;"):
        run("doctor")
    roots = {path.split("/")[1] for _, path in stand_in.calls}
    assert {"jtwc-warnings", "nhc-storms", "nmc", "jtwc", "nhc", "gfs", "gmgsi"} <= roots


def test_doctor_asks_the_services_all_at_once(stand_in, home):
    # Each of the two is answered only when the other has been asked.
    both_asked = threading.Barrier(2, timeout=10)

    def fault(method, path):
        if path.startswith(("/ibtracs/", "/cma/")):
            both_asked.wait()

    stand_in.fault = fault
    assert "FAILED" not in run("doctor") and not both_asked.broken
