"""A training run's state in one safetensors file: groups of tensors, and notes as JSON."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor


@dataclass(frozen=True)
class Checkpoint:
    # Tensors by their group, then by their name.
    groups: dict[str, dict[str, Tensor]]
    notes: dict[str, Any]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Replaces the file in one step, so that a run that is killed leaves the old checkpoint or the new."""
    tensors = {}
    for group, group_tensors in checkpoint.groups.items():
        for name, tensor in group_tensors.items():
            # safetensors refuses tensors that share memory or are not contiguous.
            tensors[f"{group}/{name}"] = tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    draft.write_bytes(save(tensors, {"notes": json.dumps(checkpoint.notes)}))
    draft.replace(path)


def read_checkpoint(path: Path) -> Checkpoint | None:
    """Returns the checkpoint, or None if there is none or a power cut has left it unreadable."""
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118  (it is no dictionary)
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return Checkpoint(groups, json.loads(file.metadata()["notes"]))
    except (FileNotFoundError, SafetensorError):
        return None
