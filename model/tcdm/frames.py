"""Storm-centred frames: their reduction, their rotation, and the attention encoder (sections 2.1.3 and 2.2.1)."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from model.core.batches import with_flags
from model.tcdm.config import ATTENTION_HEADS, INPUT_FRAME_PX, TcdmConfig

# The encoder sees this many pixels round the centre, 4.5 degrees each way.
CORE_PX = 2 * INPUT_FRAME_PX
# An encoded frame is a square of tokens, this many on a side.
TOKENS_PER_SIDE = 4


def reduce_frame(frame: np.ndarray) -> np.ndarray:
    """Returns a stored frame, channel by row by column, as the encoder takes it: its core at half the resolution.

    The scales are fixed, since these are physical values. A missing pixel stays NaN.
    """
    start = (frame.shape[-1] - CORE_PX) // 2
    core = slice(start, start + CORE_PX)
    infrared_k, vapour_k, visible, rain_mm_h = frame[:, core, core]
    scaled_channels = [
        (255 - infrared_k) / 35,
        (230 - vapour_k) / 15,
        3 * visible.clip(0, 1) - 1,
        np.log1p(rain_mm_h),
    ]
    scaled = torch.from_numpy(np.stack(scaled_channels))
    return nn.functional.avg_pool2d(scaled, 2).half().numpy()


def turn(frames: Tensor, heading_rad: Tensor, is_south: Tensor) -> Tensor:
    """Rotates each frame to bring the compass direction `heading_rad` to the north. Rows run from the south.

    A southern storm is mirrored too, so that all spin one way. The corners, which would give the angle away, are NaN.
    """
    cos = heading_rad.cos()
    sin = heading_rad.sin()
    zero = torch.zeros_like(cos)
    mirror = torch.where(is_south, -1.0, 1.0)
    matrix = torch.stack([mirror * cos, sin, zero, -mirror * sin, cos, zero], dim=-1).view(-1, 2, 3)
    with torch.autocast(frames.device.type, enabled=False):
        grid = nn.functional.affine_grid(matrix, list(frames.shape), align_corners=False)
        turned = nn.functional.grid_sample(frames, grid, padding_mode="border", align_corners=False)
    is_corner = grid.square().sum(dim=-1) > 1
    return turned.masked_fill(is_corner[:, None], math.nan)


def headings_rad(rotation: str, shear_rad: Tensor, is_south: Tensor, is_training: bool) -> Tensor:
    """Returns the direction to bring north in each frame. `shear_rad` is NaN where it is unknown.

    A frame that does not follow the shear is turned at random in training, and otherwise has its pole at the top.
    """
    poleward_rad = torch.where(is_south, math.pi, 0.0)
    if rotation == "none":
        return poleward_rad
    fallback_rad = 2 * math.pi * torch.rand_like(poleward_rad) if is_training else poleward_rad
    if rotation == "random":
        return fallback_rad
    ignores_shear = shear_rad.isnan()
    if rotation == "both" and is_training:
        quarter_turns = torch.randint_like(shear_rad, 4)
        shear_rad = shear_rad + math.pi / 2 * quarter_turns
        ignores_shear = ignores_shear | (torch.rand_like(fallback_rad) < 0.5)
    return torch.where(ignores_shear, fallback_rad, shear_rad)


def attention_blocks(config: TcdmConfig, count: int) -> nn.ModuleList:
    """Blocks of self-attention and a feed-forward network, each with a residual connection and layer normalisation."""
    return nn.ModuleList(
        nn.TransformerEncoderLayer(
            config.width, ATTENTION_HEADS, config.feed_forward_width, dropout=0.0, batch_first=True
        )
        for _ in range(count)
    )


class FrameEncoder(nn.Module):
    """Gives the paper's F_img: attention over a frame's patches, which are then averaged into 4 by 4 tokens."""

    def __init__(self, config: TcdmConfig) -> None:
        super().__init__()
        self.patches_per_side = INPUT_FRAME_PX // config.patch_px
        # Each channel comes with its flag.
        self.embed = nn.Conv2d(2 * len(config.channels), config.width, config.patch_px, stride=config.patch_px)
        self.position = nn.Parameter(torch.randn(self.patches_per_side**2, config.width) * 0.5)
        self.blocks = attention_blocks(config, config.image_blocks)

    def forward(self, frames: Tensor) -> Tensor:
        """Returns sample by token by width, from sample by channel by row by column."""
        flagged = with_flags(frames.movedim(1, -1)).movedim(-1, 1)
        tokens = _square_to_tokens(self.embed(flagged)) + self.position
        for block in self.blocks:
            tokens = block(tokens)
        square = tokens.transpose(1, 2).unflatten(2, (self.patches_per_side, self.patches_per_side))
        return _square_to_tokens(nn.functional.adaptive_avg_pool2d(square, TOKENS_PER_SIDE))


def _square_to_tokens(square: Tensor) -> Tensor:
    """From sample by width by row by column, to sample by token by width."""
    return square.flatten(2).transpose(1, 2)
