"""The papers' ablations and sweeps, each variant a few settings of the one model."""

from dataclasses import dataclass, field
from itertools import combinations

from model.madiff.config import FUSED, MadiffConfig
from model.tcdm.config import CHANNELS, TcdmConfig


@dataclass(frozen=True)
class Variant:
    label: str
    settings: dict[str, str] = field(default_factory=dict)
    # The modalities without which it would not be what its label says.
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    title: str
    variants: list[Variant]
    # A study that chooses settings must not see the test years.
    is_tested: bool = True


def _subsets(names: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [chosen for size in range(1, len(names) + 1) for chosen in combinations(names, size)]


def _sweep(values: dict[str, tuple]) -> list[Variant]:
    return [Variant(f"{name} = {value}", {name: str(value)}) for name, each in values.items() for value in each]


def madiff_studies(config: MadiffConfig) -> dict[str, Study]:
    inputs = []
    for names in _subsets(FUSED):
        # The storm's numbers say what the text says, so they come and go with it.
        numbers = ("storm",) if "text" in names and "storm" in config.modalities else ()
        inputs.append(Variant(" + ".join(names), {"modalities": ",".join(names + numbers)}, names))
    if "storm" in config.modalities:
        others = ",".join(name for name in config.modalities if name != "storm")
        inputs.append(Variant("without the storm's numbers", {"modalities": others}))
    parts = [
        Variant("without TDConv", {"has_tdconv": "false"}),
        Variant("without DisCF", {"has_discf": "false"}),
        Variant("without diffusion", {"has_diffusion": "false"}),
        Variant("without the physics loss", {"physics_weight": "0"}),
    ]
    # The paper shows its values only in a figure, so these lie on either side of those that it chose.
    steps = {"diffusion.solver_steps": (5, 20)} if config.diffusion.solver_steps else {"diffusion.steps": (100, 400)}
    members = config.diffusion.members
    sweep = steps | {
        "diffusion.members": (max(1, members // 2), 2 * members),
        "windows_h": ("6,12", "3,6,9", "12,18,24"),
        "noise_threshold": (0.04, 0.16),
        "k_min": (1, 3),
        "k_base": (2, 4),
    }
    return {
        "modalities": Study("Modalities (the paper's Table 7)", inputs),
        "components": Study("Components (the paper's Table 8)", parts),
        "sweep": Study("Settings (the paper's section 5.5)", _sweep(sweep), is_tested=False),
    }


def tcdm_studies(config: TcdmConfig) -> dict[str, Study]:
    inputs = [Variant("history alone", {"modalities": "history"})]
    for names in _subsets(CHANNELS):
        settings = {"modalities": "history,image", "channels": ",".join(names)}
        inputs.append(Variant(" + ".join(names).upper(), settings, ("image", *names)))
    inputs += [
        Variant("SHIPS", {"modalities": "history,ships"}, ("ships",)),
        Variant(
            "IR + WV + PMW + SHIPS",
            {"modalities": "history,image,ships", "channels": "ir,wv,pmw"},
            ("ir", "wv", "pmw", "ships"),
        ),
    ]
    turns = [Variant(f"rotation = {way}", {"rotation": way}, ("image",)) for way in ("none", "random", "shear", "both")]
    sweep = _sweep({"intensification_weight": ("none", "paper", "corrected"), "has_map": ("false", "true")})
    return {
        "modalities": Study("Inputs beside the storm's history (the paper's Table 1)", inputs),
        "sweep": Study("Settings", sweep + turns, is_tested=False),
    }
