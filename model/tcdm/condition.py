"""TCDM's condition: the transformer over predictors, and its cross-attention with the frame (section 2.2.2)."""

import torch
from torch import Tensor, nn

from model.core.samples import TensorBatch, with_flags
from model.tcdm.config import FIX_STEP_H, HEADS, LOOK_BACK_H, TcdmConfig
from model.tcdm.frames import FrameEncoder, attention_blocks, headings_rad, turn

HISTORY_STEPS = LOOK_BACK_H // FIX_STEP_H + 1
# The hours ahead at which the map is read, along the storm's present course.
COURSE_H = (-6, 0, 6, 12, 18, 24, 36)
MAP_CELL_DEG = 2
MAP_CHANNELS = 2
# Training shifts each course by about this, so that the map learns coasts and not single storms.
MAP_JITTER_DEG = 0.4
# A cell is read by few samples, so it must learn faster than other weights.
MAP_GAIN = 10


class PredictorEncoder(nn.Module):
    """F_text: a token for each step of the history and each SHIPS predictor, with learnt positions."""

    def __init__(self, channels: dict[str, int], config: TcdmConfig) -> None:
        super().__init__()
        count = channels.get("ships", 0)
        self.history = nn.Linear(2 * channels["history"], config.width)
        self.ships = nn.Parameter(torch.randn(count, config.width) * 0.5) if count else None
        self.position = nn.Parameter(torch.randn(HISTORY_STEPS + count, config.width) * 0.5)
        self.blocks = attention_blocks(config, config.predictor_blocks)

    def forward(self, batch: TensorBatch) -> tuple[Tensor, Tensor]:
        """The tokens, and which are missing. The issue time's never is."""
        tokens, is_missing = self.history(with_flags(batch["history"])), batch["history"].isnan().all(dim=-1)
        is_missing[:, -1] = False
        if self.ships is not None:
            values = batch["ships"][:, 0]
            tokens = torch.cat([tokens, values.nan_to_num()[..., None] * self.ships], dim=1)
            is_missing = torch.cat([is_missing, values.isnan()], dim=1)
        tokens = tokens + self.position
        for block in self.blocks:
            tokens = block(tokens, src_key_padding_mask=is_missing)
        return tokens, is_missing


def _pooled(tokens: Tensor, is_missing: Tensor) -> Tensor:
    return tokens.masked_fill(is_missing[..., None], 0).sum(dim=1) / (~is_missing).sum(dim=1, keepdim=True)


class CrossFusion(nn.Module):
    """The frame and the predictors attend to each other. A sample without a frame gives zeros."""

    def __init__(self, config: TcdmConfig) -> None:
        super().__init__()
        self.config, self.encode = config, FrameEncoder(config)
        self.ask_predictors = nn.MultiheadAttention(config.width, HEADS, batch_first=True)
        self.ask_frame = nn.MultiheadAttention(config.width, HEADS, batch_first=True)
        self.size = (FrameEncoder.SIDE**2 + 1) * config.width

    def forward(self, batch: TensorBatch, tokens: Tensor, is_missing: Tensor) -> Tensor:
        fused = tokens.new_zeros(len(tokens), self.size)
        rows = (~batch["image"].isnan().flatten(1).all(dim=1)).nonzero()[:, 0]
        if not len(rows):
            return fused
        is_south, tokens, is_missing = batch["is_south"][rows], tokens[rows], is_missing[rows]
        heading_rad = headings_rad(self.config.rotation, batch["shear_rad"][rows], is_south, self.training)
        frame = self.encode(turn(batch["image"][rows, 0], heading_rad, is_south))
        guided = frame + self.ask_predictors(frame, tokens, tokens, key_padding_mask=is_missing, need_weights=False)[0]
        answers = self.ask_frame(tokens, frame, frame, need_weights=False)[0]
        both = torch.cat([guided.flatten(1) / FrameEncoder.SIDE, _pooled(answers, is_missing)], dim=1)
        return fused.index_copy(0, rows, both.to(fused.dtype))


class CourseMap(nn.Module):
    """A learnt map, read where the storm is heading. It is zero wherever no training storm went. Not in the paper."""

    size = len(COURSE_H) * MAP_CHANNELS

    def __init__(self) -> None:
        super().__init__()
        self.grid = nn.Parameter(torch.zeros(1, MAP_CHANNELS, 180 // MAP_CELL_DEG, 360 // MAP_CELL_DEG))

    def forward(self, course_deg: Tensor) -> Tensor:
        """`course_deg` is latitude, longitude, and their changes in an hour."""
        start, motion = course_deg[:, None, :2], course_deg[:, None, 2:]
        if self.training:
            start = start + MAP_JITTER_DEG * torch.randn_like(start)
        north, east = (start + torch.tensor(COURSE_H, device=start.device)[:, None] * motion).unbind(dim=-1)
        # The map's seam is at 20 E, which storms do not cross.
        places = torch.stack([(east - 20) % 360 / 180 - 1, north / 90], dim=-1)[None]
        return MAP_GAIN * nn.functional.grid_sample(self.grid, places, align_corners=False)[0].transpose(0, 1).flatten(
            1
        )


class Condition(nn.Module):
    """C: a perceptron over everything."""

    def __init__(self, channels: dict[str, int], config: TcdmConfig) -> None:
        super().__init__()
        self.config, self.predictors = config, PredictorEncoder(channels, config)
        self.cross = CrossFusion(config) if "image" in channels else None
        self.map = CourseMap() if config.has_map else None
        size = config.width + sum(part.size for part in (self.cross, self.map) if part)
        size += config.has_direct_inputs * 2 * (HISTORY_STEPS * channels["history"] + channels.get("ships", 0))
        width = config.denoiser_width
        self.layers = nn.Sequential(
            nn.Linear(size, 2 * width), nn.SiLU(), nn.Dropout(config.dropout), nn.Linear(2 * width, width)
        )

    def forward(self, batch: TensorBatch) -> Tensor:
        batch = self._with_losses(batch) if self.training else batch
        tokens, is_missing = self.predictors(batch)
        parts = [_pooled(tokens, is_missing)]
        if self.cross:
            parts.append(self.cross(batch, tokens, is_missing))
        if self.map:
            parts.append(self.map(batch["course_deg"]))
        if self.config.has_direct_inputs:
            parts += [with_flags(batch[name]).flatten(1) for name in ("history", "ships") if name in batch]
        return self.layers(torch.cat(parts, dim=1))

    def _with_losses(self, batch: TensorBatch) -> TensorBatch:
        """Takes SHIPS, the frame and single channels away at random, since real storms often lack them."""
        batch = dict(batch)

        def lose(name: str, *shape: int) -> Tensor:
            is_lost = torch.rand(len(batch[name]), *shape, device=batch[name].device) < self.config.modality_dropout
            batch[name] = batch[name].masked_fill(is_lost, torch.nan)
            return is_lost

        if "ships" in batch:
            batch["shear_rad"] = batch["shear_rad"].masked_fill(lose("ships", 1, 1).flatten(), torch.nan)
        if "image" in batch:
            lose("image", 1, 1, 1, 1)
            lose("image", 1, len(self.config.channels), 1, 1)
        return batch
