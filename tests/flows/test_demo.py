import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.flows.serving import own_prefect_environment
from tests.helpers import CYCLANE, ROOT, query
from warehouse.home import open_home


def install_wheel(folder):
    """Into a new environment that borrows this one's libraries, but not its link to the checkout."""
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True, capture_output=True
    )
    venv.create(folder / "env", with_pip=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([folder / "env/bin/pip", "install", "--quiet", "--no-deps", wheel], check=True)
    (next(folder.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "env/bin/cyclane"


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_and_its_next_commands_work_when_pasted(tmp_path):
    program, folder = install_wheel(tmp_path), tmp_path / "my folder"
    folder.mkdir()
    for name in ("tasks", "model"):
        (folder / f"{name}.py").write_text("raise SystemExit('the user\\'s own file was imported')")
    options = {"cwd": folder, "capture_output": True, "text": True, "env": own_prefect_environment()}
    done = subprocess.run([program, "demo"], **options)
    assert done.returncode == 0 and "Traceback" not in done.stderr and "ERROR" not in done.stderr, done.stderr
    assert "Simulated wind hindcast" in done.stdout
    assert Path(done.stdout.split("Plot: ")[1].split("\n")[0]).stat().st_size > 10_000
    home = open_home(Path(folder / "cyclane-demo"))
    assert query(home, "SELECT DISTINCT status FROM coverage") == [("complete",)]
    assert query(home, "SELECT modalities, is_simulated FROM models WHERE is_current ORDER BY model") == [
        ("surface,image,text,storm", True),
        ("history,ahead", True),
    ]
    assert query(home, "SELECT count(DISTINCT lead_h) FROM intensity_forecasts") == [(20,)]
    assert "Simulated intensity hindcast" in done.stdout
    at_12_h = (
        "SELECT method, value FROM scores WHERE split = 'test' AND subset = 'all' AND metric = 'mae_kt' "
        "AND model_id LIKE ? AND first_lead_h = 12"
    )
    for model in ("madiff", "tcdm"):
        mae_kt = dict(query(home, at_12_h, f"{model}%"))
        assert mae_kt[model] < mae_kt["persistence"]
    assert done.stdout.endswith(" demo --serve\n") and query(home, "SELECT count(*) FROM voyage_risk") == [(3,)]
    commands = done.stdout.split("try:\n\n")[1].split("\n\n")[0].splitlines()
    assert len(commands) == 5 and "<svg" in Path(done.stdout.split("Briefing: ")[1].split("\n")[0]).read_text()
    for command in commands:
        pasted = subprocess.run(command, shell=True, **options)
        assert pasted.returncode == 0 and pasted.stdout, pasted.stderr


@pytest.mark.slow
def test_the_papers_protocol_runs_on_simulated_data(tmp_path):
    arguments = [CYCLANE, "reproduce", "--simulated", "--seeds", "1", "--study", "components"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, env=own_prefect_environment())
    assert done.returncode == 0 and "without DisCF" in done.stdout and "simulated" in done.stdout, done.stderr
    home = open_home(tmp_path / "cyclane-paper-simulated")
    subsets = {name for (name,) in query(home, "SELECT DISTINCT subset FROM scores")}
    assert {"basin: NA, coastal", "basin: NI, open", "waypoints: open, held out"} <= subsets
    assert query(home, "SELECT count(*), countif(is_current) FROM models") == [(5, 0)]
