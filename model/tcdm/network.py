"""TCDM: its inputs, its loss (section 2.2.6) and its members."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from model.core.forecaster import Forecaster, perceptron
from model.core.samples import DeviceSamples, Ensemble, Samples, Scale, Scaling, Stream, TensorBatch, known_mean
from model.tcdm import survival
from model.tcdm.condition import Condition
from model.tcdm.config import CHANNELS, HEADLINE_INDEX, INPUT_FRAME_PX, LEADS_H, MS_PER_KNOT, TcdmConfig


def intensification_weight(gain_kt: Tensor) -> Tensor:
    """Eq. 4."""
    return ((gain_kt - 20) / 10).exp() + 1


class Tcdm(Forecaster):
    config_type = TcdmConfig
    leads_h = LEADS_H
    config: TcdmConfig

    def __init__(self, config: TcdmConfig, scaling: Scaling) -> None:
        super().__init__(config, scaling)
        self.condition = Condition(self.channels, config)
        self.hazard = perceptron(config.denoiser_width, len(LEADS_H))
        self.lifetime = nn.Linear(len(LEADS_H), config.denoiser_width, bias=False)

    @classmethod
    def fit_scaling(cls, train: Samples, config: TcdmConfig) -> Scaling:
        scales = {"target": Scale.fit(train.change_ms if config.scaling == "change" else train.target_ms)}
        for name in (name for name in config.modalities if len(train.streams[name].used)):
            stream = train.streams[name]
            scales[name] = _frame_scale(stream, config) if name == "image" else Scale.fit(stream.records[stream.used])
        return Scaling(scales, np.unique(train.facts["place"]).tolist())

    def on_device(self, samples: Samples) -> DeviceSamples:
        streams = {name: self.scaled(name, samples.streams[name]) for name in self.channels if name != "image"}
        if "image" in self.channels:
            streams["image"] = replace(samples.streams["image"], records=self._chosen_channels(samples))
        course_deg = samples.facts["course_deg"]
        shear_rad = samples.facts["shear_rad"] if "ships" in self.channels else np.full(len(samples), np.nan)
        arrays = {"course_deg": course_deg, "is_south": course_deg[:, 0] < 0, "shear_rad": shear_rad}
        arrays |= self.path_arrays(samples, samples.current_ms * (self.config.scaling == "change"))
        return DeviceSamples(streams, arrays | samples.hindsight | {"current_ms": samples.current_ms}, self.device)

    def _chosen_channels(self, samples: Samples) -> np.ndarray:
        """A channel that training never saw must not reach untrained weights later."""
        records = samples.streams["image"].records.reshape(-1, len(CHANNELS), INPUT_FRAME_PX, INPUT_FRAME_PX)
        is_unseen = np.array(self.scaling.scales["image"].spread) == 0
        if self.config.channels == CHANNELS and np.isnan(records[:, is_unseen]).all():
            return records
        records = records[:, [CHANNELS.index(name) for name in self.config.channels]]
        records[:, is_unseen] = np.nan
        return records

    def _is_alive(self, lifetimes: Tensor) -> Tensor:
        return (torch.arange(len(LEADS_H), device=self.device) < lifetimes[..., None]).float()

    def _weights(self, path: Tensor, batch: TensorBatch) -> Tensor:
        """Sample by path."""
        gain_ms = self.to_wind_ms(path, batch)[..., HEADLINE_INDEX] - batch["current_ms"][:, None]
        return intensification_weight(gain_ms / MS_PER_KNOT)

    def losses(self, batch: TensorBatch, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """Eq. 5 over the leads that the storm lived to see, plus the lifetime's negative log likelihood."""
        condition, lifetimes = self.condition(batch)[:, None], batch["lifetime"][:, None]
        is_alive = self._is_alive(lifetimes)
        error, _ = self.denoise(batch, condition + self.lifetime(is_alive), generator, is_alive)
        if self.config.intensification_weight != "none":
            error = error * self._weights(batch["path"][:, None], batch)[..., None]
        log_chances = survival.lifetime_log_chances(self.hazard(condition[:, 0]).float())
        loss = known_mean(error, batch["is_known"][:, None]) - log_chances.gather(1, lifetimes).mean() / len(LEADS_H)
        return loss, loss

    def draw(self, batch: TensorBatch, noise: Tensor) -> Ensemble:
        condition = self.condition(batch)
        chances = survival.lifetime_log_chances(self.hazard(condition)).exp()
        lifetimes, weights = survival.member_lifetimes(chances, noise.shape[2])
        is_alive = self._is_alive(lifetimes)
        paths = self.sample_paths(condition[:, None] + self.lifetime(is_alive), noise, is_alive)
        if self.config.intensification_weight == "corrected":
            weights = weights / torch.where(lifetimes > HEADLINE_INDEX, self._weights(paths, batch), 1).clamp(max=1e6)
        winds_ms = self.to_wind_ms(paths, batch).transpose(1, 2)
        members_ms = survival.survivors(*(each.cpu().numpy() for each in (winds_ms, lifetimes, weights)))
        return Ensemble(members_ms, dissipation=chances.cumsum(dim=1)[:, :-1].clamp(max=1).cpu().numpy())


def _frame_scale(frames: Stream, config: TcdmConfig) -> Scale:
    """Frames come scaled, so this only says which channels training saw."""
    is_seen = ~np.isnan(frames.records[:, :, INPUT_FRAME_PX // 2, INPUT_FRAME_PX // 2][frames.used]).all(axis=0)
    return Scale([0.0] * len(config.channels), [float(is_seen[CHANNELS.index(name)]) for name in config.channels])
