"""A learnt map of the globe, read where a storm is heading. It stands for land and sea. Not in the paper."""

import torch
from torch import Tensor, nn

# The hours ahead at which the map is read, along the storm's present course.
COURSE_H = (-6, 0, 6, 12, 18, 24, 36)
CELL_DEG = 2
MAP_CHANNELS = 2
# The map's two ends meet at this longitude, which storms do not cross.
SEAM_DEG_EAST = 20
# Training shifts each course by about this, so that the map learns coasts and not single storms.
JITTER_DEG = 0.4
# A cell is read by few samples, so it must learn faster than other weights.
GAIN = 10


class CourseMap(nn.Module):
    """Gives `size` numbers for a storm's course. They are zero wherever no training storm went."""

    size = len(COURSE_H) * MAP_CHANNELS

    def __init__(self) -> None:
        super().__init__()
        self.grid = nn.Parameter(torch.zeros(1, MAP_CHANNELS, 180 // CELL_DEG, 360 // CELL_DEG))

    def forward(self, course_deg: Tensor) -> Tensor:
        """Reads the map. Each row of `course_deg` is latitude, longitude, and their changes in an hour."""
        start_deg = course_deg[:, None, :2]
        motion_deg_h = course_deg[:, None, 2:]
        if self.training:
            start_deg = start_deg + JITTER_DEG * torch.randn_like(start_deg)
        ahead_h = torch.tensor(COURSE_H, device=course_deg.device)[:, None]
        latitude_deg, longitude_deg = (start_deg + ahead_h * motion_deg_h).unbind(dim=-1)
        # grid_sample's coordinates run from -1 to 1 across the map.
        x = (longitude_deg - SEAM_DEG_EAST) % 360 / 180 - 1
        y = latitude_deg / 90
        points = torch.stack([x, y], dim=-1)[None]
        # Channel by sample by hour.
        values = nn.functional.grid_sample(self.grid, points, align_corners=False)[0]
        return GAIN * values.transpose(0, 1).flatten(1)
