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
    """The device on which the home's settings say that models run."""
    if home.settings.device == "cuda" and not torch.cuda.is_available():
        raise CyclaneError("The device setting is cuda, but PyTorch finds no GPU; set CYCLANE_DEVICE=auto.")
    return choose_device(home.settings.device)


class Features:
    """Encodes tiles and sentences. Each encoder is loaded when first needed, so a modality with no data needs none."""

    def __init__(self, home: Home, trained_with: dict[str, EncoderCard] | None = None) -> None:
        self.home = home
        self.trained_with = trained_with or {}
        self.encoders: dict[str, Encoder] = {}
        self.cards: dict[str, EncoderCard] = {}

    def encode(self, modality: str, names: Sequence[str], load: Callable[[list[int]], Iterator[Any]]) -> np.ndarray:
        """Features for items whose content `names` identify. `load` gives the items at some indices, in turn."""
        encoder = self._encoder(modality)
        folder = self.home.folder("features") / encoder.fingerprint
        folder.mkdir(exist_ok=True)
        keys = [hashlib.sha256(name.encode()).hexdigest()[:24] for name in names]
        features_by_key = _read_cache(folder, keys)
        index_by_new_key = {key: index for index, key in enumerate(keys) if key not in features_by_key}
        with progress_bar(f"Encoding {modality}", len(index_by_new_key)) as advance:
            for file_keys in _batches(list(index_by_new_key), ITEMS_PER_FILE):
                items = load([index_by_new_key[key] for key in file_keys])
                encoded: dict[str, np.ndarray] = {}
                for batch_keys in _batches(file_keys, encoder.batch_size):
                    batch = list(islice(items, len(batch_keys)))
                    encoded.update(zip(batch_keys, encoder.encode(batch), strict=True))
                    advance(len(batch))
                _add_to_cache(folder, encoded)
                features_by_key |= encoded
        return np.stack([features_by_key[key] for key in keys])

    def encoder_name(self, modality: str) -> str:
        """The name of the modality's encoder, which is loaded to prove that it can be."""
        self._encoder(modality)
        return self.cards[modality].name

    def _encoder(self, modality: str) -> "Encoder":
        if modality not in self.encoders:
            name, encoder = self._load(modality)
            self.encoders[modality] = encoder
            self.cards[modality] = EncoderCard(name, encoder.fingerprint)
        return self.encoders[modality]

    def _load(self, modality: str) -> tuple[str, "Encoder"]:
        """A trained model needs the very weights that it learnt with: under their old name, or the setting's."""
        # Imported here because transformers takes seconds, and not every model needs an encoder.
        from model.core.encoders import EncoderError, ImageEncoder, TextEncoder

        card = self.trained_with.get(modality)
        names = [_absolute(getattr(self.home.settings, f"{modality}_encoder"))]
        if card and card.name not in names:
            names.insert(0, card.name)
        problems = []
        for name in names:
            try:
                encoder_type = {"image": ImageEncoder, "text": TextEncoder}[modality]
                encoder = encoder_type(name, device_of(self.home))
            except EncoderError as error:
                problems.append(f"{name} cannot be loaded ({error})")
                continue
            if not card or encoder.fingerprint == card.fingerprint:
                return name, encoder
            problems.append(f"{name} no longer has the weights that the model learnt with")
        variable = f"CYCLANE_{modality.upper()}_ENCODER"
        cure = "a folder with a copy of it, or train again" if card else "another Hugging Face name or to a folder"
        raise CyclaneError(f"The {modality} encoder {problems[0]}; set {variable} to {cure}.")


def _read_cache(folder: Path, keys: list[str]) -> dict[str, np.ndarray]:
    files = sorted(folder.glob("*.parquet"))
    if not files:
        return {}
    cached = ds.dataset(files).to_table(filter=ds.field("key").isin(keys))
    return dict(zip(cached["key"].to_pylist(), cached["features"].to_numpy(), strict=True))


def _add_to_cache(folder: Path, features_by_key: dict[str, np.ndarray]) -> None:
    """Writes a draft and renames it, so that no reader meets half a file."""
    table = pa.table({"key": list(features_by_key), "features": list(features_by_key.values())})
    draft = folder / f"{uuid.uuid4().hex}.draft"
    pq.write_table(table, draft)
    draft.replace(draft.with_suffix(".parquet"))


def _absolute(name: str) -> str:
    """A model's card must name a folder in a way that works from anywhere."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def _batches(keys: list[str], size: int) -> list[list[str]]:
    return [keys[start : start + size] for start in range(0, len(keys), size)]
