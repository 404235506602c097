"""A trained MADiff on disk: safetensors weights and a JSON card. Nothing is pickled."""

from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import TypeAdapter
from safetensors.torch import load_file, save_file

from model.madiff.config import MadiffConfig
from model.madiff.network import Madiff
from model.madiff.samples import Scale
from model.training import Epoch

CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class EncoderCard:
    name: str
    fingerprint: str


@dataclass(frozen=True)
class Card:
    config: MadiffConfig
    target_source: str
    # By modality.
    encoders: dict[str, EncoderCard]
    seed: int
    table_versions: dict[str, int]
    history: list[Epoch]
    scales: dict[str, Scale]


def save(folder: Path, network: Madiff, card: Card) -> None:
    folder.mkdir(parents=True)
    save_file({name: weights.cpu() for name, weights in network.state_dict().items()}, folder / WEIGHTS_FILE)
    (folder / CARD_FILE).write_bytes(TypeAdapter(Card).dump_json(card, indent=1))


def load(folder: Path, device: torch.device) -> tuple[Madiff, Card]:
    card = TypeAdapter(Card).validate_json((folder / CARD_FILE).read_bytes())
    network = Madiff(card.config, card.scales)
    network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return network.to(device).eval(), card
