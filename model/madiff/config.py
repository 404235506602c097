"""MADiff's settings, and its two presets. docs/madiff.md says why they differ."""

from dataclasses import dataclass
from typing import Literal

from model.diffusion import DiffusionConfig
from model.training import Recipe

LOOK_BACK_H = 24
LEADS = 24
# The hours between one record and the next. "storm" is the numbers behind the text.
STEP_H = {"surface": 1, "image": 3, "text": 6, "storm": 6}


@dataclass(frozen=True)
class MadiffConfig:
    width: int
    timestamp_width: int
    denoiser_width: int
    windows_h: tuple[int, ...]
    # Eq. 10 as printed, or harmonics of each field's period.
    timestamps: Literal["printed", "harmonic"]
    # DisCF: alpha of Eq. 14, r_min of Eq. 16, and k_base and k_min of Eq. 17.
    similarity_weight: float
    noise_threshold: float
    k_base: int
    k_min: int
    # "range" scales to [0, 1] and forecasts the wind. "change" standardises, and forecasts the
    # change from the wind at the issue time.
    scaling: Literal["range", "change"]
    # Whether the surface window and the storm's numbers also reach the denoiser directly.
    has_direct_inputs: bool
    dropout: float
    # The chance that a training sample loses its imagery, and that it loses its text.
    modality_dropout: float
    # Lambda of Eq. 8 and delta of Eq. 7.
    physics_weight: float
    profile_decay: float
    # Noisings of each training sample. They share its condition, which is the costly part.
    noisings: int
    diffusion: DiffusionConfig
    recipe: Recipe


PAPER = MadiffConfig(
    width=64,
    timestamp_width=32,
    denoiser_width=64,
    windows_h=(6, 12, 18),
    timestamps="printed",
    similarity_weight=0.5,
    noise_threshold=0.08,
    k_base=3,
    k_min=2,
    scaling="range",
    has_direct_inputs=False,
    dropout=0.0,
    modality_dropout=0.1,
    physics_weight=0.1,
    profile_decay=1.0,
    noisings=1,
    diffusion=DiffusionConfig("linear", steps=200, prediction="noise", solver_steps=None, members=8),
    recipe=Recipe(
        max_epochs=100, patience_epochs=10, batch_size=16, learning_rate=1e-4, optimiser="paper", weight_decay=1e-4
    ),
)

DEFAULT = MadiffConfig(
    width=32,
    timestamp_width=8,
    denoiser_width=128,
    windows_h=(6, 12, 18),
    timestamps="harmonic",
    similarity_weight=0.5,
    noise_threshold=0.08,
    k_base=3,
    k_min=2,
    scaling="change",
    has_direct_inputs=True,
    dropout=0.1,
    modality_dropout=0.1,
    physics_weight=0.1,
    profile_decay=1.0,
    noisings=8,
    diffusion=DiffusionConfig("cosine", steps=1000, prediction="velocity", solver_steps=10, members=100),
    recipe=Recipe(
        max_epochs=10,
        patience_epochs=5,
        batch_size=128,
        learning_rate=2e-3,
        optimiser="cosine",
        weight_decay=0.05,
        min_epoch_steps=30,
    ),
)

PRESETS = {"default": DEFAULT, "paper": PAPER}
