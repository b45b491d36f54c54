"""Splitting stored settings into those of the task and those of the method, and naming by them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tabdeep.config import Category, Settings, get_setting_names

Values = Mapping[str, Any]

MAX_MAP_LENGTH = 30
TASK_SETTINGS = get_setting_names(Settings, Category.TASK)
# Any other setting, a user's included, counts as changing what is learnt, so it is never pooled.
NON_LEARNING_SETTINGS = get_setting_names(
    Settings,
    *(Category.SEED, Category.PRESET, Category.LOGGING, Category.TRACKING),
    *(Category.HARDWARE, Category.COMPILATION),
)
# Additions to an algorithm's textbook rule: the value that disables each, and its description.
ENHANCEMENTS = {
    "scale_inputs": ("none", "inputs scaled ({})"),
    "thermometer": (False, "thermometer features"),
    "reward_scale": (1, "rewards times {}"),
    "normalize_rewards": (False, "rewards normalised"),
    "n_step": (1, "{}-step returns"),
    "trace_decay": (0, "eligibility traces with λ {}"),
    "train_wrappers": ([], "trained with the wrappers {}"),
    "init_from": (None, "started from {}"),
    "hold": (1, "exploratory actions held for up to {} steps"),
    "initial_value": (0, "table starts at {}"),
    "double": (False, "Double DQN targets"),
    "dueling": (False, "dueling network"),
    "learning_rate_decay": (None, "learning rate times {} each episode"),
    "final_learning_rate": (None, "learning rate scheduled to {}"),
    "final_entropy": (None, "entropy bonus scheduled to {}"),
}


def get_task_settings(settings: Values) -> dict[str, Any]:
    """Return `env` and the task settings that differ from their defaults."""
    return {
        name: _sort_encoded_dicts(settings[name])
        for name in TASK_SETTINGS
        if settings.get(name) is not None
        and (name == "env" or settings[name] != Settings.model_fields[name].default)
    }


def get_learning_settings(settings: Values) -> dict[str, Any]:
    """Return the settings that may change a run's score on its task, except seed and frames."""
    excluded = {*TASK_SETTINGS, *NON_LEARNING_SETTINGS, "frames"}
    return {name: value for name, value in settings.items() if name not in excluded}


def format_enhancements(settings: Values) -> list[str]:
    return [
        template.format(format_setting(settings[name]))
        for name, (disabled_value, template) in ENHANCEMENTS.items()
        if settings.get(name) not in (None, disabled_value)
    ]


def format_setting(value: Any) -> str:
    """Format a value as it would be typed. Equal values give equal text, so it is also a key."""
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)


def make_distinct_names(labels: Sequence[str], settings: Sequence[Values]) -> list[str]:
    """Extend equal labels with the fewest of their `settings` that distinguish them."""
    names = list(labels)
    for label in set(labels):
        indices = [index for index, other in enumerate(labels) if other == label]
        suffixes = _format_differences([settings[index] for index in indices])
        for index, suffix in zip(indices, suffixes, strict=True):
            names[index] = f"{label} with {', '.join(suffix)}" if suffix else label
    return [
        f"{name} #{names[: index + 1].count(name)}" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]


def _format_differences(group: Sequence[Values]) -> list[tuple[str, ...]]:
    suffixes: list[tuple[str, ...]] = [() for _ in group]
    for name in dict.fromkeys(name for settings in group for name in settings):
        extended = [
            (*suffix, f"{name} {_format_briefly(settings.get(name))}")
            for suffix, settings in zip(suffixes, group, strict=True)
        ]
        if len(set(extended)) > len(set(suffixes)):
            suffixes = extended
    return suffixes


def _format_briefly(value: Any) -> str:
    """Format a multi-line value, such as a `grid_map`, as the start of its lines."""
    lines = format_setting(value).splitlines()
    text = "/".join(lines)
    return f"{text[:MAX_MAP_LENGTH]}…" if len(lines) > 1 and len(text) > MAX_MAP_LENGTH else text


def _sort_encoded_dicts(value: Any) -> Any:
    """A dict with non-string keys is stored as a list of pairs, whose order is irrelevant."""
    if isinstance(value, list):
        return [_sort_encoded_dicts(item) for item in value]
    if not isinstance(value, dict):
        return value
    result = {key: _sort_encoded_dicts(item) for key, item in value.items()}
    if isinstance(result.get("__dict__"), list):
        result["__dict__"].sort(key=format_setting)
    return result
