"""The training loop: seeded, with weight averaging and early stopping. It knows nothing of any one model."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class Recipe:
    max_epochs: int
    patience_epochs: int
    batch_size: int
    learning_rate: float
    # "paper" is Adam with an L2 penalty, its rate cut tenfold every 10 epochs. "cosine" is AdamW, its
    # rate annealed over all epochs, with clipped gradients and a running average of the weights.
    optimiser: Literal["paper", "cosine"]
    weight_decay: float
    # A small training set is gone through several times an epoch, to make up this many steps.
    min_epoch_steps: int = 1


@dataclass(frozen=True)
class Epoch:
    number: int
    train_loss: float
    validation_loss: float


def choose_device(setting: str) -> torch.device:
    return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if setting == "auto" else setting)


def fit(
    network: Network,
    batch_loss: Callable[[Network, Tensor], Tensor],
    validation_loss: Callable[[Network], float],
    samples: int,
    recipe: Recipe,
    on_epoch: Callable[[Epoch], None],
) -> list[Epoch]:
    """Leaves `network` with the weights of its best epoch. `batch_loss` is given the indices of a batch."""
    epoch_steps = max(math.ceil(samples / recipe.batch_size), recipe.min_epoch_steps)
    stepper = _Stepper(network, recipe, epoch_steps)
    history: list[Epoch] = []
    best_loss, best_number, best_weights = math.inf, 0, None
    for number in range(1, recipe.max_epochs + 1):
        network.train()
        losses = [stepper.step(batch_loss(network, batch)) for batch in _batches(samples, recipe, epoch_steps)]
        with torch.no_grad():
            history.append(Epoch(number, torch.stack(losses).mean().item(), validation_loss(stepper.result.eval())))
        on_epoch(history[-1])
        if history[-1].validation_loss < best_loss:
            best_loss, best_number = history[-1].validation_loss, number
            best_weights = copy.deepcopy(stepper.result.state_dict())
        elif number - best_number >= recipe.patience_epochs:
            break
    if best_weights is None:
        raise FloatingPointError("the validation loss was never finite")
    network.load_state_dict(best_weights)
    network.eval()
    return history


def _batches(samples: int, recipe: Recipe, steps: int) -> list[Tensor]:
    batches: list[Tensor] = []
    while len(batches) < steps:
        batches += torch.randperm(samples).tensor_split(math.ceil(samples / recipe.batch_size))
    return batches[:steps]


class _Stepper(Generic[Network]):
    """One gradient step after another. `result` is the network to judge and to keep."""

    def __init__(self, network: Network, recipe: Recipe, epoch_steps: int) -> None:
        self.network = network
        self.is_paper = recipe.optimiser == "paper"
        self.result = network if self.is_paper else copy.deepcopy(network)
        self.steps = 0
        adam = torch.optim.Adam if self.is_paper else torch.optim.AdamW
        self.optimiser = adam(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True)
        self.schedule: torch.optim.lr_scheduler.LRScheduler
        if self.is_paper:
            self.schedule = torch.optim.lr_scheduler.StepLR(self.optimiser, 10 * epoch_steps, 0.1)
        else:
            self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimiser, recipe.max_epochs * epoch_steps)

    def step(self, loss: Tensor) -> Tensor:
        self.optimiser.zero_grad()
        loss.backward()
        if not self.is_paper:
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimiser.step()
        self.schedule.step()
        self.steps += 1
        if not self.is_paper:
            # The average starts short, so that the first random weights are soon forgotten.
            average = get_ema_multi_avg_fn(min(0.998, self.steps / (self.steps + 10)))
            average(list(self.result.parameters()), list(self.network.parameters()), None)
        return loss.detach()
