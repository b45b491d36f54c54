"""The training history: the rows of episodes.csv and metrics.csv."""

from pathlib import Path
from typing import Any

import numpy as np

from tabdeep.data.episode_statistics import EPISODE_DTYPE
from tabdeep.envs.task import SUCCESS, SUCCESS_DEFINED
from tabdeep.evaluation.evaluator import get_success_flags
from tabdeep.utils.csv_files import write_csv
from tabdeep.utils.stateful import Stateful

# Beyond this count every second episode is dropped, which bounds the memory of a long run.
MAX_EPISODES = 2**18
FIRST_COLUMNS = (
    "frames",
    "seconds",
    "episodes",
    "train_return",
    "eval_return",
    "frames_per_second",
)

Row = dict[str, float | None]


class EpisodeLog(Stateful):
    """Keeps every `stride`-th episode, and counts them all."""

    checkpoint_fields = {
        "count": "count",
        "stride": "stride",
        "judged": "is_success_defined",
        "first_success": "first_success",
        "recent_sum": "recent_sum",
        "recent_count": "recent_count",
    }

    def __init__(self) -> None:
        self.count, self.stride = 0, 1
        self.is_success_defined = False
        self.first_success: dict[str, int] | None = None
        self.recent_sum, self.recent_count = 0.0, 0
        self._buffer = np.empty(MAX_EPISODES, EPISODE_DTYPE)

    @property
    def records(self) -> np.ndarray:
        return self._buffer[: self.count // self.stride]

    @property
    def episode_numbers(self) -> range:
        """The 1-based number of each episode in `records`."""
        return range(self.stride, self.count + 1, self.stride)

    @property
    def goal_reached(self) -> bool | None:
        """None if the task does not define success."""
        return self.first_success is not None if self.is_success_defined else None

    def add(self, episodes: np.ndarray) -> None:
        if not len(episodes):
            return
        if self.first_success is None:
            self._record_first_success(episodes)
        # A sequential sum, unlike np.sum, does not depend on how episodes are grouped into calls.
        self.recent_sum = float(np.cumsum(np.append(self.recent_sum, episodes["return"]))[-1])
        self.recent_count += len(episodes)
        while (self.count + len(episodes)) // self.stride > MAX_EPISODES:
            halved = self.records[1::2].copy()
            self.stride *= 2
            self.records[:] = halved
        start = len(self.records)
        selected = episodes[(-self.count - 1) % self.stride :: self.stride]
        self.count += len(episodes)
        self.records[start:] = selected

    def _record_first_success(self, episodes: np.ndarray) -> None:
        self.is_success_defined |= bool(np.any(episodes["events"] & SUCCESS_DEFINED))
        for index in np.flatnonzero(episodes["events"] & SUCCESS)[:1].tolist():
            frames = int(episodes["frames"][index])
            self.first_success = {"episode": self.count + index + 1, "frames": frames}

    def pop_recent_return(self) -> float | None:
        """The mean return of the episodes since the last call."""
        mean = self.recent_sum / self.recent_count if self.recent_count else None
        self.recent_sum, self.recent_count = 0.0, 0
        return mean

    def write(self, path: Path) -> None:
        columns = [self.records[name].tolist() for name in ("frames", "return", "length")]
        rows = zip(self.episode_numbers, *columns, get_success_flags(self.records), strict=True)
        write_csv(path, ["episode", "frames", "return", "length", "success"], rows)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "kept": {name: self.records[name] for name in EPISODE_DTYPE.fields or ()}
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for name, column in state["kept"].items():
            self.records[name] = column


class MetricLog:
    def __init__(self) -> None:
        self.rows: list[Row] = []

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*FIRST_COLUMNS, *(name for row in self.rows for name in row)]))

    def write(self, path: Path) -> None:
        columns = self.columns
        write_csv(path, columns, ([row.get(name) for name in columns] for row in self.rows))

    def state_dict(self) -> dict[str, np.ndarray]:
        """One array per column, with NaN where a row has no value."""
        return {
            name: np.array([row.get(name) for row in self.rows], float) for name in self.columns
        }

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        self.rows = [
            {
                name: int(value) if name in ("frames", "episodes") else value
                for name, value in zip(state, values, strict=True)
                if not np.isnan(value)
            }
            for values in zip(*(column.tolist() for column in state.values()), strict=True)
        ]
