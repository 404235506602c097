"""Storm-centred frames: their reduction, their rotation, and the attention encoder (sections 2.1.3 and 2.2.1)."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from model.core.samples import with_flags
from model.tcdm.config import HEADS, INPUT_FRAME_PX, TcdmConfig

# The encoder sees this many pixels round the centre, 4.5 degrees each way.
CORE_PX = 2 * INPUT_FRAME_PX


def reduce_frame(frame: np.ndarray) -> np.ndarray:
    """A stored frame, channel by row by column, as the encoder takes it: its core at half the resolution.

    The scales are fixed, since these are physical values. A missing pixel stays NaN.
    """
    start = (frame.shape[-1] - CORE_PX) // 2
    infrared_k, vapour_k, visible, rain_mm_h = frame[:, start : start + CORE_PX, start : start + CORE_PX]
    scaled = np.stack([(255 - infrared_k) / 35, (230 - vapour_k) / 15, 3 * visible.clip(0, 1) - 1, np.log1p(rain_mm_h)])
    return nn.functional.avg_pool2d(torch.from_numpy(scaled), 2).half().numpy()


def turn(frames: Tensor, heading_rad: Tensor, is_south: Tensor) -> Tensor:
    """Brings the compass direction `heading_rad` to the north. Rows run from the south.

    A southern storm is mirrored too, so that all spin one way. The corners, which a turn would give away, are NaN.
    """
    cos, sin, east = heading_rad.cos(), heading_rad.sin(), 1 - 2 * is_south.float()
    zero = torch.zeros_like(cos)
    matrix = torch.stack([east * cos, sin, zero, -east * sin, cos, zero], dim=-1).view(-1, 2, 3)
    with torch.autocast(frames.device.type, enabled=False):
        grid = nn.functional.affine_grid(matrix, list(frames.shape), align_corners=False)
        turned = nn.functional.grid_sample(frames, grid, padding_mode="border", align_corners=False)
    return turned.masked_fill((grid.square().sum(dim=-1) > 1)[:, None], math.nan)


def headings_rad(rotation: str, shear_rad: Tensor, is_south: Tensor, is_training: bool) -> Tensor:
    """The direction to bring north in each frame. `shear_rad` is NaN where it is unknown."""
    poleward = math.pi * is_south.float()
    free = 2 * math.pi * torch.rand_like(poleward) if is_training and rotation != "none" else poleward
    if rotation in ("none", "random"):
        return free
    is_free = shear_rad.isnan()
    if rotation == "both" and is_training:
        shear_rad = shear_rad + math.pi / 2 * torch.randint_like(shear_rad, 4)
        is_free = is_free | (torch.rand_like(free) < 0.5)
    return torch.where(is_free, free, shear_rad)


def attention_blocks(config: TcdmConfig, count: int) -> nn.ModuleList:
    """Self-attention and a feed-forward network, each with a residual connection and layer normalisation."""
    return nn.ModuleList(
        nn.TransformerEncoderLayer(config.width, HEADS, config.feed_forward_width, 0.0, batch_first=True)
        for _ in range(count)
    )


class FrameEncoder(nn.Module):
    """F_img, as one token for each quarter of the frame's side squared."""

    SIDE = 4

    def __init__(self, config: TcdmConfig) -> None:
        super().__init__()
        self.patches = INPUT_FRAME_PX // config.patch_px
        self.embed = nn.Conv2d(2 * len(config.channels), config.width, config.patch_px, config.patch_px)
        self.position = nn.Parameter(torch.randn(self.patches**2, config.width) * 0.5)
        self.blocks = attention_blocks(config, config.image_blocks)

    def forward(self, frames: Tensor) -> Tensor:
        tokens = self.embed(with_flags(frames.movedim(1, -1)).movedim(-1, 1)).flatten(2).transpose(1, 2) + self.position
        for block in self.blocks:
            tokens = block(tokens)
        square = tokens.transpose(1, 2).unflatten(2, (self.patches, self.patches))
        return nn.functional.adaptive_avg_pool2d(square, self.SIDE).flatten(2).transpose(1, 2)
