"""A training run's state in one safetensors file: groups of tensors, and notes as JSON."""

import json
import uuid
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

Groups = dict[str, dict[str, Tensor]]


def write_checkpoint(path: Path, groups: Groups, notes: dict) -> None:
    tensors = {
        f"{group}/{name}": tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for group, named in groups.items()
        for name, tensor in named.items()
    }
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    draft.write_bytes(save(tensors, {"notes": json.dumps(notes)}))
    draft.replace(path)


def read_checkpoint(path: Path) -> tuple[Groups, dict] | None:
    """None if there is none, or if a power cut has left it unreadable: training then starts again."""
    groups: Groups = {}
    try:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118  (it is no dictionary)
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return groups, json.loads(file.metadata()["notes"])
    except (FileNotFoundError, SafetensorError):
        return None
