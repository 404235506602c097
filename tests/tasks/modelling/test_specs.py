import subprocess
import sys

from schemas.tables import MODELS
from tasks.modelling.names import MODEL_NAMES
from tasks.modelling.spec import PERSISTENCE
from tasks.modelling.specs import MODEL_SPECS
from tasks.reports.model_bulletins import MODEL_BULLETINS
from tests.helpers import ROOT


def test_every_model_has_a_name_a_spec_a_bulletin_and_persistence_to_beat():
    assert list(MODEL_NAMES) == list(MODEL_SPECS) == list(MODEL_BULLETINS) == list(MODELS["model"].choices)
    assert all(PERSISTENCE in spec.baselines for spec in MODEL_SPECS.values())


def test_the_flows_and_the_risk_load_no_torch_until_a_model_runs():
    script = "import sys, flows.modelling, tasks.risk.intensity; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
