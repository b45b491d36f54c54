"""The return, length and events of each episode, accumulated over batches."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from tabdeep.envs.vector import TransitionBuffer
from tabdeep.errors import RunError
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.jit.kernel import translate_errors_with
from tabdeep.utils.stateful import Stateful

# "copy" is the environment's index, and "frames" the run's frame count at the episode's end.
EPISODE_DTYPE = np.dtype(
    [("copy", "i8"), ("frames", "i8"), ("return", "f8"), ("length", "i8"), ("events", "i8")]
)
# `record` may be called again without `pop_episodes` while at most this many episodes are pending.
MAX_PENDING_EPISODES = 4_096


@compiled
def _is_finite(batch: TransitionBuffer, env_index: int, step: int) -> bool:
    is_finite = math.isfinite(batch.reward[env_index, step])
    is_finite &= math.isfinite(batch.task_reward[env_index, step])
    for index in range(batch.observation.shape[2]):
        is_finite &= math.isfinite(batch.observation[env_index, step, index])
        is_finite &= math.isfinite(batch.next_observation[env_index, step, index])
    return is_finite


@compiled
def _accumulate_episodes(
    batch: TransitionBuffer, first_frame: int, returns: np.ndarray, lengths: np.ndarray,
    events: np.ndarray, episodes: np.ndarray, episode_count: np.ndarray,
) -> None:  # fmt: skip
    num_envs, num_steps = batch.action.shape
    for step in range(num_steps):
        for env_index in range(num_envs):
            if not _is_finite(batch, env_index, step):
                raise FloatingPointError
            returns[env_index] += batch.task_reward[env_index, step]
            lengths[env_index] += 1
            events[env_index] |= batch.events[env_index, step]
            if batch.done[env_index, step]:
                episode = episodes[episode_count[0]]
                episode["copy"], episode["frames"] = env_index, first_frame + (step + 1) * num_envs
                episode["return"], episode["length"] = returns[env_index], lengths[env_index]
                episode["events"] = events[env_index]
                returns[env_index], lengths[env_index], events[env_index] = 0.0, 0, 0
                episode_count[0] += 1


class EpisodeStatistics(Stateful):
    """Follows each environment's open episode, and keeps a record of each completed one."""

    checkpoint_fields = {"returns": "returns", "lengths": "lengths", "events": "events"}

    def __init__(self, num_envs: int) -> None:
        self.returns = np.zeros(num_envs, np.float64)
        self.lengths = np.zeros(num_envs, np.int64)
        self.events = np.zeros(num_envs, np.int64)
        self.pending_episodes = np.empty(0, EPISODE_DTYPE)
        self.pending_count = np.zeros(1, np.int64)

    def add(self, batch: TransitionBuffer, first_frame: int = 0) -> np.ndarray:
        """Return the `EPISODE_DTYPE` records of the episodes that end in `batch`, in that order."""
        self.record(batch, first_frame)
        return self.pop_episodes()

    def record(self, batch: TransitionBuffer, first_frame: int | torch.Tensor) -> None:
        """Accumulate `batch`, which follows `first_frame` frames. It must be finite."""
        capacity = batch.done.size + MAX_PENDING_EPISODES
        if len(self.pending_episodes) < capacity:
            self.pending_episodes = np.resize(self.pending_episodes, capacity)
        with translate_errors_with(lambda: _report_non_finite(batch, first_frame)):
            get_cached_kernel(_accumulate_episodes)(
                batch, first_frame, self.returns, self.lengths, self.events,
                self.pending_episodes, self.pending_count,
            )  # fmt: skip

    def pop_episodes(self) -> np.ndarray:
        episodes = self.pending_episodes[: self.pending_count[0]].copy()
        self.pending_count[0] = 0
        return episodes


@contextmanager
def _report_non_finite(batch: TransitionBuffer, first_frame: int | torch.Tensor) -> Iterator[None]:
    try:
        yield
    except FloatingPointError:
        raise RunError(_format_non_finite(batch, int(first_frame))) from None


def _format_non_finite(batch: TransitionBuffer, first_frame: int) -> str:
    names = "reward", "task_reward", "next_observation", "observation"
    name = next(name for name in names if not np.isfinite(getattr(batch, name)).all())
    values = getattr(batch, name)
    step, env_index, *_ = np.argwhere(~np.isfinite(values.swapaxes(0, 1)))[0]
    frame = first_frame + step * len(values) + env_index + 1
    return (
        f"The environment gave the {name.rpartition('_')[2]} {values[env_index, step]}, "
        f"which is not finite, in environment {env_index} at frame {frame:,}."
    )
