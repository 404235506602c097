"""The paper's equations on cases small enough to work out by hand, then the whole model."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from model.madiff import discf, files, run
from model.madiff.config import DEFAULT, PAPER
from model.madiff.losses import known_mean_square, physics_loss
from model.madiff.network import Madiff
from model.madiff.samples import Inputs, Samples, Scale, Stream, fit_scales
from model.madiff.tdconv import TDConv, dynamic_convolution, tap_count
from model.madiff.timestamps import calendar_fields, field_waves, harmonic_frequencies, printed_frequencies

CPU = torch.device("cpu")
NAN = float("nan")


def test_the_papers_example_timestamp():
    times = np.array(["2020-10-25T08:30:00", "1969-12-31T23:59:58"], "datetime64[us]")
    assert calendar_fields(times).tolist() == [[3, 10, 25, 8, 30, 0], [4, 12, 31, 23, 59, 58]]


def test_eq_10_as_printed_and_as_harmonics():
    fields = tensor([1.0, 12, 1, 6, 0, 0])
    # Season 1 has period 4: the angles are 2 pi and 2 pi / sqrt(4).
    assert_close(field_waves(fields, printed_frequencies(4))[0], tensor([0.0, 1, 0, -1]))
    # Hour 6 of 24 is a quarter turn, and half a turn at the second harmonic.
    assert_close(field_waves(fields, harmonic_frequencies(4))[3], tensor([1.0, 0, 0, -1]))
    a_day_later = fields + tensor([0, 0, 0, 24, 0, 0])
    assert_close(field_waves(a_day_later, harmonic_frequencies(4)), field_waves(fields, harmonic_frequencies(4)))
    assert not torch.allclose(
        field_waves(a_day_later, printed_frequencies(4)), field_waves(fields, printed_frequencies(4)), atol=0.1
    )


def test_windows_are_hours_so_taps_follow_each_modality():
    assert [[tap_count(window, step) for window in (6, 12, 18)] for step in (1, 3, 6)] == [
        [7, 13, 19],
        [3, 5, 7],
        [1, 3, 3],
    ]


def test_eq_12_has_a_kernel_for_each_time_and_channel():
    features = tensor([[[1.0, 10], [2, 20], [3, 30]]])
    kernels = tensor([[[[9.0, 9], [1, 0], [2, 1]], [[1, 1], [1, -1], [1, 0]], [[-1, 2], [2, 0], [9, 9]]]])
    assert dynamic_convolution(features, kernels).tolist() == [[[5, 20], [6, 0], [4, 40]]]


def test_tdconv_reaches_half_a_window_and_ignores_missing_records():
    torch.manual_seed(0)
    convolve, features, stamps = TDConv(16, [6], step_h=1), torch.randn(1, 25, 16), torch.randn(1, 25, 16)
    nudged, everywhere = features.clone(), torch.ones(1, 25, dtype=torch.bool)
    nudged[0, 10] += 5

    def changed(is_present):
        difference = convolve(nudged, stamps, is_present)[0] - convolve(features, stamps, is_present)[0]
        return difference[0].abs().sum(-1).nonzero().flatten().tolist()

    assert changed(everywhere) == [7, 8, 9, 10, 11, 12, 13]
    assert changed(everywhere & (torch.arange(25) != 10)) == []


def test_eq_13_14_and_17():
    assert discf.similarity(tensor([[1.0, 2, 0, 0]]), tensor([[2.0, 0, 5, 5], [0, -3, 0, 0]])).tolist() == [[1, -3]]
    # Shares of 1/4 and 3/4; the third key is missing.
    similarities = tensor([[-math.log(3), 0, 9]])
    entropy = discf.row_entropy(similarities, tensor([True, True, False]))
    assert entropy.item() == pytest.approx(0.562335)
    assert discf.combined_scores(similarities, entropy, 0.5)[0, :2].tolist() == pytest.approx(
        [0.830474, 0.281168], abs=1e-5
    )
    assert discf.keep_count(tensor([0.1, 1.3, 1.4, 3.2]), k_base=3, k_min=2).tolist() == [2, 3, 4, 9]


def test_eq_16_keeps_the_top_and_the_bottom_above_the_noise():
    scores, is_key = tensor([[0.5, 0.05, 0.9, 0.1, 0.3, 0.7, 0.2, 0.4]] * 2), torch.ones(8, dtype=torch.bool)
    kept = discf.selection(scores, is_key, tensor([[2], [1]]), noise_threshold=0.08)
    assert kept.int().tolist() == [[0, 0, 1, 1, 0, 1, 1, 0], [0, 0, 1, 1, 0, 0, 0, 0]]
    is_key[[2, 3]] = False
    assert discf.selection(scores, is_key, tensor(1), 0.08)[0].int().tolist() == [0, 0, 0, 0, 0, 1, 1, 0]


def test_eq_18_and_20():
    scores, values = tensor([[0, math.log(3), 9]] * 2), tensor([[4.0], [8], [100]])
    assert_close(discf.attend(scores, tensor([[True, True, False], [False] * 3]), values), tensor([[7.0], [0]]))
    # 2 (1 + 20) + 0.5 (20 + 300)
    assert discf.fuse_timescales(tensor([[1.0], [10], [100]]), tensor([1.0, 2, 3]), tensor([2, 0.5])).item() == 202


def test_discf_mines_each_sequence_with_the_other_as_guide():
    cross = discf.DisCF(replace(PAPER, width=1))
    for weight in cross.parameters():
        torch.nn.init.ones_(weight)
    a, b = tensor([[0.0], [-2.0]]), tensor([[1.0]])
    fused, _ = cross(a, tensor([True, True]), b, tensor([True]))
    # B's one query scores A's keys 0 and 0.5 |-2| (plus the same entropy); each of A's finds B's one key.
    assert fused.flatten().tolist() == pytest.approx([-2 * math.e / (1 + math.e), 1, 1])


def test_eq_5_and_6_skip_what_is_unknown():
    assert known_mean_square(tensor([[1.0, 3, 100]]), tensor([[True, True, False]])).item() == 5
    # Changes of 2 and -1 against 1 and 2; the level does not matter.
    assert physics_loss(tensor([[1.0, 3, 2, 50]]), tensor([[10, 11, 13, NAN]])).item() == 5


def make_samples(count, seed):
    """The wind rises or falls by 6 m/s over the day ahead, and only the image features say which."""
    random = np.random.default_rng(seed)
    level, sign = random.uniform(8, 14, count), random.choice([-1.0, 1.0], count)

    def stream(values, steps):
        return Stream(
            np.repeat(values, steps, axis=0).astype(np.float32), np.arange(count * steps).reshape(count, steps)
        )

    streams = {
        "surface": stream(np.column_stack([level, np.full(count, NAN), random.normal(1000, 5, count)]), 25),
        "image": stream(np.column_stack([sign, random.normal(size=count)]), 9),
        "text": stream(random.normal(size=(count, 4)), 5),
        "storm": stream(random.normal(size=(count, 2)), 5),
    }
    issued_at = np.datetime64("2020-01-01T00", "us") + np.arange(count) * np.timedelta64(6, "h")
    target_ms = level[:, None] + sign[:, None] * np.linspace(0.25, 6, 24)
    target_ms[::5, 3] = NAN
    return Samples(issued_at, streams, target_ms, np.broadcast_to([300.0, 40, 30], (count, 24, 3)))


def test_scales_come_from_the_records_that_training_uses():
    samples = make_samples(2, 0)
    surface = Stream(np.array([[2, NAN, 5], [6, NAN, 5], [99, 300, 0]], np.float32), np.array([[-1, 0], [0, 1]]))
    samples = replace(samples, streams={"surface": surface})
    assert fit_scales(samples, DEFAULT)["surface"] == Scale([4, 0, 5], [2, 0, 0])
    assert fit_scales(samples, PAPER)["surface"] == Scale([2, 0, 5], [4, 0, 0])
    # A variable that training never saw must not reach untrained weights later.
    np.testing.assert_array_equal(fit_scales(samples, PAPER)["surface"].apply(surface.records)[2], [24.25, NAN, NAN])


def test_the_papers_network_is_about_its_size():
    scales = {
        name: Scale([0] * size, [1] * size)
        for name, size in {"surface": 3, "image": 1280, "text": 312, "target": 24}.items()
    }
    assert 0.3e6 < sum(weights.numel() for weights in Madiff(PAPER, scales).parameters()) < 0.7e6


@pytest.mark.parametrize("config", [DEFAULT, PAPER], ids=["default", "paper"])
def test_every_weight_learns_and_whole_modalities_may_be_missing(config):
    samples = make_samples(8, 0)
    samples.streams["image"].windows[:3] = -1
    samples.streams["text"].windows[2:4] = -1
    samples.streams["surface"].windows[7, 5:9] = -1
    torch.manual_seed(0)
    network = Madiff(config, fit_scales(samples, config))
    sum(run._Labelled(samples, network).losses(network, torch.arange(8))).backward()
    assert [name for name, w in network.named_parameters() if not (w.grad.isfinite().all() and w.grad.any())] == []
    assert network.condition(Inputs(samples, network.scales, config, CPU)[torch.arange(8)]).isfinite().all()


def test_it_learns_from_imagery_and_survives_a_round_trip(tmp_path):
    config = replace(DEFAULT, recipe=replace(DEFAULT.recipe, max_epochs=10, batch_size=32))
    test = make_samples(40, 2)
    network, history = run.train(make_samples(400, 0), make_samples(40, 1), config, 0, CPU)
    members = run.draw_members_ms(network, test, range(40))
    assert members.shape == (40, 24, 100)
    # Without the imagery the best possible is 6 m/s.
    assert np.abs(np.median(members[:, -1], axis=-1) - test.target_ms[:, -1]).mean() < 2
    files.save(tmp_path / "m", network, files.Card(config, "era5", {}, 0, {}, history, network.scales))
    np.testing.assert_array_equal(run.draw_members_ms(files.load(tmp_path / "m", CPU)[0], test, range(40)), members)


def test_the_same_seed_trains_the_same_model():
    config = replace(PAPER, recipe=replace(PAPER.recipe, max_epochs=1))
    samples = make_samples(20, 0)
    first, again, other = (
        run.draw_members_ms(run.train(samples, samples, config, seed, CPU)[0], samples, range(20)) for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert first.shape == (20, 24, 8) and first.min() >= 0 and not np.array_equal(first, other)
