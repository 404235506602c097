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
    """Section 5.1.2."""
    return torch.linspace(1e-4, 0.02, steps, dtype=torch.float64)


def cosine_betas(steps: int) -> Tensor:
    """Nichol and Dhariwal (2021). Unlike 200 linear steps, it ends in pure noise."""
    angle = (torch.linspace(0, 1, steps + 1, dtype=torch.float64) + 0.008) / 1.008 * math.pi / 2
    signal = angle.cos() ** 2
    return (1 - signal[1:] / signal[:-1]).clamp(max=0.999)


class Diffusion(nn.Module):
    """The noising process and its reversal. Step 0 here is the paper's k = 1."""

    beta: Tensor
    signal: Tensor
    spread: Tensor

    def __init__(self, config: DiffusionConfig) -> None:
        super().__init__()
        self.config = config
        beta = linear_betas(config.steps) if config.schedule == "linear" else cosine_betas(config.steps)
        alpha_bar = (1 - beta).cumprod(0)
        self.register_buffer("beta", beta.float(), persistent=False)
        self.register_buffer("signal", alpha_bar.sqrt().float(), persistent=False)
        self.register_buffer("spread", (1 - alpha_bar).sqrt().float(), persistent=False)

    @property
    def draws_per_member(self) -> int:
        """The noise paths that `sample` needs for one member."""
        return 1 if self.config.solver_steps else self.config.steps

    def add_noise(self, clean: Tensor, step: Tensor, noise: Tensor) -> Tensor:
        """Eq. 2, in its closed form."""
        return self.signal[step, None] * clean + self.spread[step, None] * noise

    def target(self, clean: Tensor, step: Tensor, noise: Tensor) -> Tensor:
        """What the network learns: the noise (Eq. 5), or the velocity of Salimans and Ho (2022)."""
        if self.config.prediction == "noise":
            return noise
        return self.signal[step, None] * noise - self.spread[step, None] * clean

    def clean_estimate(self, noisy: Tensor, step: Tensor, output: Tensor) -> Tensor:
        if self.config.prediction == "noise":
            return (noisy - self.spread[step, None] * output) / self.signal[step, None]
        return self.signal[step, None] * noisy - self.spread[step, None] * output

    def reverse_mean(self, noisy: Tensor, step: Tensor, output: Tensor) -> Tensor:
        """Eq. 4."""
        noise = output
        if self.config.prediction == "velocity":
            noise = self.spread[step, None] * noisy + self.signal[step, None] * output
        beta = self.beta[step, None]
        return (noisy - beta / self.spread[step, None] * noise) / (1 - beta).sqrt()

    def reverse_spread(self, step: Tensor) -> Tensor:
        """The sigma of Eq. 3, for any step but the first."""
        return self.spread[step - 1] / self.spread[step] * self.beta[step].sqrt()

    def sample(self, predict: Predictor, noise: Tensor) -> Tensor:
        """Clean paths from standard normal `noise`, whose first axis is `draws_per_member` long."""
        if self.config.solver_steps:
            return self._solve(predict, noise[0], self.config.solver_steps)
        path = noise[0]
        # Algorithm 2.
        for step in torch.arange(self.config.steps - 1, -1, -1, device=noise.device):
            path = self.reverse_mean(path, step, predict(path, step))
            if step > 0:
                path = path + self.reverse_spread(step) * noise[step]
        return path

    def _solve(self, predict: Predictor, path: Tensor, count: int) -> Tensor:
        """DPM-Solver++(2M) of Lu et al. (2022). Steps crowd towards the clean end, where the spread is settled."""
        shares = torch.linspace(1, 1 / count, count, device=path.device) ** 1.5
        steps = (shares * (self.config.steps - 1)).round().long().unique_consecutive()
        log_ratio = (self.signal / self.spread).log()
        previous = None
        for now, then in pairwise(steps):
            clean = self.clean_estimate(path, now, predict(path, now))
            stride = log_ratio[then] - log_ratio[now]
            aim = clean if previous is None else clean + (clean - previous[0]) * stride / (2 * previous[1])
            path = self.spread[then] / self.spread[now] * path - self.signal[then] * (-stride).expm1() * aim
            previous = clean, stride
        return self.clean_estimate(path, steps[-1], predict(path, steps[-1]))


def step_embedding(step: Tensor) -> Tensor:
    half = STEP_EMBEDDING_WIDTH // 2
    angle = step[..., None] * 10_000 ** (-torch.arange(half, device=step.device) / half)
    return torch.cat([angle.sin(), angle.cos()], dim=-1)


class Denoiser(nn.Module):
    """Section 4.4: the path, the step and the condition, each projected, then joined in a fully connected network."""

    def __init__(self, leads: int, width: int) -> None:
        super().__init__()
        self.path = nn.Linear(leads, width)
        self.step = nn.Linear(STEP_EMBEDDING_WIDTH, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(2))
        self.output = nn.Linear(width, leads)

    def forward(self, noisy: Tensor, step: Tensor, condition: Tensor) -> Tensor:
        """`condition` is already projected, since it is the same at every step and for every member."""
        # One layer over the three joined is the sum of a layer over each, and only the path's is per member.
        hidden = self.path(noisy) + (self.step(step_embedding(step)) + condition)
        for layer in self.layers:
            hidden = hidden + layer(nn.functional.silu(hidden))
        return self.output(nn.functional.silu(hidden))
