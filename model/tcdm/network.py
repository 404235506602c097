"""TCDM: its inputs, its loss (section 2.2.6) and its members."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from model.core.batches import DeviceSamples, TensorBatch, known_mean
from model.core.forecaster import Forecaster, Losses, perceptron
from model.core.samples import Ensemble, Samples, Stream
from model.core.scaling import Scale, Scaling
from model.core.units import MS_PER_KNOT
from model.tcdm import survival
from model.tcdm.condition import Condition
from model.tcdm.config import CHANNELS, HEADLINE_INDEX, INPUT_FRAME_PX, LEADS_H, TcdmConfig

# Eq. 4 is an exponential, which for a wild member would overflow and leave it no weight at all.
MAX_CORRECTED_WEIGHT = 1e6


def intensification_weight(gain_kt: Tensor) -> Tensor:
    """The weight in the loss of a storm that gains so much in 24 hours: Eq. 4."""
    return ((gain_kt - 20) / 10).exp() + 1


class Tcdm(Forecaster):
    """Forecasts a storm's maximum wind every 6 hours for five days, and the chance that it has dissipated."""

    config_type = TcdmConfig
    leads_h = LEADS_H
    config: TcdmConfig

    def __init__(self, config: TcdmConfig, scaling: Scaling) -> None:
        super().__init__(config, scaling)
        self.condition = Condition(self.channels, config)
        self.hazard = perceptron(config.denoiser_width, len(LEADS_H))
        # Tells the denoiser at which leads a path's storm exists.
        self.lifetime = nn.Linear(len(LEADS_H), config.denoiser_width, bias=False)

    @classmethod
    def fit_scaling(cls, training: Samples, config: TcdmConfig) -> Scaling:
        scales = {"target": Scale.fit(training.change_ms if config.is_anchored else training.target_ms)}
        for modality in config.modalities:
            stream = training.streams[modality]
            if not len(stream.used):
                continue
            if modality == "image":
                scales[modality] = _frame_scale(stream, config)
            else:
                scales[modality] = Scale.fit(stream.used_records())
        return Scaling(scales, places=np.unique(training.facts["place"]).tolist())

    def on_device(self, samples: Samples) -> DeviceSamples:
        streams = {name: self.scaled(name, samples.streams[name]) for name in self.channels if name != "image"}
        if "image" in self.channels:
            frames = samples.streams["image"]
            streams["image"] = replace(frames, records=self._chosen_channels(frames.records))
        course_deg = samples.facts["course_deg"]
        latitude_deg = course_deg[:, 0]
        # The shear's direction is from SHIPS, so a model without SHIPS may not know it.
        shear_rad = samples.facts["shear_rad"] if "ships" in self.channels else np.full(len(samples), np.nan)
        arrays = {
            "course_deg": course_deg,
            "is_south": latitude_deg < 0,
            "shear_rad": shear_rad,
            **self.path_arrays(samples, self.config.is_anchored),
            **samples.hindsight,
            "current_ms": samples.current_ms,
        }
        return DeviceSamples(streams, arrays, self.device)

    def _chosen_channels(self, frames: np.ndarray) -> np.ndarray:
        """The model's own channels. One that training never saw is made missing, as its weights are untrained."""
        frames = frames.reshape(-1, len(CHANNELS), INPUT_FRAME_PX, INPUT_FRAME_PX)
        is_unseen = np.array(self.scaling.scales["image"].spread) == 0
        if self.config.channels == CHANNELS and np.isnan(frames[:, is_unseen]).all():
            # Nothing would change, and the frames are too large to copy for nothing.
            return frames
        indices = [CHANNELS.index(name) for name in self.config.channels]
        chosen = frames[:, indices]
        chosen[:, is_unseen] = np.nan
        return chosen

    def _lead_mask(self, lifetimes: Tensor) -> Tensor:
        """1 at each lead that the storm lives to see, and 0 after."""
        leads = torch.arange(len(LEADS_H), device=self.device)
        return (leads < lifetimes[..., None]).float()

    def _intensification_weights(self, paths: Tensor, batch: TensorBatch) -> Tensor:
        """Eq. 4 for each of each sample's paths."""
        headline_ms = self.to_wind_ms(paths, batch)[..., HEADLINE_INDEX]
        gain_ms = headline_ms - batch["current_ms"][:, None]
        return intensification_weight(gain_ms / MS_PER_KNOT)

    def losses(self, batch: TensorBatch, generator: torch.Generator | None = None) -> Losses:
        """Both are Eq. 5 over the leads that the storm lived to see, plus the lifetime's negative log likelihood."""
        condition = self.condition(batch)[:, None]
        lifetimes = batch["lifetime"][:, None]
        lead_mask = self._lead_mask(lifetimes)
        squared_error, _ = self.denoise(batch, condition + self.lifetime(lead_mask), generator, lead_mask)
        if self.config.intensification_weight != "none":
            weights = self._intensification_weights(batch["path"][:, None], batch)
            squared_error = squared_error * weights[..., None]
        log_chances = survival.lifetime_log_chances(self.hazard(condition[:, 0]).float())
        wind_loss = known_mean(squared_error, batch["is_known"][:, None])
        log_likelihood = log_chances.gather(1, lifetimes).mean()
        loss = wind_loss - log_likelihood / len(LEADS_H)
        return Losses(monitored=loss, minimised=loss)

    def draw(self, batch: TensorBatch, noise: Tensor) -> Ensemble:
        condition = self.condition(batch)
        lifetime_chances = survival.lifetime_log_chances(self.hazard(condition)).exp()
        lifetimes, weights = survival.member_lifetimes(lifetime_chances, members=noise.shape[2])
        lead_mask = self._lead_mask(lifetimes)
        paths = self.sample_paths(condition[:, None] + self.lifetime(lead_mask), noise, lead_mask)
        if self.config.intensification_weight == "corrected":
            # Training favoured intensifying paths by Eq. 4, so dividing by it takes that bias out.
            has_headline = lifetimes > HEADLINE_INDEX
            training_weights = torch.where(has_headline, self._intensification_weights(paths, batch), 1)
            weights = weights / training_weights.clamp(max=MAX_CORRECTED_WEIGHT)
        winds_ms = self.to_wind_ms(paths, batch).transpose(1, 2)
        members_ms = survival.survivors(winds_ms.cpu().numpy(), lifetimes.cpu().numpy(), weights.cpu().numpy())
        dissipation = lifetime_chances.cumsum(dim=1)[:, :-1].clamp(max=1)
        return Ensemble(members_ms, dissipation=dissipation.cpu().numpy())


def _frame_scale(frames: Stream, config: TcdmConfig) -> Scale:
    """Frames come scaled, so this only says which channels training saw: their spread is 1, and the others' 0."""
    centre_px = INPUT_FRAME_PX // 2
    centre_values = frames.records[:, :, centre_px, centre_px][frames.used]
    is_seen = ~np.isnan(centre_values).all(axis=0)
    spread = [1.0 if is_seen[CHANNELS.index(name)] else 0.0 for name in config.channels]
    return Scale([0.0] * len(spread), spread)
