"""What to train, as a user asks for it."""

import re
from dataclasses import dataclass, field

from model.core.config import Config, SettingError, with_settings
from schemas.errors import CyclaneError
from schemas.period import Period
from tasks.modelling.spec import ModelSpec
from tasks.modelling.specs import MODEL_SPECS


@dataclass(frozen=True)
class TrainingRequest:
    """Without periods or a target, they are chosen from what is stored."""

    kind: ModelSpec
    train: Period | None = None
    validate: Period | None = None
    preset: str = "default"
    target: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    seed: int = 0
    flow_run_id: str | None = None

    @classmethod
    def from_form(
        cls,
        model: str,
        train: str,
        validate: str,
        preset: str,
        target: str,
        settings: str,
        seed: int = 0,
    ) -> "TrainingRequest":
        """`settings` is name=value pairs, separated by spaces."""
        pairs = re.sub(r"\s*([=,])\s*", r"\1", settings).lower().split()
        if wrong := [pair for pair in pairs if "=" not in pair]:
            raise CyclaneError(f"The setting {wrong[0]} has no value; write it as recipe.max_epochs=5.")
        periods, changes = map(Period.of_optional_years, (train, validate)), dict(pair.split("=", 1) for pair in pairs)
        return cls(MODEL_SPECS[model], next(periods), next(periods), preset, target.strip() or None, changes, seed)

    def __post_init__(self) -> None:
        # A wrong setting is refused before any work.
        _ = self.config

    @property
    def config(self) -> Config:
        try:
            return with_settings(self.kind.presets[self.preset], self.settings)
        except SettingError as error:
            raise CyclaneError(f"{error}.") from None
