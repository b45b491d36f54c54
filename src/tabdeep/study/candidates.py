"""The candidate settings that `compare --tune-trials` tries for a method."""

import itertools
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from tabdeep.config import Settings, load_settings
from tabdeep.errors import InputError
from tabdeep.study.runs import PRESET_KEYS

# Each row multiplies one setting of the preset. A method's candidates are the preset, then the
# rows that apply to it in this order, then combinations of those rows.
FACTORS = [
    ("bins", 2),  # with `bins: auto`, this multiplies bin_scale
    ("learning_rate", 1 / 3),
    ("bins", 1 / 2),
    ("gamma", 10),  # multiplies 1 - gamma, so this divides the horizon by 10
    ("learning_rate", 3),
    ("entropy", 4),
    ("final_epsilon", 1 / 4),
    ("gamma", 1 / 5),
    ("final_epsilon", 2),
    ("entropy", 1 / 4),
    ("width", 2),
    ("bins", 4),
    ("bins", 1 / 4),
    ("learning_rate", 1 / 10),
]


def list_candidates(
    settings: Settings, fixed_names: Collection[str], count: int
) -> list[dict[str, Any]]:
    """Return up to `count` distinct, valid sets of overrides of `settings`. The first is empty.

    Args:
        settings: The method's settings before tuning.
        fixed_names: Settings that no candidate may change.
        count: Fewer candidates are returned only if `fixed_names` leaves too few.
    """
    values = settings.model_dump(mode="json")
    explicit = {name: values[name] for name in values.keys() & {*fixed_names, *PRESET_KEYS}}
    candidates: list[dict[str, Any]] = [{}]
    for changes in _iterate_changes(values, fixed_names):
        if len(candidates) == count:
            break
        with suppress(InputError):  # out of range, such as a table's step size above 1
            # This also lowers an inherited final value that would exceed the new initial one.
            changed = load_settings(explicit | changes, defaults=values).model_dump(mode="json")
            overrides = {name: value for name, value in changed.items() if value != values[name]}
            if overrides not in candidates:
                candidates.append(overrides)
    return candidates


def _iterate_changes(
    values: dict[str, Any], fixed_names: Collection[str]
) -> Iterator[dict[str, Any]]:
    resolution_name = "bin_scale" if values.get("bins") == "auto" else "bins"
    rows = [(resolution_name if name == "bins" else name, factor) for name, factor in FACTORS]
    changes = [
        (name, _scale_value(name, values[name], factor))
        for name, factor in rows
        if values.get(name) and name not in fixed_names
    ]
    for size in (1, 2, 3):
        yield from map(dict, itertools.combinations(changes, size))


def _scale_value(name: str, value: Any, factor: float) -> Any:
    if isinstance(value, list):  # bins by dimension
        return [item and _scale_value(name, item, factor) for item in value]
    if isinstance(value, int):
        return max(1, round(value * factor))
    if name == "gamma":
        return round(1 - (1 - value) * factor, 6)
    return float(f"{value * factor:.3g}")
