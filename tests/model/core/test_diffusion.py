import numpy as np
import pytest
import torch
from torch import tensor

from model.core.diffusion import Diffusion, DiffusionConfig
from model.core.wind_profile import madiff_profile_ms, radius_of_maximum_wind_km


def linear(steps, prediction="noise"):
    return Diffusion(DiffusionConfig("linear", steps, prediction, None, 1))


def test_eq_2_3_and_4_on_two_steps():
    # Betas are 0.0001 and 0.02, so alpha-bar is 0.9999 and 0.979902.
    diffusion, second = linear(2), tensor([1])
    assert diffusion.add_noise(tensor([[2.0]]), second, tensor([[1.0]])).item() == pytest.approx(
        2 * 0.989900 + 0.141767
    )
    assert diffusion.reverse_deviation(second).item() ** 2 == pytest.approx(0.0001 / 0.020098 * 0.02, rel=1e-4)
    # (1 - 0.02 / 0.141767 * 0.5) / sqrt(0.98)
    assert diffusion.reverse_mean(tensor([[1.0]]), second, tensor([[0.5]])).item() == pytest.approx(0.938898)


def test_algorithm_2_adds_no_noise_at_the_last_step():
    path = linear(2).sample(lambda noisy, step: torch.zeros_like(noisy), tensor([[[1.0]], [[2.0]]]))
    assert path.item() == pytest.approx((1 / 0.98**0.5 + 2 * 0.00997559) / 0.9999**0.5)


def test_the_papers_schedule_leaves_36_percent_of_the_signal():
    assert linear(200).signal_scale[-1].item() == pytest.approx(0.36, abs=0.005)


@pytest.mark.parametrize("prediction", ["noise", "velocity"])
def test_a_perfect_prediction_gives_back_the_clean_path(prediction):
    diffusion, step = linear(200, prediction), tensor([0, 50, 199])
    clean, noise = torch.randn(2, 3, 4, generator=torch.manual_seed(0))
    noisy = diffusion.add_noise(clean, step, noise)
    torch.testing.assert_close(diffusion.clean_estimate(noisy, step, diffusion.target(clean, step, noise)), clean)


@pytest.mark.parametrize("solver_steps", [10, None])
@pytest.mark.parametrize("deviation", [0.3, 1.0])
def test_both_samplers_recover_a_known_gaussian(solver_steps, deviation):
    diffusion = Diffusion(DiffusionConfig("cosine", 1000, "velocity", solver_steps, 1))

    def exact_velocity(noisy, step):
        signal, spread = diffusion.signal_scale[step], diffusion.noise_scale[step]
        clean = 1.5 + signal * deviation**2 / (signal**2 * deviation**2 + spread**2) * (noisy - signal * 1.5)
        return (signal * noisy - clean) / spread

    noise = torch.randn(diffusion.draws_per_member, 8000, 1, generator=torch.manual_seed(0))
    members = diffusion.sample(exact_velocity, noise)
    assert members.mean().item() == pytest.approx(1.5, abs=0.04)
    assert members.std().item() == pytest.approx(deviation, rel=0.05)


def test_eq_7_and_willoughbys_radius():
    assert madiff_profile_ms(np.array([0, 35, 100, 200]), 40, 35, decay=1) == pytest.approx([40, 40, 14, 7])
    assert madiff_profile_ms(100, 40, 35, decay=2) == pytest.approx(4.9)
    assert radius_of_maximum_wind_km(np.array([25, 40, 60]), np.array([15, -20, 20])) == pytest.approx(
        [40.6, 35, 25.7], abs=0.05
    )
