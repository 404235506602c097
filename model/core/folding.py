"""Makes a frozen convolutional encoder about twice as fast, without changing what it computes."""

import copy
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def streamline(network: nn.Module) -> None:
    """For the blocks of convolution, normalization and activation that transformers' image models are made of."""
    blocks: list[Any] = list(network.modules())
    for block in blocks:
        convolution, normalization = getattr(block, "convolution", None), getattr(block, "normalization", None)
        if isinstance(convolution, nn.Conv2d) and isinstance(normalization, nn.BatchNorm2d):
            block.convolution, block.normalization = fuse_conv_bn_eval(convolution, normalization), nn.Identity()
            if isinstance(getattr(block, "activation", None), nn.ReLU | nn.ReLU6):
                block.activation = type(block.activation)(inplace=True)
            _pad_in_the_convolution(block)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _pad_in_the_convolution(block: Any) -> None:
    """MobileNet pads as TensorFlow does, by copying. At a stride of 1 that is the ordinary padding."""
    convolution = block.convolution
    is_ordinary = convolution.stride == convolution.dilation == (1, 1) and all(n % 2 for n in convolution.kernel_size)
    if is_ordinary and getattr(getattr(block, "config", None), "tf_padding", False):
        block.config = copy.copy(block.config)
        block.config.tf_padding = False
        convolution.padding = tuple(size // 2 for size in convolution.kernel_size)
