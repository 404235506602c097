"""The training loop: seeded, resumable, with weight averaging and early stopping. It knows no one model."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from model.core.checkpoint import read_checkpoint, write_checkpoint

Network = TypeVar("Network", bound=nn.Module)
Share = Annotated[float, Field(ge=0, le=0.9)]


@dataclass(frozen=True)
class Recipe:
    max_epochs: PositiveInt
    patience_epochs: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    # "constant" is Adam with an L2 penalty, and "stepped" cuts its rate tenfold every 10 epochs. "cosine" is
    # AdamW, its rate annealed over all epochs, with clipped gradients and a running average of the weights.
    optimiser: Literal["constant", "stepped", "cosine"]
    weight_decay: NonNegativeFloat
    # A small training set is gone through several times an epoch, to make up this many steps.
    min_epoch_steps: PositiveInt = 1
    # An epoch that lowers the validation loss by a smaller share than this is no improvement.
    min_gain: Share = 0.0


@dataclass(frozen=True)
class Epoch:
    number: int
    train_loss: float
    validation_loss: float


@dataclass(frozen=True)
class Run:
    seed: int
    device: torch.device
    # Written after every epoch, and resumed from. It must belong to these samples, settings and seed alone.
    checkpoint: Path | None = None
    on_epoch: Callable[[Epoch], None] = lambda epoch: None


def choose_device(setting: str) -> torch.device:
    return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if setting == "auto" else setting)


def half_precision(device: torch.device) -> torch.dtype | None:
    """The type for mixed precision. Most CPUs are slower with it."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def fit(
    network: Network,
    batch_loss: Callable[[Network, Tensor], Tensor],
    validation_loss: Callable[[Network], float],
    samples: int,
    recipe: Recipe,
    run: Run,
) -> list[Epoch]:
    """Leaves `network` with the weights of its best epoch. `batch_loss` is given the indices of a batch."""
    trainer = _Trainer(network, recipe, samples, run.device)
    if run.checkpoint and (saved := read_checkpoint(run.checkpoint)):
        trainer.restore(*saved)
    while not trainer.is_done:
        number = len(trainer.history) + 1
        # Each epoch has its own seed, so that a resumed run draws what an unbroken one would.
        torch.manual_seed(int(np.random.SeedSequence([run.seed, number]).generate_state(1)[0]))
        with _without_denormals():
            train_loss = trainer.run_epoch(batch_loss)
        with torch.no_grad():
            trainer.record(Epoch(number, train_loss, validation_loss(trainer.result.eval())))
        if run.checkpoint:
            write_checkpoint(run.checkpoint, *trainer.state())
        run.on_epoch(trainer.history[-1])
    if not trainer.best_weights:
        raise FloatingPointError("the validation loss was never finite")
    network.load_state_dict(trainer.best_weights)
    network.eval()
    return trainer.history


@contextmanager
def _without_denormals() -> Iterator[None]:
    """An L2 penalty drives unused weights down to numbers so small that a CPU takes five times as long over them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _best_number(history: list[Epoch], min_gain: float) -> int:
    """0 if no epoch had a finite loss."""
    number, bar = 0, math.inf
    for epoch in history:
        if epoch.validation_loss < bar:
            number, bar = epoch.number, epoch.validation_loss - min_gain * abs(epoch.validation_loss)
    return number


class _Trainer(Generic[Network]):
    """One gradient step after another. `result` is the network to judge and to keep."""

    def __init__(self, network: Network, recipe: Recipe, samples: int, device: torch.device) -> None:
        self.network, self.recipe, self.samples, self.device = network, recipe, samples, device
        self.epoch_steps = max(math.ceil(samples / recipe.batch_size), recipe.min_epoch_steps)
        self.is_averaged = recipe.optimiser == "cosine"
        self.result = copy.deepcopy(network) if self.is_averaged else network
        adam = torch.optim.AdamW if self.is_averaged else torch.optim.Adam
        self.optimiser = adam(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True)
        self.half = half_precision(device)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.half == torch.float16)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}

    @property
    def is_done(self) -> bool:
        epochs, best = len(self.history), _best_number(self.history, self.recipe.min_gain)
        return epochs >= self.recipe.max_epochs or epochs - best >= self.recipe.patience_epochs

    def run_epoch(self, batch_loss: Callable[[Network, Tensor], Tensor]) -> float:
        self.network.train()
        losses = []
        for step, rows in enumerate(self._batches(), start=len(self.history) * self.epoch_steps):
            with torch.autocast(self.device.type, self.half, enabled=bool(self.half)):
                loss = batch_loss(self.network, rows)
            self._descend(loss, step)
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    def record(self, epoch: Epoch) -> None:
        self.history.append(epoch)
        if _best_number(self.history, self.recipe.min_gain) == epoch.number:
            self.best_weights = copy.deepcopy(self.result.state_dict())

    def _batches(self) -> list[Tensor]:
        batches: list[Tensor] = []
        while len(batches) < self.epoch_steps:
            order = torch.randperm(self.samples, device=self.device)
            batches += order.tensor_split(math.ceil(self.samples / self.recipe.batch_size))
        return batches[: self.epoch_steps]

    def _rate_share(self, step: int) -> float:
        epochs = step / self.epoch_steps
        if self.recipe.optimiser == "cosine":
            return (1 + math.cos(math.pi * epochs / self.recipe.max_epochs)) / 2
        return 0.1 ** (epochs // 10) if self.recipe.optimiser == "stepped" else 1.0

    def _descend(self, loss: Tensor, step: int) -> None:
        self.optimiser.param_groups[0]["lr"] = self.recipe.learning_rate * self._rate_share(step)
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        if self.is_averaged:
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        if self.is_averaged:
            # The average starts short, so that the first random weights are soon forgotten.
            average = get_ema_multi_avg_fn(min(0.998, (step + 1) / (step + 11)))
            average(list(self.result.parameters()), list(self.network.parameters()), None)

    def state(self) -> tuple[dict[str, dict[str, Tensor]], dict]:
        groups = {"network": self.network.state_dict(), "result": self.result.state_dict(), "best": self.best_weights}
        groups |= {str(index): moments for index, moments in self.optimiser.state_dict()["state"].items()}
        return groups, {"history": [astuple(epoch) for epoch in self.history], "scaler": self.scaler.state_dict()}

    def restore(self, groups: dict[str, dict[str, Tensor]], notes: dict) -> None:
        self.network.load_state_dict(groups.pop("network"))
        self.result.load_state_dict(groups.pop("result"))
        self.best_weights = groups.pop("best", {})
        moments = {int(index): each for index, each in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        if notes["scaler"]:
            self.scaler.load_state_dict(notes["scaler"])
        self.history = [Epoch(*epoch) for epoch in notes["history"]]
