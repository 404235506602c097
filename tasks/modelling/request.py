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
    """A model, its settings and its data. Periods or a target that are not given are chosen from what is stored."""

    spec: ModelSpec
    training_period: Period | None = None
    validation_period: Period | None = None
    preset: str = "default"
    target: str | None = None
    # Changes to the preset.
    settings: dict[str, str] = field(default_factory=dict)
    seed: int = 0
    flow_run_id: str | None = None

    @classmethod
    def from_form(
        cls,
        model: str,
        train_years: str = "",
        validate_years: str = "",
        preset: str = "default",
        target: str = "",
        settings: str = "",
        seed: int = 0,
        flow_run_id: str | None = None,
    ) -> "TrainingRequest":
        """Reads the texts that a user gives to a command, or to a flow in Prefect's UI."""
        changes = _parse_settings(settings)
        return cls(
            spec=MODEL_SPECS[model],
            training_period=Period.of_optional_years(train_years),
            validation_period=Period.of_optional_years(validate_years),
            preset=preset,
            target=target.strip() or None,
            settings=changes,
            seed=seed,
            flow_run_id=flow_run_id,
        )

    def __post_init__(self) -> None:
        # A wrong setting is refused before any work.
        _ = self.config

    @property
    def config(self) -> Config:
        """The preset, with the settings applied."""
        try:
            return with_settings(self.spec.presets[self.preset], self.settings)
        except SettingError as error:
            raise CyclaneError(f"{error}.") from None


def _parse_settings(text: str) -> dict[str, str]:
    """From name=value pairs that are separated by spaces. Spaces beside an equals sign or a comma separate nothing."""
    pairs = re.sub(r"\s*([=,])\s*", r"\1", text).lower().split()
    settings = {}
    for pair in pairs:
        if "=" not in pair:
            raise CyclaneError(f"The setting {pair} has no value; write it as recipe.max_epochs=5.")
        name, value = pair.split("=", 1)
        settings[name] = value
    return settings
