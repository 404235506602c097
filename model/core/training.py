"""The training loop for any network: seeded, resumable, with weight averaging and early stopping."""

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

from model.core.checkpoint import Checkpoint, read_checkpoint, write_checkpoint

Network = TypeVar("Network", bound=nn.Module)
Share = Annotated[float, Field(ge=0, le=0.9)]

EPOCHS_PER_RATE_CUT = 10
MAX_GRADIENT_NORM = 1.0
# The share of the running average of the weights that outlasts one step, once training is under way.
MAX_AVERAGE_DECAY = 0.998


@dataclass(frozen=True)
class Recipe:
    """How a network is trained, and for how long."""

    max_epochs: PositiveInt
    # Training stops after this many epochs without improvement.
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
    """What belongs to one run of training and not to the model."""

    seed: int
    device: torch.device
    # Written after every epoch, and resumed from. It must belong to these samples, settings and seed alone.
    checkpoint: Path | None = None
    on_epoch: Callable[[Epoch], None] | None = None


def choose_device(setting: str) -> torch.device:
    """Returns the device that the setting names. "auto" is a GPU if there is one."""
    if setting != "auto":
        return torch.device(setting)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_precision(device: torch.device) -> torch.dtype | None:
    """Returns the type for mixed precision, or None for a CPU, most of which are slower with it."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def fit(
    network: Network,
    batch_loss: Callable[[Network, Tensor], Tensor],
    validation_loss: Callable[[Network], float],
    sample_count: int,
    recipe: Recipe,
    run: Run,
) -> list[Epoch]:
    """Trains `network`, leaves it with the weights of its best epoch, and returns every epoch's losses.

    `batch_loss` is given the indices of a batch. Raises FloatingPointError if training diverged from the start.
    """
    trainer = _Trainer(network, recipe, sample_count, run.device)
    checkpoint = read_checkpoint(run.checkpoint) if run.checkpoint else None
    if checkpoint:
        trainer.restore(checkpoint)
    while not trainer.is_done:
        number = len(trainer.history) + 1
        torch.manual_seed(_epoch_seed(run.seed, number))
        with _without_denormals():
            train_loss = trainer.run_epoch(batch_loss)
        with torch.no_grad():
            epoch = Epoch(number, train_loss, validation_loss(trainer.result.eval()))
            trainer.record(epoch)
        if run.checkpoint:
            write_checkpoint(run.checkpoint, trainer.checkpoint())
        if run.on_epoch:
            run.on_epoch(epoch)
    if not trainer.best_weights:
        raise FloatingPointError("the validation loss was never finite")
    network.load_state_dict(trainer.best_weights)
    network.eval()
    return trainer.history


def _epoch_seed(run_seed: int, epoch_number: int) -> int:
    """Each epoch has its own seed, so that a resumed run draws what an unbroken one would."""
    sequence = np.random.SeedSequence([run_seed, epoch_number])
    return int(sequence.generate_state(1)[0])


@contextmanager
def _without_denormals() -> Iterator[None]:
    """An L2 penalty drives unused weights down to numbers so small that a CPU takes five times as long over them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _best_epoch_number(history: list[Epoch], min_gain: float) -> int:
    """The last epoch that was an improvement, or 0 if none had a finite loss."""
    best_number = 0
    loss_to_beat = math.inf
    for epoch in history:
        if epoch.validation_loss < loss_to_beat:
            best_number = epoch.number
            loss_to_beat = epoch.validation_loss - min_gain * abs(epoch.validation_loss)
    return best_number


def _learning_rate(recipe: Recipe, epochs_done: float) -> float:
    """The rate follows from the progress alone, so a checkpoint need not hold a scheduler's state."""
    if recipe.optimiser == "cosine":
        share = (1 + math.cos(math.pi * epochs_done / recipe.max_epochs)) / 2
    elif recipe.optimiser == "stepped":
        share = 0.1 ** (epochs_done // EPOCHS_PER_RATE_CUT)
    else:
        share = 1.0
    return recipe.learning_rate * share


class _Trainer(Generic[Network]):
    """Takes one gradient step after another, and keeps the best weights so far."""

    def __init__(self, network: Network, recipe: Recipe, sample_count: int, device: torch.device) -> None:
        self.network = network
        self.recipe = recipe
        self.sample_count = sample_count
        self.device = device
        self.batches_per_pass = math.ceil(sample_count / recipe.batch_size)
        self.steps_per_epoch = max(self.batches_per_pass, recipe.min_epoch_steps)
        self.is_averaged = recipe.optimiser == "cosine"
        # The network to judge and to keep: the running average, or the very one that is trained.
        self.result = copy.deepcopy(network) if self.is_averaged else network
        adam = torch.optim.AdamW if self.is_averaged else torch.optim.Adam
        self.optimiser = adam(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True)
        self.half_type = half_precision(device)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.half_type == torch.float16)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}

    @property
    def is_done(self) -> bool:
        epochs_done = len(self.history)
        epochs_since_best = epochs_done - _best_epoch_number(self.history, self.recipe.min_gain)
        return epochs_done >= self.recipe.max_epochs or epochs_since_best >= self.recipe.patience_epochs

    def run_epoch(self, batch_loss: Callable[[Network, Tensor], Tensor]) -> float:
        """Trains for one epoch, and returns its mean loss."""
        self.network.train()
        first_step = len(self.history) * self.steps_per_epoch
        losses = []
        for step, rows in enumerate(self._shuffled_batches(), start=first_step):
            with torch.autocast(self.device.type, self.half_type, enabled=self.half_type is not None):
                loss = batch_loss(self.network, rows)
            self._descend(loss, step)
            if self.is_averaged:
                self._update_average(step)
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    def record(self, epoch: Epoch) -> None:
        """Adds the epoch to the history, and keeps its weights if it is the best."""
        self.history.append(epoch)
        if _best_epoch_number(self.history, self.recipe.min_gain) == epoch.number:
            self.best_weights = copy.deepcopy(self.result.state_dict())

    def _shuffled_batches(self) -> list[Tensor]:
        batches: list[Tensor] = []
        while len(batches) < self.steps_per_epoch:
            shuffled_rows = torch.randperm(self.sample_count, device=self.device)
            batches += shuffled_rows.tensor_split(self.batches_per_pass)
        return batches[: self.steps_per_epoch]

    def _descend(self, loss: Tensor, step: int) -> None:
        self.optimiser.param_groups[0]["lr"] = _learning_rate(self.recipe, step / self.steps_per_epoch)
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        if self.is_averaged:
            nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()

    def _update_average(self, step: int) -> None:
        # The average starts short, so that the first random weights are soon forgotten.
        decay = min(MAX_AVERAGE_DECAY, (step + 1) / (step + 11))
        update = get_ema_multi_avg_fn(decay)
        update(list(self.result.parameters()), list(self.network.parameters()), None)

    def checkpoint(self) -> Checkpoint:
        groups = {"network": self.network.state_dict(), "result": self.result.state_dict(), "best": self.best_weights}
        # Adam's moments for each parameter are a group, named by the parameter's index.
        for index, moments in self.optimiser.state_dict()["state"].items():
            groups[str(index)] = moments
        notes = {"history": [astuple(epoch) for epoch in self.history], "scaler": self.scaler.state_dict()}
        return Checkpoint(groups, notes)

    def restore(self, checkpoint: Checkpoint) -> None:
        groups = checkpoint.groups
        self.network.load_state_dict(groups["network"])
        self.result.load_state_dict(groups["result"])
        self.best_weights = groups.get("best", {})
        moments = {int(name): tensors for name, tensors in groups.items() if name.isdigit()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        if checkpoint.notes["scaler"]:
            self.scaler.load_state_dict(checkpoint.notes["scaler"])
        self.history = [Epoch(*fields) for fields in checkpoint.notes["history"]]
