"""The search space of `tune`: for each setting, a list of choices or a range."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import model_validator

from tabdeep.config import (
    DQNSettings,
    Settings,
    ValueSettings,
    get_settings_class,
    validate_settings,
)
from tabdeep.config.algorithms import ActorCriticSettings
from tabdeep.config.fields import FrozenModel, Number
from tabdeep.errors import InputError

Space = dict[str, Any]


def _make_log_range(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_GAMMA = {"gamma": [0.8, 0.9, 0.95, 0.99]}
_EXPLORATION = {
    "epsilon": _make_log_range(0.02, 1.0),
    "final_epsilon": _make_log_range(0.002, 0.5),
    "epsilon_fraction": {"low": 0.1, "high": 1.0},
    "hold": [1, 2, 8, 32],
}
_NETWORK = {"learning_rate": _make_log_range(5e-4, 2e-2), "width": [32, 64, 128], "depth": [2, 3]}
# An algorithm uses the first entry that its settings class extends.
DEFAULT_SPACES: dict[type[Settings], Space] = {
    DQNSettings: {
        **_GAMMA,
        **_EXPLORATION,
        **_NETWORK,
        "batch_frames": [64, 128, 256],
        "updates": [1, 2, 4],
        "minibatch_size": [128, 256],
        "target_every": [128, 512, 2_048],
        "n_step": [1, 2, 4],
    },
    ValueSettings: {
        **_GAMMA,
        **_EXPLORATION,
        "learning_rate": _make_log_range(0.1, 1.0),
        "batch_frames": [32, 64, 128, 256],
        "bins": [12, 16, 24, 32, 48],
    },
    ActorCriticSettings: {
        **_GAMMA,
        **_NETWORK,
        "batch_frames": [256, 512, 1_024, 2_048],
        "epochs": [2, 4, 8],
        "minibatch_size": [256, 512],
        "gae_lambda": {"low": 0.7, "high": 0.99},
        "clip": {"low": 0.1, "high": 0.4},
        "entropy": [0.0, 0.02, 0.2, 0.5],
    },
}


class Range(FrozenModel):
    low: Number
    high: Number
    log: bool = False

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must be at most high, and above 0 on a log scale.")
        return self


def get_default_space(settings: Settings) -> Space:
    """Return the algorithm's space, adapted to its model."""
    space = next(
        (space for key, space in DEFAULT_SPACES.items() if isinstance(settings, key)), None
    )
    if space is None:
        raise InputError(f"There is no default search space for {settings.algo}. Give --space.")
    if settings.model != get_settings_class(settings.algo).default_model:
        # The scale of the step size depends on the model, so search around the pair's preset.
        rate = settings.learning_rate
        step_sizes = {"learning_rate": _make_log_range(rate / 10, min(rate * 10, 1.0))}
        space = space | _NETWORK | step_sizes | {"bin_scale": [0.5, 1, 2]}
        space.pop("bins", None)
    return {name: entry for name, entry in space.items() if name in type(settings).model_fields}


def list_boundary_values(space: Space) -> list[dict[str, Any]]:
    """Return each choice and each bound as a one-setting trial, to validate before the search."""
    return [
        {name: value}
        for name, entry in space.items()
        for value in _get_boundary_values(name, entry)
    ]


def _get_boundary_values(name: str, entry: Any) -> list[Any]:
    if (
        isinstance(entry, list)
        and entry
        and not any(isinstance(item, list | dict) for item in entry)
    ):
        return entry
    if not isinstance(entry, Mapping) or not {"low", "high"} <= entry.keys():
        raise InputError(f"space: {name} needs a list of plain values, or {{low: A, high: B}}.")
    try:
        validate_settings(Range, entry)
    except InputError as error:
        raise InputError(f"space: {name}: {error}") from None
    return [entry["low"], entry["high"]]


def make_distributions(optuna: Any, space: Space, settings: Settings) -> dict[str, Any]:
    classes = optuna.distributions

    def make_distribution(name: str, entry: Any) -> Any:
        if isinstance(entry, list):
            return classes.CategoricalDistribution(entry)
        is_integer = type(getattr(settings, name)) is int
        distribution_class = classes.IntDistribution if is_integer else classes.FloatDistribution
        return distribution_class(**dict(Range(**entry)))

    return {name: make_distribution(name, entry) for name, entry in space.items()}


def round_sample(value: Any, entry: Any) -> Any:
    """Round a value from a range to 3 significant digits, all that a noisy score can resolve."""
    if isinstance(entry, list) or isinstance(value, int):
        return value
    bounds = Range(**entry)
    return min(max(float(f"{value:.3g}"), bounds.low), bounds.high)
