"""Conditional diffusion over a path of leads. Equation numbers are the MADiff paper's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

STEP_EMBEDDING_WIDTH = 32

# The network's output for a noisy path at a step; the condition is already bound.
Predictor = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class DiffusionConfig:
    schedule: Literal["linear", "cosine"]
    steps: Annotated[int, Field(ge=2, le=10_000)]
    prediction: Literal["noise", "velocity"]
    # The steps of the second-order solver, or None to walk every step as Algorithm 2 does.
    solver_steps: PositiveInt | None
    members: Annotated[int, Field(ge=1, le=10_000)]
    # Whether every second member starts from the mirror image of its neighbour's noise.
    is_paired: bool = False


def linear_betas(steps: int) -> Tensor:
    """The variance of the noise that each step adds, by the schedule of section 5.1.2."""
    return torch.linspace(1e-4, 0.02, steps, dtype=torch.float64)


def cosine_betas(steps: int) -> Tensor:
    """The same by the schedule of Nichol and Dhariwal (2021). Unlike 200 linear steps, it ends in pure noise."""
    progress = torch.linspace(0, 1, steps + 1, dtype=torch.float64)
    angle_rad = (progress + 0.008) / 1.008 * math.pi / 2
    alpha_bar = angle_rad.cos() ** 2
    return (1 - alpha_bar[1:] / alpha_bar[:-1]).clamp(max=0.999)


class Diffusion(nn.Module):
    """The noising process and its reversal. Step 0 here is the paper's k = 1."""

    beta: Tensor
    # By step: the factors on the clean path and on the noise that together make a noisy path.
    signal_scale: Tensor
    noise_scale: Tensor

    def __init__(self, config: DiffusionConfig) -> None:
        super().__init__()
        self.config = config
        beta = linear_betas(config.steps) if config.schedule == "linear" else cosine_betas(config.steps)
        alpha_bar = (1 - beta).cumprod(0)
        self.register_buffer("beta", beta.float(), persistent=False)
        self.register_buffer("signal_scale", alpha_bar.sqrt().float(), persistent=False)
        self.register_buffer("noise_scale", (1 - alpha_bar).sqrt().float(), persistent=False)

    @property
    def draws_per_member(self) -> int:
        """The number of noise paths that `sample` needs for one member."""
        return 1 if self.config.solver_steps else self.config.steps

    def add_noise(self, clean: Tensor, step: Tensor, noise: Tensor) -> Tensor:
        """The noisy path at a step: Eq. 2, in its closed form."""
        return self.signal_scale[step, None] * clean + self.noise_scale[step, None] * noise

    def target(self, clean: Tensor, step: Tensor, noise: Tensor) -> Tensor:
        """What the network learns: the noise (Eq. 5), or the velocity of Salimans and Ho (2022)."""
        if self.config.prediction == "noise":
            return noise
        return self.signal_scale[step, None] * noise - self.noise_scale[step, None] * clean

    def clean_estimate(self, noisy: Tensor, step: Tensor, output: Tensor) -> Tensor:
        """The clean path that the network's `output` implies."""
        if self.config.prediction == "noise":
            return (noisy - self.noise_scale[step, None] * output) / self.signal_scale[step, None]
        return self.signal_scale[step, None] * noisy - self.noise_scale[step, None] * output

    def noise_estimate(self, noisy: Tensor, step: Tensor, output: Tensor) -> Tensor:
        """The noise that the network's `output` implies."""
        if self.config.prediction == "noise":
            return output
        return self.noise_scale[step, None] * noisy + self.signal_scale[step, None] * output

    def reverse_mean(self, noisy: Tensor, step: Tensor, output: Tensor) -> Tensor:
        """The mean of the path one step cleaner: Eq. 4."""
        noise = self.noise_estimate(noisy, step, output)
        beta = self.beta[step, None]
        return (noisy - beta / self.noise_scale[step, None] * noise) / (1 - beta).sqrt()

    def reverse_deviation(self, step: Tensor) -> Tensor:
        """The standard deviation round that mean: sigma of Eq. 3, for any step but the first."""
        return self.noise_scale[step - 1] / self.noise_scale[step] * self.beta[step].sqrt()

    def sample(self, predict: Predictor, noise: Tensor) -> Tensor:
        """Returns clean paths from standard normal `noise`, whose first axis is `draws_per_member` long."""
        if self.config.solver_steps:
            return self._solve(predict, noise[0], self.config.solver_steps)
        return self._walk_every_step(predict, noise)

    def _walk_every_step(self, predict: Predictor, noise: Tensor) -> Tensor:
        """Algorithm 2."""
        path = noise[0]
        for step in torch.arange(self.config.steps - 1, -1, -1, device=noise.device):
            path = self.reverse_mean(path, step, predict(path, step))
            if step > 0:
                path = path + self.reverse_deviation(step) * noise[step]
        return path

    def _solve(self, predict: Predictor, path: Tensor, step_count: int) -> Tensor:
        """DPM-Solver++(2M) of Lu et al. (2022), whose lambda is `log_signal_to_noise` and whose h is `stride`."""
        steps = self._solver_steps(step_count, path.device)
        log_signal_to_noise = (self.signal_scale / self.noise_scale).log()
        previous_clean = None
        previous_stride = None
        for step, next_step in pairwise(steps):
            clean = self.clean_estimate(path, step, predict(path, step))
            stride = log_signal_to_noise[next_step] - log_signal_to_noise[step]
            if previous_clean is None or previous_stride is None:
                midway_clean = clean
            else:
                midway_clean = clean + (clean - previous_clean) * stride / (2 * previous_stride)
            path_weight = self.noise_scale[next_step] / self.noise_scale[step]
            clean_weight = -self.signal_scale[next_step] * (-stride).expm1()
            path = path_weight * path + clean_weight * midway_clean
            previous_clean = clean
            previous_stride = stride
        last_step = steps[-1]
        return self.clean_estimate(path, last_step, predict(path, last_step))

    def _solver_steps(self, step_count: int, device: torch.device) -> Tensor:
        """The noisiest first. They crowd towards the clean end, where the members' spread is settled."""
        shares = torch.linspace(1, 1 / step_count, step_count, device=device) ** 1.5
        steps = (shares * (self.config.steps - 1)).round().long()
        return steps.unique_consecutive()


def step_embedding(step: Tensor) -> Tensor:
    """The step's number as sines and cosines of many wavelengths (Vaswani et al. 2017)."""
    wave_count = STEP_EMBEDDING_WIDTH // 2
    frequencies = 10_000 ** (-torch.arange(wave_count, device=step.device) / wave_count)
    angle_rad = step[..., None] * frequencies
    return torch.cat([angle_rad.sin(), angle_rad.cos()], dim=-1)


class Denoiser(nn.Module):
    """Section 4.4: the path, the step and the condition, each projected, then joined in a fully connected network."""

    def __init__(self, lead_count: int, width: int) -> None:
        super().__init__()
        self.path = nn.Linear(lead_count, width)
        self.step = nn.Linear(STEP_EMBEDDING_WIDTH, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(2))
        self.output = nn.Linear(width, lead_count)

    def forward(self, noisy: Tensor, step: Tensor, condition: Tensor) -> Tensor:
        """Predicts `Diffusion.target`. `condition` comes projected, as it is the same for every step and member."""
        # One layer over the three joined is the sum of a layer over each, and only the path's is per member.
        per_member = self.path(noisy)
        shared = self.step(step_embedding(step)) + condition
        hidden = per_member + shared
        for layer in self.layers:
            hidden = hidden + layer(nn.functional.silu(hidden))
        return self.output(nn.functional.silu(hidden))
