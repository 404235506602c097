"""What MADiff and TCDM share: a condition guides one denoiser over a scaled path of winds."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from model.core.calibration import LEVELS
from model.core.config import Config
from model.core.diffusion import Denoiser, Diffusion
from model.core.samples import DeviceSamples, Ensemble, Samples, Scaling, Stream, TensorBatch

MIN_TARGET_SPREAD_MS = 0.01


class Forecaster(nn.Module):
    config_type: ClassVar[type[Config]]
    leads_h: ClassVar[tuple[int, ...]]
    target_centre: Tensor
    target_spread: Tensor
    # Lead by level, for model.core.calibration.
    spread_factors: Tensor

    def __init__(self, config: Any, scaling: Scaling) -> None:
        super().__init__()
        self.config, self.scaling, scales = config, scaling, scaling.scales
        self.channels = {name: len(scale.centre) for name, scale in scales.items() if name in config.modalities}
        self.denoiser = Denoiser(len(self.leads_h), config.denoiser_width)
        self.diffusion = Diffusion(config.diffusion)
        spread = torch.tensor(scales["target"].spread).clamp(min=MIN_TARGET_SPREAD_MS)
        self.register_buffer("target_centre", torch.tensor(scales["target"].centre).float(), persistent=False)
        self.register_buffer("target_spread", spread.float(), persistent=False)
        self.register_buffer("spread_factors", torch.ones(len(self.leads_h), len(LEVELS)))

    @classmethod
    def fit_scaling(cls, train: Samples, config: Any) -> Scaling:
        """From the records that training samples use, and no others. A modality without any is left out."""
        raise NotImplementedError

    def on_device(self, samples: Samples) -> DeviceSamples:
        raise NotImplementedError

    def losses(self, batch: TensorBatch, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """The loss that early stopping watches, and the loss that is minimised."""
        raise NotImplementedError

    def draw(self, batch: TensorBatch, noise: Tensor) -> Ensemble:
        """The members, before calibration. `noise` is draw by sample by member by lead."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return self.target_centre.device

    def scaled(self, name: str, stream: Stream) -> Stream:
        """A stream with no record may not know its channels."""
        records = stream.records if len(stream.records) else np.empty((0, self.channels[name]), np.float32)
        return replace(stream, records=self.scaling.scales[name].apply(records))

    def path_arrays(self, samples: Samples, anchor_ms: np.ndarray) -> dict[str, np.ndarray]:
        """What the path is measured from and, for labelled samples, the scaled path itself."""
        if not len(samples.target_ms):
            return {"anchor_ms": anchor_ms}
        centre, spread = self.target_centre.cpu().numpy(), self.target_spread.cpu().numpy()
        path = (bridge_gaps(samples.target_ms, samples.current_ms) - anchor_ms[:, None] - centre) / spread
        return {"anchor_ms": anchor_ms, "path": path, "is_known": ~np.isnan(samples.target_ms)}

    def to_wind_ms(self, path: Tensor, batch: TensorBatch) -> Tensor:
        return path * self.target_spread + self.target_centre + batch["anchor_ms"][:, None, None]

    def predict(self, noisy: Tensor, step: Tensor, condition: Tensor, is_read: Tensor | None = None) -> Tensor:
        return self.denoiser(noisy if is_read is None else noisy * is_read, step, condition)

    def denoise(
        self, batch: TensorBatch, condition: Tensor, generator: torch.Generator | None, is_read: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """One training pass: the squared error of the denoiser's output, and the clean path that it implies."""
        clean, shape = batch["path"][:, None], (len(condition), self.config.noisings)
        step = torch.randint(self.config.diffusion.steps, shape, generator=generator, device=self.device)
        noise = torch.randn(*shape, clean.shape[-1], generator=generator, device=self.device)
        noisy = self.diffusion.add_noise(clean, step, noise)
        output = self.predict(noisy, step, condition, is_read).float()
        error = (output - self.diffusion.target(clean, step, noise)).square()
        return error, self.diffusion.clean_estimate(noisy, step, output)

    def sample_paths(self, condition: Tensor, noise: Tensor, is_read: Tensor | None = None) -> Tensor:
        return self.diffusion.sample(partial(self.predict, condition=condition, is_read=is_read), noise)


def perceptron(width: int, outputs: int) -> nn.Module:
    """Reads a condition without diffusion."""
    return nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, outputs))


def bridge_gaps(paths: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The denoiser needs a whole path to add noise to. The loss leaves these filled leads out."""
    bridged = np.column_stack([start, paths])
    places = np.arange(bridged.shape[1])
    for row in np.flatnonzero(np.isnan(paths).any(axis=1)):
        is_known = ~np.isnan(bridged[row])
        bridged[row] = np.interp(places, places[is_known], bridged[row, is_known])
    return bridged[:, 1:]
