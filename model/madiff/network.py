"""MADiff: its inputs, its condition and its losses (sections 4.1 and 4.4)."""

import numpy as np
import torch
from torch import Tensor

from model.core.forecaster import Forecaster, perceptron
from model.core.samples import DeviceSamples, Ensemble, Samples, Scale, Scaling, Stream, TensorBatch, known_mean
from model.core.wind_profile import madiff_profile_ms
from model.madiff.config import LEADS, LOOK_BACK_H, MadiffConfig
from model.madiff.direct import DirectInputs, change_scale
from model.madiff.fusion import Bottleneck, Fusion
from model.madiff.timestamps import calendar_fields


def physics_loss(wind: Tensor, theory: Tensor) -> Tensor:
    """Eq. 6, by first differences along the leads. `theory` is NaN once the storm's track has ended."""
    theory_change = theory.diff(dim=-1)
    return known_mean((wind.diff(dim=-1) - theory_change.nan_to_num()).square(), ~theory_change.isnan())


class Madiff(Forecaster):
    config_type = MadiffConfig
    leads_h = tuple(range(1, LEADS + 1))
    config: MadiffConfig

    def __init__(self, config: MadiffConfig, scaling: Scaling) -> None:
        super().__init__(config, scaling)
        self.fusion = Fusion(self.channels, config)
        self.project = Bottleneck(self.fusion.size, config)
        self.head = None if config.has_diffusion else perceptron(config.denoiser_width, LEADS)
        self.direct = DirectInputs(self.channels, scaling, config) if config.has_direct_inputs else None

    @classmethod
    def fit_scaling(cls, train: Samples, config: MadiffConfig) -> Scaling:
        is_range, scales = config.scaling == "range", dict[str, Scale]()
        for name in config.modalities:
            used = train.streams[name].records[train.streams[name].used]
            # The paper leaves encoded features unscaled.
            raw = Scale([0.0] * used.shape[1], [1.0] * used.shape[1]) if name in ("image", "text") else None
            if len(used):
                scales[name] = raw if is_range and raw else Scale.fit(used, is_range)
        if "surface" in scales:
            scales["surface_change"] = change_scale(scales["surface"].apply(train.streams["surface"].values()))
        if is_range:
            wind = Scale.fit(train.target_ms.reshape(-1, 1), is_range)
            scales["target"] = Scale(wind.centre * LEADS, wind.spread * LEADS)
        else:
            scales["target"] = Scale.fit(train.change_ms if config.is_anchored else train.target_ms)
        return Scaling(scales, np.unique(train.facts["place"]).tolist())

    def on_device(self, samples: Samples) -> DeviceSamples:
        streams = {name: self.scaled(name, samples.streams[name]) for name in self.channels}
        look_back = samples.issued_at[:, None] + np.arange(-LOOK_BACK_H, 1) * np.timedelta64(1, "h")
        hours, windows = np.unique(look_back, return_inverse=True)
        streams["calendar"] = Stream(calendar_fields(hours).astype(np.float32), windows)
        arrays = self.path_arrays(samples, samples.current_ms * self.config.is_anchored)
        numbers = {place: number for number, place in enumerate(self.scaling.places, start=1)}
        arrays["place"] = np.array([numbers.get(place, 0) for place in samples.facts["place"].tolist()])
        if ahead := samples.hindsight:
            profile = ahead["distance_km"], ahead["maximum_ms"], ahead["radius_km"], self.config.profile_decay
            arrays["theory_ms"] = madiff_profile_ms(*profile)
        return DeviceSamples(streams, arrays, self.device)

    def condition(self, batch: TensorBatch) -> tuple[Tensor, Tensor]:
        """Sample by 1 by width, to broadcast over noisings or members; and what passing the bottleneck cost."""
        if self.training and "surface" in batch:
            batch = batch | {"surface": self._with_failed_sensors(batch["surface"])}
        condition, toll = self.project(self.fusion(batch))
        return (condition + self.direct(batch) if self.direct else condition)[:, None], toll

    def _with_failed_sensors(self, surface: Tensor) -> Tensor:
        """Otherwise a missing thermometer comes to stand for the station and the years in which it was missing."""
        has_failed = torch.rand_like(surface[:, :1]) < self.config.sensor_dropout
        has_failed[..., 0] = False
        return surface.masked_fill(has_failed, torch.nan)

    def losses(self, batch: TensorBatch, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """Eq. 5 over the leads that were observed, and Eq. 8 with Eq. 6 on the predicted clean path."""
        condition, toll = self.condition(batch)
        if self.head:
            path = self.head(condition).float()
            error = (path - batch["path"][:, None]).square()
        else:
            error, path = self.denoise(batch, condition, generator)
        data_loss = known_mean(error, batch["is_known"][:, None])
        # In the path's own units, so that lambda means the same for any data.
        unit_ms = self.target_spread.mean()
        physics = physics_loss(self.to_wind_ms(path, batch) / unit_ms, batch["theory_ms"][:, None] / unit_ms)
        return data_loss, data_loss + self.config.physics_weight * physics + toll

    def draw(self, batch: TensorBatch, noise: Tensor) -> Ensemble:
        condition, _ = self.condition(batch)
        paths = self.head(condition) if self.head else self.sample_paths(condition, noise)
        return Ensemble(self.to_wind_ms(paths, batch).transpose(1, 2).cpu().numpy())
