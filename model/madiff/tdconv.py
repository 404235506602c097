"""TDConv: convolution over windows measured in hours, with kernels made from timestamps (section 4.2.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def tap_count(window_h: int, step_h: int) -> int:
    """The number of records that lie within half a window of the centre one, itself included."""
    taps_each_side = window_h // 2 // step_h
    return 2 * taps_each_side + 1


def dynamic_convolution(features: Tensor, kernels: Tensor) -> Tensor:
    """Convolves with a kernel of its own for each step and channel: Eq. 12.

    `features` is sample by step by channel, and `kernels` sample by step by tap by channel. The look-back ends at
    the issue time and is padded with zeros, so no tap sees anything later.
    """
    taps = kernels.shape[-2]
    padded = nn.functional.pad(features, (0, 0, taps // 2, taps // 2))
    neighbours = padded.unfold(1, taps, 1).transpose(-1, -2)
    return (neighbours * kernels).sum(dim=-2).relu()


def _kernel_maker(width: int, taps: int) -> nn.Module:
    """The network of Eq. 11, from an encoded timestamp to a kernel."""
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, taps * width))


class TDConv(nn.Module):
    def __init__(self, width: int, windows_h: Sequence[int], step_h: int) -> None:
        super().__init__()
        self.kernel_makers = nn.ModuleList(_kernel_maker(width, tap_count(window_h, step_h)) for window_h in windows_h)

    def forward(self, features: Tensor, timestamps: Tensor, is_present: Tensor) -> list[Tensor]:
        """Returns one sequence for each window. A missing record adds nothing to its neighbours."""
        stamped = torch.where(is_present[..., None], features + timestamps, 0.0)
        width = features.shape[-1]
        sequences = []
        for make_kernels in self.kernel_makers:
            kernels = make_kernels(timestamps).unflatten(-1, (-1, width))
            sequences.append(dynamic_convolution(stamped, kernels))
        return sequences


class PlainConv(nn.Module):
    """Table 8's ablation of TDConv: fixed kernels over the same windows, and no timestamps."""

    def __init__(self, width: int, windows_h: Sequence[int], step_h: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, tap_count(window_h, step_h), padding="same") for window_h in windows_h
        )

    def forward(self, features: Tensor, timestamps: Tensor, is_present: Tensor) -> list[Tensor]:
        """Returns one sequence for each window."""
        present = torch.where(is_present[..., None], features, 0.0)
        channels_first = present.transpose(1, 2)
        return [layer(channels_first).relu().transpose(1, 2) for layer in self.layers]
