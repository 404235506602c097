"""Encoder features, cached by the encoder's weights and the item's content, so that each is encoded once."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import torch

from model.core.storage import EncoderCard
from model.core.training import choose_device
from schemas.errors import CyclaneError
from tasks.console import progress_bar
from warehouse.home import Home

if TYPE_CHECKING:
    from model.core.encoders import Encoder

# An interrupted run loses at most this many.
ITEMS_PER_FILE = 8192


def device_of(home: Home) -> torch.device:
    if home.settings.device == "cuda" and not torch.cuda.is_available():
        raise CyclaneError("The device setting is cuda, but PyTorch finds no GPU; set CYCLANE_DEVICE=auto.")
    return choose_device(home.settings.device)


class Features:
    """Loads each encoder when it is first needed, so a modality with no data needs none."""

    def __init__(self, home: Home, trained_with: dict[str, EncoderCard] | None = None) -> None:
        self.home, self.trained_with = home, trained_with or {}
        self.encoders: dict[str, Encoder] = {}
        self.cards: dict[str, EncoderCard] = {}

    def encode(self, modality: str, names: Sequence[str], load: Callable[[list[int]], Iterator[Any]]) -> np.ndarray:
        """Features for items whose content `names` identify. `load` gives the items at some indices, in turn."""
        encoder = self._encoder(modality)
        folder = self.home.folder("features") / encoder.fingerprint
        folder.mkdir(exist_ok=True)
        keys = [hashlib.sha256(name.encode()).hexdigest()[:24] for name in names]
        found: dict[str, np.ndarray] = {}
        if files := sorted(folder.glob("*.parquet")):
            cached = ds.dataset(files).to_table(filter=ds.field("key").isin(keys))
            found = dict(zip(cached["key"].to_pylist(), cached["features"].to_numpy(), strict=True))
        new = list({key: index for index, key in enumerate(keys) if key not in found}.items())
        with progress_bar(f"Encoding {modality}", len(new)) as advance:
            for part in _slices(new, ITEMS_PER_FILE):
                encoded: dict[str, np.ndarray] = {}
                items = load([index for _, index in part])
                for batch in _slices(part, encoder.batch_size):
                    features = encoder.encode(list(islice(items, len(batch))))
                    encoded.update(zip((key for key, _ in batch), features, strict=True))
                    advance(len(batch))
                draft = folder / f"{uuid.uuid4().hex}.draft"
                pq.write_table(pa.table({"key": list(encoded), "features": list(encoded.values())}), draft)
                draft.replace(draft.with_suffix(".parquet"))
                found |= encoded
        return np.stack([found[key] for key in keys])

    def encoder_name(self, modality: str) -> str:
        """Loads it, to prove that it can be."""
        self._encoder(modality)
        return self.cards[modality].name

    def _encoder(self, modality: str) -> "Encoder":
        if modality not in self.encoders:
            name, encoder = self._load(modality)
            self.encoders[modality], self.cards[modality] = encoder, EncoderCard(name, encoder.fingerprint)
        return self.encoders[modality]

    def _load(self, modality: str) -> tuple[str, "Encoder"]:
        """A trained model needs the very weights that it learnt with: under their old name, or the setting's."""
        # Imported here because transformers takes seconds, and TCDM needs no encoder.
        from model.core.encoders import EncoderError, ImageEncoder, TextEncoder

        variable, card = f"CYCLANE_{modality.upper()}_ENCODER", self.trained_with.get(modality)
        setting = _absolute(getattr(self.home.settings, f"{modality}_encoder"))
        problems = []
        for name in dict.fromkeys([card.name, setting] if card else [setting]):
            try:
                encoder = {"image": ImageEncoder, "text": TextEncoder}[modality](name, device_of(self.home))
            except EncoderError as error:
                problems.append(f"{name} cannot be loaded ({error})")
                continue
            if not card or encoder.fingerprint == card.fingerprint:
                return name, encoder
            problems.append(f"{name} no longer has the weights that the model learnt with")
        cure = "a folder with a copy of it, or train again" if card else "another Hugging Face name or to a folder"
        raise CyclaneError(f"The {modality} encoder {problems[0]}; set {variable} to {cure}.")


def _absolute(name: str) -> str:
    """A model's card must name a folder in a way that works from anywhere."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def _slices(items: list, size: int) -> list[list]:
    return [items[start : start + size] for start in range(0, len(items), size)]
