"""Merging the layers of a run's settings: its preset, then a YAML file, then flags."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from typing import Any

from tabdeep.config.algorithms import (
    ALGORITHM_REGISTRY,
    get_settings_class,
    normalize_algorithm_name,
)
from tabdeep.config.config_files import read_config
from tabdeep.config.fields import validate_settings
from tabdeep.config.models import (
    MODEL_SPECIFIC_SETTINGS,
    list_models_with_setting,
    normalize_model_name,
)
from tabdeep.config.presets import DEFAULT_PRESET, get_preset_task, read_preset
from tabdeep.config.settings import Settings
from tabdeep.config.warmup import shrink_batch, shrink_warmup
from tabdeep.errors import InputError

PRESET_GRID_SIZE = 10
# A layer that sets one setting of a pair removes the other from the layers below it.
EXCLUSIVE_PAIRS = [
    ("frames", "episodes"),
    ("eval_every", "eval_at"),
    ("epsilon_fraction", "epsilon_decay"),
    ("learning_rate_fraction", "learning_rate_decay"),
    ("n_step", "trace_decay"),
]
USER_ALGORITHM_DEFAULTS = {"frames": 100_000, "capture": False}


def load_settings(
    overrides: Mapping[str, Any],
    config: PathLike | str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Settings:
    """Return the validated settings of a run.

    Args:
        overrides: Flags or keywords, which take precedence over everything else.
        config: A YAML file, which takes precedence over the preset.
        defaults: Values that replace the preset's, and like those adapt to the layers above.
    """
    file_values, overrides = merge_settings(read_config(config)), merge_settings(overrides)
    try:
        return _apply_preset(_inherit_settings(file_values, overrides), defaults or {})
    except InputError as error:
        key = str(error).partition(":")[0]
        if key in file_values.keys() - overrides.keys():
            raise InputError(f"{config}: {error}") from None
        raise


def merge_settings(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Return one mapping with normalized keys, in which later layers take precedence."""
    merged: dict[str, Any] = {}
    for layer in map(_normalize_keys, layers):
        for pair in EXCLUSIVE_PAIRS:
            if any(layer.get(key) is not None for key in pair):
                merged = {key: value for key, value in merged.items() if key not in pair}
        merged |= layer
    return merged


def _normalize_keys(layer: Mapping[str, Any]) -> dict[str, Any]:
    normalized: dict[str, Any] = {}
    for key, value in layer.items():
        name = str(key).strip().lower().replace("-", "_")
        if name in normalized:
            raise InputError(f"The setting {name} is given twice.")
        # Python, and so a W&B sweep, writes YAML's null as None.
        normalized[name] = None if isinstance(value, str) and value == "None" else value
    return normalized


def _apply_preset(user_settings: dict[str, Any], defaults: Mapping[str, Any]) -> Settings:
    algo, preset_name = (
        str(user_settings.get(key, Settings.model_fields[key].default))
        for key in ("algo", "preset")
    )
    algo, preset_name = normalize_algorithm_name(algo), preset_name.strip().lower()
    model = user_settings.get("model") or defaults.get("model")
    model = normalize_model_name(str(model)) if model else get_settings_class(algo).default_model
    user_settings = user_settings | {"algo": algo, "model": model, "preset": preset_name}
    settings_class = get_settings_class(algo, model)
    _reject_inapplicable_settings(user_settings, settings_class)

    def build_settings(preset: dict[str, Any]) -> Settings:
        values = _inherit_settings(merge_settings(preset, defaults), user_settings)
        return validate_settings(settings_class, values)

    preset = read_preset(algo, model, get_preset_task(user_settings), preset_name)
    preset = _get_schedule_defaults(settings_class) | preset
    if algo not in ALGORITHM_REGISTRY:
        preset = merge_settings(USER_ALGORITHM_DEFAULTS, preset)
        preset = _inherit_settings(preset, _get_user_defaults(settings_class))
    settings = build_settings(preset)
    grid_scale = (settings.grid_size or 0) / PRESET_GRID_SIZE
    if preset_name == DEFAULT_PRESET and grid_scale > 1:
        settings = build_settings(_scale_preset_to_grid(preset, grid_scale))
    if settings.frames and "batch_frames" not in user_settings:
        settings = shrink_batch(settings, settings.frames)
    if settings.frames and "warmup_frames" not in user_settings:
        return shrink_warmup(settings, settings.frames)
    return settings


def _inherit_settings(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two layers. A schedule that does not rise in `base` does not rise from a new start."""
    merged = merge_settings(base, overrides)
    for name, start in overrides.items():
        final_name = f"final_{name}"
        # Values are not validated yet, and may be absent, None or any text.
        with suppress(KeyError, TypeError, ValueError):
            if final_name not in overrides and (
                float(start) < float(base[final_name]) <= float(base[name])
            ):
                merged[final_name] = start
    return merged


def _get_schedule_defaults(settings_class: type[Settings]) -> dict[str, Any]:
    """Return the declared defaults of each pair of settings `name` and `final_name`."""
    fields = settings_class.model_fields
    return {
        key: fields[key].default
        for name in fields
        if f"final_{name}" in fields
        for key in (name, f"final_{name}")
        if isinstance(fields[key].default, int | float)
    }


def _get_user_defaults(settings_class: type[Settings]) -> dict[str, Any]:
    """Return the defaults that a user's own classes among the bases of `settings_class` declare."""
    declared_names = {
        name
        for base in settings_class.__mro__
        if not base.__module__.startswith("tabdeep.")
        for name in inspect.get_annotations(base)
    }
    return {
        name: field.default
        for name, field in settings_class.model_fields.items()
        if name in declared_names and not field.is_required() and not field.default_factory
    }


def _scale_preset_to_grid(preset: dict[str, Any], scale: float) -> dict[str, Any]:
    """Scale the budget with the grid's area, and the discount's horizon with its side."""
    gamma = preset.get("gamma", 1) ** (1 / scale)
    return preset | {"frames": round(preset["frames"] * scale**2), "gamma": round(gamma, 4)}


def _reject_inapplicable_settings(
    user_settings: Mapping[str, Any], settings_class: type[Settings]
) -> None:
    """Name the models or algorithms that a setting belongs to. Validation rejects unknown ones."""
    algo, model = user_settings["algo"], user_settings["model"]
    for name in sorted(user_settings.keys() - settings_class.model_fields.keys()):
        models = list_models_with_setting(name)
        if model and models and name in get_settings_class(algo, models[0]).model_fields:
            _, reason = MODEL_SPECIFIC_SETTINGS.get(name, (None, ""))
            raise InputError(
                f"{name} is a setting of the model {' or '.join(models)}, and {algo} has the "
                f"model {model} here. {reason}".strip()
            )
        algorithms = [
            other
            for other, spec in ALGORITHM_REGISTRY.items()
            if name in spec.settings.model_fields
        ]
        if algorithms:
            raise InputError(f"{name} is a setting of {', '.join(algorithms)}, and not of {algo}.")
