"""The settings that both models have, and changes to them by name."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from pydantic import ConfigDict, PositiveInt, TypeAdapter, ValidationError

from model.core.diffusion import DiffusionConfig
from model.core.training import Recipe, Share


@dataclass(frozen=True)
class Config:
    __pydantic_config__ = ConfigDict(allow_inf_nan=False)

    # The inputs to learn from, of those that are stored.
    modalities: tuple[str, ...]
    denoiser_width: PositiveInt
    dropout: Share
    # The chance that a training sample loses each of its optional inputs.
    modality_dropout: Share
    # Whether the numbers among the inputs also reach the denoiser directly.
    has_direct_inputs: bool
    # Noisings of each training sample. They share its condition, which is the costly part.
    noisings: PositiveInt
    # Whether the members' spread is fitted to the validation storms, and to this share of the training storms,
    # which are then not trained on.
    is_calibrated: bool
    held_out_share: Share
    diffusion: DiffusionConfig
    recipe: Recipe


AnyConfig = TypeVar("AnyConfig", bound=Config)


class SettingError(ValueError):
    """A setting that does not exist, or a value that it cannot have."""


def with_settings(config: AnyConfig, settings: Mapping[str, str]) -> AnyConfig:
    """Names are as in a model's card, such as `recipe.max_epochs`. Lists are separated by commas."""
    values = asdict(config)
    places: dict[str, tuple[dict[str, Any], str]] = {}
    for name, value in values.items():
        inner = {f"{name}.{key}": (value, key) for key in value} if isinstance(value, dict) else None
        places |= inner or {name: (values, name)}
    for name, text in settings.items():
        if name not in places:
            raise SettingError(f"There is no setting {name!r}; choose from {', '.join(places)}")
        holder, key = places[name]
        if isinstance(holder[key], tuple):
            holder[key] = [part.strip() for part in text.split(",") if part.strip()]
        else:
            holder[key] = None if text == "none" and key == "solver_steps" else text
    try:
        return TypeAdapter(type(config)).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(part for part in problem["loc"] if isinstance(part, str)) or "of the model"
        raise SettingError(f"The setting {name} is wrong ({problem['msg']}); correct it") from None
