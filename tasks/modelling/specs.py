"""Every model's spec, by the name that it has in `names`."""

from tasks.modelling.madiff.spec import MadiffSpec
from tasks.modelling.spec import ModelSpec
from tasks.modelling.tcdm.spec import TcdmSpec

MODEL_SPECS: dict[str, ModelSpec] = {spec.name: spec for spec in (MadiffSpec(), TcdmSpec())}
