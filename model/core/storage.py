"""A trained model on disk: safetensors weights and a JSON card. Nothing is pickled."""

from dataclasses import dataclass
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors.torch import load, save

from model.core.forecaster import Forecaster
from model.core.samples import Scaling
from model.core.training import Epoch

CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class EncoderCard:
    name: str
    fingerprint: str


@dataclass(frozen=True)
class Card:
    config: dict[str, Any]
    target_source: str
    # By modality.
    encoders: dict[str, EncoderCard]
    seed: int
    table_versions: dict[str, int]
    history: list[Epoch]
    scaling: Scaling


def pack(network: Forecaster, card: Card) -> dict[str, bytes]:
    """Each file's content, by its name."""
    weights = {name: each.cpu() for name, each in network.state_dict().items()}
    return {WEIGHTS_FILE: save(weights), CARD_FILE: TypeAdapter(Card).dump_json(card, indent=1)}


def unpack(contents: dict[str, bytes], kind: type[Forecaster], device: torch.device) -> tuple[Forecaster, Card]:
    card = TypeAdapter(Card).validate_json(contents[CARD_FILE])
    network = kind(TypeAdapter(kind.config_type).validate_python(card.config), card.scaling)
    network.load_state_dict(load(contents[WEIGHTS_FILE]))
    return network.to(device).eval(), card
