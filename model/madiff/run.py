"""Training MADiff and drawing members from it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from model.madiff.config import LEADS, MadiffConfig
from model.madiff.losses import losses
from model.madiff.network import Madiff
from model.madiff.samples import Inputs, Samples, fit_scales
from model.training import Epoch, fit
from model.wind_profile import madiff_profile_ms

EVALUATION_BATCH = 128


class _Labelled:
    def __init__(self, samples: Samples, network: Madiff) -> None:
        assert samples.target_ms is not None and samples.storm_ahead is not None
        device = network.device
        self.inputs = Inputs(samples, network.scales, network.config, device)
        self.is_known = torch.tensor(~np.isnan(samples.target_ms), device=device)
        self.target_ms = torch.tensor(_bridge_gaps(samples.target_ms), dtype=torch.float32, device=device)
        distance_km, maximum_ms, radius_km = np.moveaxis(samples.storm_ahead, -1, 0)
        theory_ms = madiff_profile_ms(distance_km, maximum_ms, radius_km, network.config.profile_decay)
        self.theory_ms = torch.tensor(theory_ms, dtype=torch.float32, device=device)

    def losses(self, network: Madiff, rows: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        return losses(
            network, self.inputs[rows], self.target_ms[rows], self.is_known[rows], self.theory_ms[rows], generator
        )


def _bridge_gaps(paths: np.ndarray) -> np.ndarray:
    """The denoiser needs a whole path to add noise to. The loss leaves these filled leads out."""
    leads, bridged = np.arange(paths.shape[1]), paths.copy()
    for row in np.flatnonzero(np.isnan(paths).any(axis=1)):
        is_known = ~np.isnan(paths[row])
        bridged[row] = np.interp(leads, leads[is_known], paths[row, is_known])
    return bridged


def train(
    train_samples: Samples,
    validation_samples: Samples,
    config: MadiffConfig,
    seed: int,
    device: torch.device,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
) -> tuple[Madiff, list[Epoch]]:
    torch.manual_seed(seed)
    network = Madiff(config, fit_scales(train_samples, config)).to(device)
    training, validation = _Labelled(train_samples, network), _Labelled(validation_samples, network)

    def total_loss(network: Madiff, rows: Tensor) -> Tensor:
        """Eq. 8."""
        diffusion_loss, physics_loss = training.losses(network, rows)
        return diffusion_loss + config.physics_weight * physics_loss

    def validation_loss(network: Madiff) -> float:
        """Eq. 5 alone, with the same noise at every epoch so that epochs can be compared."""
        generator = torch.Generator(device).manual_seed(seed)
        batches = torch.arange(len(validation_samples)).split(EVALUATION_BATCH)
        total = sum(validation.losses(network, rows, generator)[0].item() * len(rows) for rows in batches)
        return total / len(validation_samples)

    return network, fit(network, total_loss, validation_loss, len(train_samples), config.recipe, on_epoch)


@torch.inference_mode()
def draw_members_ms(network: Madiff, samples: Samples, seeds: Sequence[int]) -> np.ndarray:
    """Sample by lead by member. Each sample has its own seed, so what else is forecast with it does not matter."""
    inputs = Inputs(samples, network.scales, network.config, network.device)
    shape = network.diffusion.draws_per_member, network.config.diffusion.members, LEADS
    members = []
    for rows in torch.arange(len(samples)).split(EVALUATION_BATCH):
        noise = np.stack(
            [np.random.default_rng(seeds[row]).standard_normal(shape, np.float32) for row in rows.tolist()], 1
        )
        batch = inputs[rows]
        denoise = partial(network.denoiser, condition=network.condition(batch))
        paths = network.diffusion.sample(denoise, torch.from_numpy(noise).to(network.device))
        members.append(network.to_wind_ms(paths, batch).clamp(min=0).transpose(1, 2).cpu().numpy())
    return np.concatenate(members)
