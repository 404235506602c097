"""From MADiff's three modalities to their fused features (sections 4.2 and 4.3)."""

import math

import torch
from torch import Tensor, nn

from model.core.samples import TensorBatch, with_flags
from model.madiff.config import FUSED, MODALITY_STEP_H, MadiffConfig, window_length
from model.madiff.discf import DisCF, fuse_timescales
from model.madiff.tdconv import PlainConv, TDConv
from model.madiff.timestamps import TimestampEncoder


class Modality(nn.Module):
    """One modality's projection (section 4.2.1) and its features at each timescale."""

    def __init__(self, name: str, channels: int, config: MadiffConfig) -> None:
        super().__init__()
        self.is_encoded, self.step_h = name != "surface", MODALITY_STEP_H[name]
        self.drop_chance = config.modality_dropout if self.is_encoded else 0.0
        width = config.width
        self.project = (
            nn.Sequential(nn.Dropout(config.dropout), nn.Linear(channels, width))
            if self.is_encoded
            else nn.Sequential(nn.Linear(2 * channels, width), nn.Linear(width, width))
        )
        self.convolve = (
            TDConv(width, config.windows_h, self.step_h)
            if config.has_tdconv
            else PlainConv(width, config.windows_h, self.step_h)
        )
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
        self.overall = nn.Parameter(torch.full((scales - 1,), 1 / max(scales - 1, 1)))
        self.size = sum(map(window_length, names)) * config.width

    def forward(self, batch: TensorBatch) -> Tensor:
        stamps = self.stamp(batch["calendar"])
        (fused, is_present), *others = (each(batch[name], stamps) for name, each in self.modalities.items())
        # Eq. 19, at every timescale at once.
        for cross, other in zip(self.crossings, others, strict=True):
            fused, is_present = cross(fused, is_present, *other)
        return fuse_timescales(fused, self.local, self.overall).flatten(1)


class Bottleneck(nn.Module):
    """Projects the fused features for the denoiser: directly, or through a few noisy numbers that cost to use.

    That is the variational information bottleneck of Alemi et al. (2017). Without it, names and dates let the
    network recognise each training storm and recall its winds.
    """

    WIDTH = 16

    def __init__(self, size: int, config: MadiffConfig) -> None:
        super().__init__()
        self.price = config.bottleneck_weight
        self.narrow = nn.Linear(size, self.WIDTH if self.price else config.denoiser_width)
        self.widen = nn.Linear(self.WIDTH, config.denoiser_width) if self.price else None

    def forward(self, fused: Tensor) -> tuple[Tensor, Tensor]:
        """The projection, and its price times its Kullback-Leibler divergence from pure noise."""
        message = self.narrow(fused)
        if not self.widen:
            return message, message.new_zeros(())
        toll = self.price * message.float().square().sum(dim=1).mean() / 2
        return self.widen(message + torch.randn_like(message) if self.training else message), toll
