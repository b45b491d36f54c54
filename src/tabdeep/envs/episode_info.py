"""The metrics that an environment reports in `info`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tabdeep.envs.wrappers import MASK_KEY

MAX_INFO_KEYS = 256
REDUCTIONS: dict[str, Any] = {"sum": math.fsum, "mean": np.mean, "max": max}


def _convert_number(value: Any) -> float | bool | None:
    """Return a finite number or boolean, also from an array of one, or else None."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.size == 1):
        value = value.item()
    is_number = isinstance(value, int | float) and abs(value) <= np.finfo(np.float64).max.item()
    return value if is_number else None


class EpisodeInfo:
    """The metrics of one episode: its last `info`, and the keys in `reductions` over all steps."""

    def __init__(self, reductions: Mapping[str, str]) -> None:
        self.reductions = reductions
        self.values: dict[str, list[float]] = {key: [] for key in reductions}
        self.metrics: dict[str, float] = {}

    def add_step(self, info: Mapping[Any, Any], done: bool) -> None:
        for key, values in self.values.items():
            if (value := _convert_number(info.get(key))) is not None:
                values.append(value)
        if done:
            last = {str(key): _convert_number(value) for key, value in info.items()}
            self.metrics = {
                key: value for key, value in last.items() if value is not None and key != MASK_KEY
            }
            for key, values in self.values.items():
                if values or self.reductions[key] == "sum":
                    self.metrics[key] = float(REDUCTIONS[self.reductions[key]](values))


def tabulate_info(episodes: Sequence[Mapping[str, float]]) -> dict[str, list[float | None]]:
    """Return a column for each key. An absent boolean is false, and an absent number is None."""
    columns = {}
    for key in list(dict.fromkeys(key for metrics in episodes for key in metrics))[:MAX_INFO_KEYS]:
        is_boolean = all(isinstance(metrics.get(key, False), bool) for metrics in episodes)
        values = (metrics.get(key, False if is_boolean else None) for metrics in episodes)
        columns[key] = [None if value is None else float(value) for value in values]
    return columns
