"""Adapting a preset to another training budget."""

import math
from collections.abc import Mapping
from typing import Any

from tabdeep.config import Category, DQNSettings, Settings, get_setting_names, load_settings
from tabdeep.config.warmup import WARMUP_FRACTION
from tabdeep.study.runs import PRESET_KEYS

BUDGET_SETTINGS = get_setting_names(Settings, Category.BUDGET)


def scale_budget(settings: Settings, scale: float) -> dict[str, Any]:
    """Return `frames` or `episodes`, whichever is set, multiplied by `scale`."""
    budgets = {name: getattr(settings, name) for name in BUDGET_SETTINGS}
    return {name: max(1, round(budget * scale)) for name, budget in budgets.items() if budget}


def scale_schedules_to_budget(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return overrides for the preset's schedules that do not scale with `values["frames"]`."""
    preset = load_settings({key: values[key] for key in PRESET_KEYS if key in values})
    overrides = _linearize_schedules(preset)
    if isinstance(preset, DQNSettings) and values["frames"]:
        max_warmup_frames = int(WARMUP_FRACTION * values["frames"])
        overrides["warmup_frames"] = min(preset.warmup_frames, max_warmup_frames)
    return overrides


def _linearize_schedules(preset: Settings) -> dict[str, Any]:
    """Replace each per-episode decay by a linear one that ends at the same budget fraction."""
    overrides: dict[str, Any] = {}
    for name in ("epsilon", "learning_rate"):
        decay = getattr(preset, f"{name}_decay", None)
        if decay and decay < 1 and preset.episodes:
            start = getattr(preset, name)
            end = max(getattr(preset, f"final_{name}") or 0, start * decay**preset.episodes)
            if 0 < end < start:
                fraction = min(math.log(end / start, decay) / preset.episodes, 1.0)
                overrides |= {f"{name}_fraction": fraction, f"final_{name}": end}
    return overrides
