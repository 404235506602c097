"""A GRU, MC dropout and a deep ensemble. They are small, so they run on the CPU."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from model.core.batches import known_mean, with_flags
from model.core.samples import Ensemble, Samples
from model.core.scaling import Scale
from model.core.training import Recipe, Run, fit
from model.evaluation.baselines.common import Inputs, dress_with_errors, standardiser

RECIPE = Recipe(
    max_epochs=12,
    patience_epochs=3,
    batch_size=256,
    learning_rate=4e-3,
    optimiser="cosine",
    weight_decay=0.05,
    min_epoch_steps=8,
)
PERCEPTRON_WIDTH = 128
PERCEPTRON_DROPOUT = 0.1
GRU_WIDTH = 48
ENSEMBLE_NETWORKS = 10

# Makes an untrained network, from the number of its input channels and of its leads.
NetworkBuilder = Callable[[int, int], nn.Module]
# A network's loss at each lead, from its output and the scaled change.
Loss = Callable[[Tensor, Tensor], Tensor]


class _ChangeRegression:
    """Trains networks to give the change in wind, on the training samples' scale."""

    def __init__(self, inputs: Inputs, training: Samples, validation: Samples) -> None:
        self.inputs = inputs
        self.change_scale = Scale.fit(training.change_ms)
        self.training_inputs = self.input_tensor(training)
        self.training_change = self._scaled_change(training)
        self.validation_inputs = self.input_tensor(validation)
        self.validation_change = self._scaled_change(validation)

    def input_tensor(self, samples: Samples) -> Tensor:
        return torch.from_numpy(self.inputs(samples))

    def _scaled_change(self, samples: Samples) -> Tensor:
        return torch.from_numpy(self.change_scale.apply(samples.change_ms))

    def train_network(self, build: NetworkBuilder, loss: Loss, seed: int = 0) -> nn.Module:
        """Returns a new network, trained and then frozen."""

        def mean_loss(network: nn.Module, inputs: Tensor, change: Tensor) -> Tensor:
            losses = loss(network(inputs), change.nan_to_num())
            return known_mean(losses, ~change.isnan())

        def batch_loss(network: nn.Module, rows: Tensor) -> Tensor:
            return mean_loss(network, self.training_inputs[rows], self.training_change[rows])

        def validation_loss(network: nn.Module) -> float:
            return mean_loss(network, self.validation_inputs, self.validation_change).item()

        channels = self.training_inputs.shape[-1]
        sample_count, lead_count = self.training_change.shape
        torch.manual_seed(seed)
        network = build(channels, lead_count)
        fit(network, batch_loss, validation_loss, sample_count, RECIPE, Run(seed, torch.device("cpu")))
        return network.requires_grad_(False)

    def to_wind_ms(self, change: Tensor, samples: Samples) -> np.ndarray:
        """Returns the wind for a scaled `change`, which has samples and leads on its last two axes."""
        change_ms = change.numpy() * self.change_scale.spread + self.change_scale.centre
        wind_ms = change_ms + samples.current_ms[:, None]
        return wind_ms.clip(min=0).astype(np.float32)


class _Gru(nn.Module):
    def __init__(self, channels: int, lead_count: int) -> None:
        super().__init__()
        # Each channel comes with its flag.
        self.recurrent = nn.GRU(2 * channels, GRU_WIDTH, batch_first=True)
        self.output = nn.Linear(GRU_WIDTH, lead_count)

    def forward(self, window: Tensor) -> Tensor:
        _, last_state = self.recurrent(with_flags(window))
        return self.output(last_state[0])


def _absolute_error(output: Tensor, change: Tensor) -> Tensor:
    return (output - change).abs()


def gru(training: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """Forecasts by a recurrent network on the surface window alone, as in the MADiff paper."""
    surface_scale = Scale.fit(training.streams["surface"].used_records())

    def scaled_surface(samples: Samples) -> np.ndarray:
        return surface_scale.apply(samples.streams["surface"].values())

    regression = _ChangeRegression(scaled_surface, training, validation)
    network = regression.train_network(_Gru, _absolute_error)

    def forecast_ms(samples: Samples) -> np.ndarray:
        change = network(regression.input_tensor(samples))
        return regression.to_wind_ms(change, samples)

    return dress_with_errors(forecast_ms, validation, test, members)


def _gaussian_perceptron(channels: int, lead_count: int) -> nn.Module:
    """A network that gives a mean for each lead, and then the log of a standard deviation for each."""
    return nn.Sequential(
        nn.Linear(channels, PERCEPTRON_WIDTH),
        nn.SiLU(),
        nn.Dropout(PERCEPTRON_DROPOUT),
        nn.Linear(PERCEPTRON_WIDTH, PERCEPTRON_WIDTH),
        nn.SiLU(),
        nn.Dropout(PERCEPTRON_DROPOUT),
        nn.Linear(PERCEPTRON_WIDTH, 2 * lead_count),
    )


def _gaussian_loss(output: Tensor, change: Tensor) -> Tensor:
    """The negative log likelihood, less its constant."""
    mean, log_deviation = output.chunk(2, dim=-1)
    residual = (change - mean) / log_deviation.exp()
    return log_deviation + residual.square() / 2


def _gaussian_members(
    networks: list[nn.Module], regression: _ChangeRegression, test: Samples, members: int
) -> Ensemble:
    """Draws each member from the distribution that a network gives. The networks take turns."""
    torch.manual_seed(0)
    inputs = regression.input_tensor(test)
    outputs = []
    for member in range(members):
        network = networks[member % len(networks)]
        outputs.append(network(inputs))
    # Each is member by sample by lead.
    mean, log_deviation = torch.stack(outputs).chunk(2, dim=-1)
    change = mean + log_deviation.exp() * torch.randn_like(mean)
    members_ms = np.moveaxis(regression.to_wind_ms(change, test), 0, -1)
    point_ms = regression.to_wind_ms(mean.mean(dim=0), test)
    return Ensemble(members_ms, point_ms)


def mc_dropout(training: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """Forecasts by one pass with dropout for each member, plus the network's own noise (Kendall and Gal 2017)."""
    regression = _ChangeRegression(standardiser(training), training, validation)
    network = regression.train_network(_gaussian_perceptron, _gaussian_loss)
    # Dropout acts only in training mode.
    network.train()
    return _gaussian_members([network], regression, test, members)


def deep_ensemble(training: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """Forecasts by ten networks, which share the members (Lakshminarayanan et al. 2017)."""
    regression = _ChangeRegression(standardiser(training), training, validation)
    networks = [
        regression.train_network(_gaussian_perceptron, _gaussian_loss, seed) for seed in range(ENSEMBLE_NETWORKS)
    ]
    return _gaussian_members(networks, regression, test, members)
