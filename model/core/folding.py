"""Makes a frozen convolutional encoder about twice as fast, without changing what it computes.

transformers has no public way to do this, so it goes by the names within that library's blocks: `convolution`,
`normalization`, `activation` and `config.tf_padding`. A block that lacks them is left as it is, and is only slower.
tests/model/core/test_encoders.py fails if a new release renames them, or if folding changes a feature.
"""

import copy
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_for_inference(network: nn.Module) -> None:
    """Folds each batch normalization into the convolution before it, and spares copies. Changes `network` itself."""
    blocks = [module for module in network.modules() if _is_foldable(module)]
    for block in blocks:
        _fold_normalization(block)
        _activate_in_place(block)
        _pad_in_the_convolution(block)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _is_foldable(module: nn.Module) -> bool:
    convolution = getattr(module, "convolution", None)
    normalization = getattr(module, "normalization", None)
    return isinstance(convolution, nn.Conv2d) and isinstance(normalization, nn.BatchNorm2d)


def _fold_normalization(block: Any) -> None:
    block.convolution = fuse_conv_bn_eval(block.convolution, block.normalization)
    block.normalization = nn.Identity()


def _activate_in_place(block: Any) -> None:
    activation = getattr(block, "activation", None)
    if isinstance(activation, nn.ReLU | nn.ReLU6):
        block.activation = type(activation)(inplace=True)


def _pad_in_the_convolution(block: Any) -> None:
    """MobileNet pads as TensorFlow does, by copying. At a stride of 1 the convolution's own padding is the same."""
    config = getattr(block, "config", None)
    if not getattr(config, "tf_padding", False):
        return
    convolution = block.convolution
    has_unit_steps = convolution.stride == (1, 1) and convolution.dilation == (1, 1)
    has_odd_kernel = all(size % 2 == 1 for size in convolution.kernel_size)
    if has_unit_steps and has_odd_kernel:
        # All blocks share one config, and those with a stride still need TensorFlow's padding.
        block.config = copy.copy(block.config)
        block.config.tf_padding = False
        convolution.padding = tuple(size // 2 for size in convolution.kernel_size)
