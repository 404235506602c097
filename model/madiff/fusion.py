"""From MADiff's three modalities to their fused features (sections 4.2 and 4.3)."""

import math

import torch
from torch import Tensor, nn

from model.core.batches import TensorBatch, with_flags
from model.madiff.config import ENCODED, FUSED, MODALITY_STEP_H, MadiffConfig, window_length
from model.madiff.discf import DisCF, fuse_timescales
from model.madiff.tdconv import PlainConv, TDConv
from model.madiff.timestamps import TimestampEncoder

BOTTLENECK_WIDTH = 16


class ModalityFeatures(nn.Module):
    """One modality's projection (section 4.2.1) and its features at each timescale."""

    def __init__(self, modality: str, channels: int, config: MadiffConfig) -> None:
        super().__init__()
        width = config.width
        self.is_encoded = modality in ENCODED
        self.step_h = MODALITY_STEP_H[modality]
        if self.is_encoded:
            self.drop_chance = config.modality_dropout
            self.project = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(channels, width))
        else:
            self.drop_chance = 0.0
            # Each channel comes with its flag.
            self.project = nn.Sequential(nn.Linear(2 * channels, width), nn.Linear(width, width))
        convolution_type = TDConv if config.has_tdconv else PlainConv
        self.convolve = convolution_type(width, config.windows_h, self.step_h)
        # Learnt features for a step that is missing, which still serves as a query of the other modality.
        self.missing = nn.Parameter(torch.randn(window_length(modality), width) / math.sqrt(width))

    def forward(self, values: Tensor, hourly_timestamps: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the features, timescale by sample by step by channel, and which steps are present."""
        is_present = ~values.isnan().all(dim=-1)
        if self.training:
            is_kept = torch.rand(len(values), 1, device=values.device) >= self.drop_chance
            is_present = is_present & is_kept
        filled = values.nan_to_num() if self.is_encoded else with_flags(values)
        projected = self.project(filled)
        timestamps = hourly_timestamps[:, :: self.step_h]
        features = torch.stack(self.convolve(projected, timestamps, is_present))
        return torch.where(is_present[..., None], features, self.missing), is_present


class Fusion(nn.Module):
    """Gives F_MC of Eq. 20, flattened to `size` numbers, from whichever modalities the model has."""

    def __init__(self, channels: dict[str, int], config: MadiffConfig) -> None:
        super().__init__()
        names = [name for name in FUSED if name in channels]
        self.stamp = TimestampEncoder(config.timestamps, config.timestamp_width, config.width)
        self.modalities = nn.ModuleDict({name: ModalityFeatures(name, channels[name], config) for name in names})
        self.crossings = nn.ModuleList(DisCF(config) for _ in names[1:])
        # Alpha of Eq. 20 for each timescale, and beta for each pair of neighbouring ones.
        timescale_count = len(config.windows_h)
        pair_count = timescale_count - 1
        self.local = nn.Parameter(torch.full((timescale_count,), 0.5))
        self.overall = nn.Parameter(torch.full((pair_count,), 1 / max(pair_count, 1)))
        self.size = sum(window_length(name) for name in names) * config.width

    def forward(self, batch: TensorBatch) -> Tensor:
        timestamps = self.stamp(batch["calendar"])
        sequences = [features_of(batch[name], timestamps) for name, features_of in self.modalities.items()]
        # Eq. 19, at every timescale at once.
        fused, is_present = sequences[0]
        for crossing, (other, has_other) in zip(self.crossings, sequences[1:], strict=True):
            fused, is_present = crossing(fused, is_present, other, has_other)
        return fuse_timescales(fused, self.local, self.overall).flatten(1)


class Bottleneck(nn.Module):
    """Projects the fused features for the denoiser: directly, or through a few noisy numbers whose size is penalised.

    That is the variational information bottleneck of Alemi et al. (2017). Without it, names and dates let the
    network recognise each training storm and recall its winds.
    """

    def __init__(self, size: int, config: MadiffConfig) -> None:
        super().__init__()
        self.penalty_weight = config.bottleneck_weight
        has_bottleneck = self.penalty_weight > 0
        self.narrow = nn.Linear(size, BOTTLENECK_WIDTH if has_bottleneck else config.denoiser_width)
        self.widen = nn.Linear(BOTTLENECK_WIDTH, config.denoiser_width) if has_bottleneck else None

    def forward(self, fused: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the projection, and the penalty: the weighted Kullback-Leibler divergence from pure noise."""
        latent = self.narrow(fused)
        if self.widen is None:
            return latent, latent.new_zeros(())
        mean_square_length = latent.float().square().sum(dim=1).mean()
        penalty = self.penalty_weight * mean_square_length / 2
        if self.training:
            latent = latent + torch.randn_like(latent)
        return self.widen(latent), penalty
