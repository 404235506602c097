"""The models' names, for flows and commands that must list them without waiting for torch to load."""

from typing import Literal, get_args

ModelName = Literal["madiff", "tcdm"]
MODEL_NAMES: tuple[ModelName, ...] = get_args(ModelName)
# What a flow runs, and a message suggests, when no model is named.
DEFAULT_MODEL: ModelName = "madiff"
