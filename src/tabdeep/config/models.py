"""The models by name, and their settings."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import model_validator

from tabdeep.config import limits
from tabdeep.config.fields import (
    CaseInsensitive,
    NonNegative,
    Number,
    Positive,
    PositiveInt,
    setting,
)
from tabdeep.config.settings import Settings
from tabdeep.errors import InputError, format_suggestion

MAX_TILINGS = 256

Activation = Annotated[Literal["relu", "tanh", "elu", "silu"], CaseInsensitive]
InputScaling = Annotated[Literal["none", "bounds", "running"], CaseInsensitive]
BinCounts = Annotated[PositiveInt | list[PositiveInt | None] | Literal["auto"], CaseInsensitive]


class BinSettings(Settings):
    """Table and tiles"""

    default_model: ClassVar[str | None] = "table"

    bins: BinCounts = setting(
        "auto", "bins of every real dimension, a list with an entry for each dimension, or auto"
    )
    bin_scale: Positive = setting(
        1.0, "multiplies the bins that auto gives a continuous dimension", le=10_000
    )
    ranges: list[tuple[Number, Number] | None] | None = setting(
        None, "what the bins cover, such as '[[-3, 3], null]'; null keeps the task's bounds"
    )
    initial_value: Number = setting(0.0, "initial value of every output")
    initial_spread: NonNegative = setting(0.0, "adds a uniform draw from [0, this) to each")

    @model_validator(mode="after")
    def _check_step_size(self) -> Self:
        largest = max(self.learning_rate, self.final_learning_rate or 0)
        if self.model in LINEAR_MODELS and largest > 1:
            raise ValueError("A table's learning_rate and final_learning_rate are at most 1.")
        return self


class TileSettings(BinSettings):
    """Table and tiles"""

    default_model = "tiles"

    tilings: PositiveInt = setting(8, "shifted grids of tiles", le=MAX_TILINGS)


class RewardSettings(Settings):
    """Learning"""

    normalize_rewards: bool = setting(False, "divide rewards by the running size of the return")


class ModuleSettings(RewardSettings):
    """Network"""

    max_grad_norm: Positive | None = setting(10.0, "the gradient is clipped to this norm")


class NetworkSettings(ModuleSettings):
    """Network"""

    default_model: ClassVar[str | None] = "mlp"

    width: PositiveInt = setting(64, "units in each hidden layer", le=limits.MAX_NETWORK_WIDTH)
    depth: PositiveInt = setting(2, "number of hidden layers", le=limits.MAX_NETWORK_DEPTH)
    activation: Activation = setting("relu", "of the hidden layers")
    initialization: Annotated[Literal["uniform", "orthogonal"], CaseInsensitive] = setting(
        "uniform", "of the weights; uniform is PyTorch's own, and orthogonal has gain 1"
    )
    thermometer: bool = setting(
        False, "add a feature x > t between each two values of a dimension that has few"
    )
    scale_inputs: InputScaling = setting(
        "bounds", "standardize observations by their bounds or probed range, or running statistics"
    )


MODEL_REGISTRY: dict[str, type[Settings]] = {
    "table": BinSettings,
    "tiles": TileSettings,
    "mlp": NetworkSettings,
}
LINEAR_MODELS = ("table", "tiles")
# Settings of algorithms that apply to some models only: those models, and the reason.
MODEL_SPECIFIC_SETTINGS = {
    "trace_decay": (LINEAR_MODELS, "Replacing traces need binary features; use n_step."),
    "dueling": (("mlp",), "It is the architecture of the last layer."),
}


def normalize_model_name(model: str) -> str:
    """Accept a built-in name in any case. A `module:Class` stays as it is."""
    name = model.strip()
    if ":" in name:
        return name
    if name.lower() not in MODEL_REGISTRY:
        raise InputError(
            f"There is no model {model!r}.{format_suggestion(name.lower(), MODEL_REGISTRY)} "
            f"Choose from {', '.join(MODEL_REGISTRY)}, or give your own as module:Class."
        )
    return name.lower()


def list_models_with_setting(name: str) -> list[str]:
    """Return the built-in models that the setting `name` belongs to, if it is any model's."""
    if name in MODEL_SPECIFIC_SETTINGS:
        return list(MODEL_SPECIFIC_SETTINGS[name][0])
    if name in Settings.model_fields:
        return []
    return [model for model, settings in MODEL_REGISTRY.items() if name in settings.model_fields]
