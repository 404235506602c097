"""Training a model, calibrating it, and drawing members from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from model.core import calibration
from model.core.config import Config
from model.core.forecaster import Forecaster
from model.core.samples import Ensemble, Samples
from model.core.training import Epoch, Run, fit

VALIDATION_BATCH = 256
# Paths denoised at once: what fits a CPU's cache, and what keeps a GPU busy.
PATHS_AT_ONCE = {"cpu": 2_400, "cuda": 50_000}


def train(
    kind: type[Forecaster], config: Config, training: Samples, held_out: Samples, run: Run
) -> tuple[Forecaster, list[Epoch]]:
    """`held_out` decides when to stop, and then calibrates the spread."""
    torch.manual_seed(run.seed)
    network = kind(config, kind.fit_scaling(training, config)).to(run.device)
    learnt, watched = network.on_device(training), network.on_device(held_out)

    def validation_loss(network: Forecaster) -> float:
        # The same noise at every epoch, so that epochs can be compared.
        generator = torch.Generator(run.device).manual_seed(run.seed)
        batches = torch.arange(len(held_out), device=run.device).split(VALIDATION_BATCH)
        return float(sum(network.losses(watched[rows], generator)[0] * len(rows) for rows in batches)) / len(held_out)

    history = fit(
        network, lambda it, rows: it.losses(learnt[rows])[1], validation_loss, len(training), config.recipe, run
    )
    if config.is_calibrated:
        members_ms = draw(network, held_out, range(len(held_out))).members_ms
        network.spread_factors.copy_(torch.from_numpy(calibration.fit_factors(members_ms, held_out.target_ms)))
    return network, history


def _noise(network: Forecaster, seed: int) -> np.ndarray:
    """Mirrored pairs, if asked for, take most of the chance out of the median."""
    config = network.config.diffusion
    count = (config.members + 1) // 2 if config.is_paired else config.members
    shape = network.diffusion.draws_per_member, count, len(network.leads_h)
    noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
    if config.is_paired:
        noise = np.stack([noise, -noise], axis=2).reshape(shape[0], -1, shape[2])
    return noise[:, : config.members]


@torch.inference_mode()
def draw(network: Forecaster, samples: Samples, seeds: Sequence[int]) -> Ensemble:
    """Each sample has its own seed, so what else is forecast with it does not matter."""
    inputs, factors, parts = network.on_device(samples), network.spread_factors.cpu().numpy(), []
    size = PATHS_AT_ONCE.get(network.device.type, PATHS_AT_ONCE["cpu"]) // network.config.diffusion.members
    # Walking every step needs noise for each, which would otherwise fill the memory.
    size = max(1, min(size, 2**26 // _noise(network, 0).size))
    for rows in torch.arange(len(samples)).split(size):
        noise = np.stack([_noise(network, seeds[row]) for row in rows.tolist()], axis=1)
        part = network.draw(inputs[rows.to(network.device)], torch.from_numpy(noise).to(network.device))
        parts.append(replace(part, members_ms=calibration.apply_factors(part.members_ms, factors)))
    chances = [part.dissipation for part in parts if part.dissipation is not None]
    return Ensemble(
        np.concatenate([part.members_ms for part in parts]), dissipation=np.concatenate(chances) if chances else None
    )
