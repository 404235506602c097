"""Every kind of model, by name."""

from tasks.modelling.madiff.spec import MADIFF
from tasks.modelling.tcdm.spec import TCDM

MODEL_SPECS = {kind.name: kind for kind in (MADIFF, TCDM)}
