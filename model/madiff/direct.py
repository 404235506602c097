"""The numbers that attention and a frozen text encoder blur, sent straight to the denoiser. Not in the paper."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from model.core.samples import MAX_DEVIATIONS, Scale, Scaling, TensorBatch, with_flags
from model.madiff.config import MadiffConfig, window_length

# The storm's records that are read: the latest, and the one before.
STORM_STEPS = 2
CLOCK_WAVES = 5


def change_scale(surface: np.ndarray) -> Scale:
    """Of each hour's difference from the issue time, which is small beside the seasons but says far more."""
    return Scale.fit((surface - surface[:, -1:]).reshape(len(surface), -1))


class DirectInputs(nn.Module):
    change_spread: Tensor

    def __init__(self, channels: dict[str, int], scaling: Scaling, config: MadiffConfig) -> None:
        super().__init__()
        surface, steps, width = channels.get("surface", 0), window_length("surface"), config.denoiser_width
        size = (
            CLOCK_WAVES + (steps + surface * (steps + 2) if surface else 0) + 2 * STORM_STEPS * channels.get("storm", 0)
        )
        self.read = nn.Linear(size, 3 * width)
        # Number 0 is any waypoint that was not learnt, and training passes some of the others off as that.
        self.places = nn.Embedding(len(scaling.places) + 1, 3 * width)
        nn.init.normal_(self.places.weight, std=0.1)
        self.forget_chance = config.modality_dropout
        self.layers = nn.Sequential(nn.SiLU(), nn.Dropout(config.dropout), nn.Linear(3 * width, width))
        spread = torch.tensor(scaling.scales["surface_change"].spread if surface else [])
        self.register_buffer("change_spread", spread.where(spread > 0, math.inf), persistent=False)

    def forward(self, batch: TensorBatch) -> Tensor:
        _, month, day, hour, _, _ = batch["calendar"][:, -1].unbind(dim=-1)
        year_rad, day_rad = 2 * math.pi * (month + day / 31) / 12, 2 * math.pi * hour / 24
        parts = [torch.stack([year_rad.sin(), year_rad.cos(), day_rad.sin(), day_rad.cos(), (2 * day_rad).cos()], -1)]
        if "surface" in batch:
            surface = batch["surface"]
            change = ((surface - surface[:, -1:]).flatten(1) / self.change_spread).clamp(
                -MAX_DEVIATIONS, MAX_DEVIATIONS
            )
            parts += [surface[..., 0], surface[:, -1], change, surface.isnan().float().mean(dim=1)]
        if "storm" in batch:
            parts.append(with_flags(batch["storm"][:, -STORM_STEPS:]).flatten(1))
        place = batch["place"]
        if self.training:
            place = place * (torch.rand(len(place), device=place.device) >= self.forget_chance)
        return self.layers(self.read(torch.cat(parts, dim=-1).nan_to_num()) + self.places(place))
