"""A GRU, MC dropout and a deep ensemble. They are small, so they run on the CPU."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from model.core.samples import Ensemble, Samples, Scale, known_mean, with_flags
from model.core.training import Recipe, Run, fit
from model.evaluation.baselines.common import dressed, standardiser

RECIPE = Recipe(12, 3, batch_size=256, learning_rate=4e-3, optimiser="cosine", weight_decay=0.05, min_epoch_steps=8)
WIDTH = 128
GRU_WIDTH = 48
ENSEMBLE_NETWORKS = 10

# A network's loss at each lead, from its output and the scaled change.
Loss = Callable[[Tensor, Tensor], Tensor]


class _Problem:
    """Inputs for a network, and the change in wind on the training samples' scale."""

    def __init__(self, inputs: Callable[[Samples], np.ndarray], train: Samples, validation: Samples) -> None:
        self.inputs, self.scale = lambda samples: torch.from_numpy(inputs(samples)), Scale.fit(train.change_ms)
        self.train, self.validation = (
            (self.inputs(samples), torch.from_numpy(self.scale.apply(samples.change_ms)))
            for samples in (train, validation)
        )
        self.channels, self.leads = self.train[0].shape[-1], train.target_ms.shape[1]

    def fitted(self, build: Callable[[int, int], nn.Module], loss: Loss, seed: int = 0) -> nn.Module:
        def mean_loss(network: nn.Module, inputs: Tensor, change: Tensor) -> Tensor:
            return known_mean(loss(network(inputs), change.nan_to_num()), ~change.isnan())

        torch.manual_seed(seed)
        network, (inputs, change) = build(self.channels, self.leads), self.train
        fit(
            network,
            lambda it, rows: mean_loss(it, inputs[rows], change[rows]),
            lambda it: mean_loss(it, *self.validation).item(),
            len(inputs),
            RECIPE,
            Run(seed, torch.device("cpu")),
        )
        return network.requires_grad_(False)

    def to_wind_ms(self, change: Tensor, samples: Samples) -> np.ndarray:
        """`change` has samples and leads on its last two axes."""
        wind_ms = change.numpy() * self.scale.spread + self.scale.centre + samples.current_ms[:, None]
        return wind_ms.clip(min=0).astype(np.float32)


class _Gru(nn.Module):
    def __init__(self, channels: int, leads: int) -> None:
        super().__init__()
        self.recur, self.output = nn.GRU(2 * channels, GRU_WIDTH, batch_first=True), nn.Linear(GRU_WIDTH, leads)

    def forward(self, window: Tensor) -> Tensor:
        return self.output(self.recur(with_flags(window))[1][0])


def gru(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """On the surface window alone, as in the MADiff paper."""
    scale = Scale.fit(train.streams["surface"].records[train.streams["surface"].used])
    problem = _Problem(lambda samples: scale.apply(samples.streams["surface"].values()), train, validation)
    network = problem.fitted(_Gru, lambda output, change: (output - change).abs())
    return dressed(lambda it: problem.to_wind_ms(network(problem.inputs(it)), it), validation, test, members)


def _perceptron(channels: int, leads: int) -> nn.Module:
    """Gives a mean and a log deviation for each lead."""
    hidden = (layer for size in (channels, WIDTH) for layer in (nn.Linear(size, WIDTH), nn.SiLU(), nn.Dropout(0.1)))
    return nn.Sequential(*hidden, nn.Linear(WIDTH, 2 * leads))


def _gaussian_loss(output: Tensor, change: Tensor) -> Tensor:
    mean, log_deviation = output.chunk(2, dim=-1)
    return log_deviation + ((change - mean) / log_deviation.exp()).square() / 2


def _gaussian_members(networks: list[nn.Module], problem: _Problem, test: Samples, members: int) -> Ensemble:
    torch.manual_seed(0)
    inputs = problem.inputs(test)
    outputs = torch.stack([networks[number % len(networks)](inputs) for number in range(members)])
    mean, log_deviation = outputs.chunk(2, dim=-1)
    members_ms = problem.to_wind_ms(mean + log_deviation.exp() * torch.randn_like(mean), test)
    return Ensemble(np.moveaxis(members_ms, 0, -1), problem.to_wind_ms(mean.mean(dim=0), test))


def mc_dropout(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """Kendall and Gal (2017): one pass with dropout for each member, and the network's own noise."""
    problem = _Problem(standardiser(train), train, validation)
    return _gaussian_members([problem.fitted(_perceptron, _gaussian_loss).train()], problem, test, members)


def deep_ensemble(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """Lakshminarayanan et al. (2017): ten networks share the members."""
    problem = _Problem(standardiser(train), train, validation)
    networks = [problem.fitted(_perceptron, _gaussian_loss, seed) for seed in range(ENSEMBLE_NETWORKS)]
    return _gaussian_members(networks, problem, test, members)
