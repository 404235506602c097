import pytest
import torch
from torch import nn

from model.core.config import SettingError, with_settings
from model.core.training import Recipe, Run, fit
from model.madiff.config import DEFAULT

CPU = torch.device("cpu")
INPUTS = torch.linspace(-1, 1, 40)[:, None]


def test_training_stops_early_and_keeps_its_best_epoch():
    network, losses, weights = nn.Linear(1, 1), iter([3.0, 1.0, float("nan"), 0.995, 0.0]), []

    def validation_loss(network):
        weights.append(network.weight.item())
        return next(losses)

    recipe = Recipe(
        10, patience_epochs=2, batch_size=2, learning_rate=0.1, optimiser="constant", weight_decay=0, min_gain=0.01
    )
    history = fit(network, lambda network, rows: network.weight.sum(), validation_loss, 4, recipe, Run(0, CPU))
    assert len(history) == 4
    assert network.weight.item() == weights[1] != weights[-1]


def test_the_papers_rate_falls_tenfold_every_ten_epochs():
    network, weights = nn.Linear(1, 1), []

    def validation_loss(network):
        weights.append(network.weight.item())
        return weights[-1]

    recipe = Recipe(12, patience_epochs=2, batch_size=1, learning_rate=0.1, optimiser="stepped", weight_decay=0)
    fit(network, lambda network, rows: network.weight.sum(), validation_loss, 1, recipe, Run(0, CPU))
    # With a constant gradient, each of Adam's steps is its rate.
    assert (-torch.tensor(weights).diff()[-3:]).tolist() == pytest.approx([0.1, 0.01, 0.01], rel=1e-3)


def learn_a_parabola(optimiser, run):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(1, 16), nn.Dropout(0.1), nn.SiLU(), nn.Linear(16, 1))

    def loss(network, rows):
        return (network(INPUTS[rows]).float() - INPUTS[rows] ** 2).square().mean()

    recipe = Recipe(12, 12, batch_size=8, learning_rate=0.05, optimiser=optimiser, weight_decay=0.01)
    history = fit(network, loss, lambda network: loss(network, slice(None)).item(), 40, recipe, run)
    return network(INPUTS).tolist(), history


@pytest.mark.parametrize("optimiser", ["cosine", "stepped"])
@pytest.mark.parametrize("half", [None, torch.bfloat16, torch.float16], ids=str)
def test_a_killed_run_resumes_to_the_very_same_weights(tmp_path, monkeypatch, optimiser, half):
    monkeypatch.setattr("model.core.training.half_precision", lambda device: half)
    whole, checkpoint, resumed = learn_a_parabola(optimiser, Run(7, CPU)), tmp_path / "checkpoint", []
    # A constant would score 0.098.
    assert min(epoch.validation_loss for epoch in whole[1]) < 0.04

    def die(epoch):
        if epoch.number == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn_a_parabola(optimiser, Run(7, CPU, checkpoint, die))
    assert learn_a_parabola(optimiser, Run(7, CPU, checkpoint, resumed.append)) == whole
    assert [epoch.number for epoch in resumed] == list(range(6, 13))
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    assert learn_a_parabola(optimiser, Run(7, CPU, checkpoint)) == whole


def test_settings_change_by_their_names_in_the_card():
    changed = with_settings(DEFAULT, {"windows_h": "3, 9", "diffusion.solver_steps": "none", "has_discf": "false"})
    assert (changed.windows_h, changed.diffusion.solver_steps, changed.has_discf) == ((3, 9), None, False)
    assert with_settings(DEFAULT, {}) == DEFAULT
    for name, value in (
        ("width", "0"),
        ("dropout", "nan"),
        ("recipe.learning_rate", "inf"),
        ("modalities", "radar"),
        ("recipe", "x"),
    ):
        with pytest.raises(SettingError, match=name):
            with_settings(DEFAULT, {name: value})
