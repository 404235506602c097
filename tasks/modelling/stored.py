"""A trained model, ready to run on the warehouse."""

import pandas as pd

from model.core import fitting, storage
from model.core.samples import Ensemble, Samples
from schemas.period import Period
from tasks.modelling.features import Features, device_of
from tasks.modelling.registry import find_model, read_files
from tasks.modelling.specs import MODEL_SPECS
from warehouse.home import Home
from warehouse.query import Connection


class StoredModel:
    def __init__(self, home: Home, model_id: str) -> None:
        self.row = find_model(home, model_id)
        self.id, self.kind, self.source = model_id, MODEL_SPECS[self.row["model"]], self.row["target_source"]
        self.network, self.card = storage.unpack(read_files(home, model_id), self.kind.network, device_of(home))
        # It needs the very encoders that it learnt with.
        self.features = Features(home, self.card.encoders)

    @property
    def seen(self) -> list[Period]:
        """The training and the validation period."""
        return [Period(self.row[f"{split}_start"], self.row[f"{split}_end"]) for split in ("train", "validate")]

    def inputs(self, connection: Connection, cases: pd.DataFrame) -> Samples:
        return self.kind.inputs(connection, self.source, cases, self.features, self.network.channels)

    def draw(self, cases: pd.DataFrame, samples: Samples) -> Ensemble:
        return fitting.draw(self.network, samples, self.kind.seeds(cases))
