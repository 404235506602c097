"""MADiff's losses (section 4.1)."""

import torch
from torch import Tensor

from model.madiff.network import Madiff
from model.madiff.samples import Batch


def known_mean_square(error: Tensor, is_known: Tensor) -> Tensor:
    is_known = is_known.expand_as(error)
    return torch.where(is_known, error, 0.0).square().sum() / is_known.sum().clamp(min=1)


def physics_loss(wind: Tensor, theory: Tensor) -> Tensor:
    """Eq. 6, by first differences along the leads. `theory` is NaN once the storm's track has ended."""
    theory_change = theory.diff(dim=-1)
    return known_mean_square(wind.diff(dim=-1) - theory_change.nan_to_num(), ~theory_change.isnan())


def losses(
    network: Madiff,
    batch: Batch,
    target_ms: Tensor,
    is_known: Tensor,
    theory_ms: Tensor,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor]:
    """Eq. 5 over the leads that were observed, and Eq. 6 on the predicted clean path (Algorithm 1)."""
    diffusion, device = network.diffusion, network.device
    clean = network.to_path(target_ms[:, None], batch)
    shape = len(clean), network.config.noisings
    step = torch.randint(diffusion.config.steps, shape, generator=generator, device=device)
    noise = torch.randn(*shape, clean.shape[-1], generator=generator, device=device)
    noisy = diffusion.add_noise(clean, step, noise)
    output = network.denoiser(noisy, step, network.condition(batch))
    diffusion_loss = known_mean_square(output - diffusion.target(clean, step, noise), is_known[:, None])
    wind_ms = network.to_wind_ms(diffusion.clean_estimate(noisy, step, output), batch)
    # In the path's own units, so that lambda means the same for any data.
    unit_ms = network.target_spread.mean()
    return diffusion_loss, physics_loss(wind_ms / unit_ms, theory_ms[:, None] / unit_ms)
