"""MADiff's network: from a batch of inputs to the condition that guides the denoiser."""

import math

import torch
from torch import Tensor, nn

from model.diffusion import Denoiser, Diffusion
from model.madiff.config import LEADS, LOOK_BACK_H, STEP_H, MadiffConfig
from model.madiff.discf import DisCF, fuse_timescales
from model.madiff.samples import Batch, Scale
from model.madiff.tdconv import TDConv
from model.madiff.timestamps import TimestampEncoder

# In the order of Eq. 19.
FUSED = ("surface", "image", "text")


def window_length(name: str) -> int:
    return LOOK_BACK_H // STEP_H[name] + 1


def with_flags(values: Tensor) -> Tensor:
    """Zeros for missing values, then a flag for each channel, so that a gap is not read as an average."""
    return torch.cat([values.nan_to_num(), values.isnan().to(values.dtype)], dim=-1)


class Modality(nn.Module):
    """One modality's projection (section 4.2.1) and its features at each timescale."""

    def __init__(self, name: str, channels: int, config: MadiffConfig) -> None:
        super().__init__()
        self.is_encoded, self.step_h = name != "surface", STEP_H[name]
        self.drop_chance = config.modality_dropout if self.is_encoded else 0.0
        width = config.width
        self.project = (
            nn.Sequential(nn.Dropout(config.dropout), nn.Linear(channels, width))
            if self.is_encoded
            else nn.Sequential(nn.Linear(2 * channels, width), nn.Linear(width, width))
        )
        self.convolve = TDConv(width, config.windows_h, self.step_h)
        # What a missing step asks of the other modality.
        self.missing = nn.Parameter(torch.randn(window_length(name), width) / math.sqrt(width))

    def forward(self, values: Tensor, hourly_stamps: Tensor) -> tuple[Tensor, Tensor]:
        """Timescale by sample by step by channel, and which steps are present."""
        is_present = ~values.isnan().all(dim=-1)
        if self.training:
            is_present = is_present & (torch.rand(len(values), 1, device=values.device) >= self.drop_chance)
        projected = self.project(values.nan_to_num() if self.is_encoded else with_flags(values))
        features = torch.stack(self.convolve(projected, hourly_stamps[:, :: self.step_h], is_present))
        return torch.where(is_present[..., None], features, self.missing), is_present


class Fusion(nn.Module):
    """F_MC of Eq. 20, from whichever modalities the model has."""

    def __init__(self, channels: dict[str, int], config: MadiffConfig) -> None:
        super().__init__()
        names, scales = [name for name in FUSED if name in channels], len(config.windows_h)
        self.stamp = TimestampEncoder(config.timestamps, config.timestamp_width, config.width)
        self.modalities = nn.ModuleDict({name: Modality(name, channels[name], config) for name in names})
        self.crossings = nn.ModuleList(DisCF(config) for _ in names[1:])
        self.local = nn.Parameter(torch.full((scales,), 0.5))
        self.overall = nn.Parameter(torch.full((scales - 1,), 1 / (scales - 1)))
        self.size = sum(map(window_length, names)) * config.width

    def forward(self, batch: Batch) -> Tensor:
        stamps = self.stamp(batch.calendar)
        (fused, is_present), *others = (each(batch.inputs[name], stamps) for name, each in self.modalities.items())
        # Eq. 19, at every timescale at once.
        for cross, other in zip(self.crossings, others, strict=True):
            fused, is_present = cross(fused, is_present, *other)
        return fuse_timescales(fused, self.local, self.overall).flatten(1)


class DirectInputs(nn.Module):
    """The numbers that attention and a frozen text encoder blur. Not in the paper."""

    def __init__(self, channels: dict[str, int], config: MadiffConfig) -> None:
        super().__init__()
        size = 3 * channels["surface"] * window_length("surface") + 2 * channels["storm"] * window_length("storm") + 4
        width = config.denoiser_width
        self.layers = nn.Sequential(
            nn.Linear(size, 2 * width), nn.SiLU(), nn.Dropout(config.dropout), nn.Linear(2 * width, width)
        )

    def forward(self, batch: Batch) -> Tensor:
        surface = batch.inputs["surface"]
        _, month, day, hour, _, _ = batch.calendar[:, -1].unbind(dim=-1)
        phases = 2 * math.pi * torch.stack([(month + day / 31) / 12, hour / 24], dim=-1)
        parts = [with_flags(surface), (surface - surface[:, -1:]).nan_to_num(), with_flags(batch.inputs["storm"])]
        return self.layers(torch.cat([*(part.flatten(1) for part in parts), phases.sin(), phases.cos()], dim=-1))


class Madiff(nn.Module):
    target_centre: Tensor
    target_spread: Tensor

    def __init__(self, config: MadiffConfig, scales: dict[str, Scale]) -> None:
        super().__init__()
        self.config, self.scales = config, scales
        channels = {name: len(scale.centre) for name, scale in scales.items()}
        self.fusion = Fusion(channels, config)
        self.project = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(self.fusion.size, config.denoiser_width))
        self.direct = DirectInputs(channels, config) if config.has_direct_inputs else None
        self.denoiser = Denoiser(LEADS, config.denoiser_width)
        self.diffusion = Diffusion(config.diffusion)
        self.register_buffer("target_centre", torch.tensor(scales["target"].centre), persistent=False)
        self.register_buffer("target_spread", torch.tensor(scales["target"].spread), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.target_centre.device

    def condition(self, batch: Batch) -> Tensor:
        """Sample by 1 by width, to broadcast over noisings or members."""
        condition = self.project(self.fusion(batch))
        return (condition + self.direct(batch) if self.direct else condition)[:, None]

    def to_path(self, wind_ms: Tensor, batch: Batch) -> Tensor:
        return (wind_ms - batch.anchor_ms[:, None, None] - self.target_centre) / self.target_spread

    def to_wind_ms(self, path: Tensor, batch: Batch) -> Tensor:
        return path * self.target_spread + self.target_centre + batch.anchor_ms[:, None, None]
