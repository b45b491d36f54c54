"""A TorchRL collector that does no TensorDict work per step."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from torchrl.collectors import BaseCollector

from tabdeep.acceleration.loop import CapturedLoop
from tabdeep.config import Settings
from tabdeep.data.episode_statistics import EPISODE_DTYPE, EpisodeStatistics
from tabdeep.data.lazy_rollout import LazyRollout, is_lazy_rollout_faster
from tabdeep.data.rollout import collect_rollout, collect_step
from tabdeep.envs.torchrl_env import TorchRLEnv, to_tensordict
from tabdeep.envs.vector import TransitionBuffer
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.optim.schedules import Progress
from tabdeep.policy.exploration import Policy
from tabdeep.utils.stateful import Stateful

# Indices into `Collector.counters`.
FRAMES, EPISODES, POPPED_EPISODES = range(3)


def compute_steps_per_batch(batch_frames: int, num_envs: int) -> int:
    return max(1, round(batch_frames / num_envs))


@compiled
def _advance_progress(
    frames: int, pending_count: np.ndarray, total_frames: int, total_episodes: int,
    counters: np.ndarray, fraction: np.ndarray,
) -> None:  # fmt: skip
    counters[FRAMES] += frames
    counters[EPISODES] = counters[POPPED_EPISODES] + pending_count[0]
    if total_episodes > 0:
        fraction[0] = counters[EPISODES] / total_episodes
    else:
        fraction[0] = max(counters[FRAMES] / total_frames, 0.0)


class Collector(Stateful, BaseCollector):
    """Yields batches [num_envs, num_steps] until the budget is spent. Each overwrites the last.

    Args:
        total_frames: The budget, unless `total_episodes` is given. With neither, it is unlimited.
        settings: The run's settings, which allow the loop over steps to be captured.

    Attributes:
        completed_episodes: The episodes that ended between the last two `finish_batch` calls.
        live_progress: `progress` as 0-d tensors that are updated in place.
    """

    checkpoint_fields = {"copies": "envs", "tally": "episode_statistics"}

    def __init__(
        self,
        env: TorchRLEnv,
        policy: Policy,
        frames_per_batch: int,
        total_frames: int | None = None,
        total_episodes: int | None = None,
        settings: Settings | None = None,
    ) -> None:
        super().__init__()
        self.env, self.envs, self.policy = env, env.envs, policy
        self.num_steps = compute_steps_per_batch(frames_per_batch, self.envs.num_envs)
        self.requested_frames_per_batch = self.num_steps * self.envs.num_envs
        self.total_frames, self.total_episodes = total_frames or -1, total_episodes or -1
        self.episode_statistics = EpisodeStatistics(self.envs.num_envs)
        self.completed_episodes = np.empty(0, EPISODE_DTYPE)
        self.counters = torch.zeros(3, dtype=torch.int64)
        self.fraction = torch.zeros(1, dtype=torch.float64)
        self.live_progress = Progress(*self.counters[:2], *self.fraction)
        self.settings = settings
        self.lookup_table: np.ndarray | None = None
        self.step_loop = CapturedLoop(self._collect_step, settings)
        self._allocate_batch(self._get_next_num_steps())

    @property
    def progress(self) -> Progress:
        frames, episodes, _ = self.counters.tolist()
        return Progress(frames, episodes, self.fraction.item())

    @property
    def frame_count(self) -> int:
        return self.progress.frames

    @property
    def episode_count(self) -> int:
        return self.progress.episodes

    def iterator(self) -> Iterator[TensorDictBase]:
        while self.progress.progress_fraction < 1:
            self.start_batch()
            yield self.finish_batch()

    def start_batch(self) -> None:
        """Collect the next batch, which is shorter than the others at the end of the budget."""
        if (num_steps := self._get_next_num_steps()) != self.arrays.action.shape[1]:
            self._allocate_batch(num_steps)
        self.refill_batch()

    def refill_batch(self) -> None:
        """Collect a batch of the same size as the last one. This method can be captured."""
        if self.lazy_rollout:
            self.lazy_rollout.collect()
        else:
            self.lookup_table = self.policy.inference.get_lookup_table(*self.arrays.action.shape)
            collect_rollout(self.envs, self.policy, self.arrays, self.lookup_table, self.step_loop)
        self.episode_statistics.record(self.arrays, self.live_progress.frames)
        self._advance_progress(self.arrays.action.size)

    def get_batch(self) -> TensorDictBase:
        """A shallow copy, as an entry that an algorithm replaces must not reach later batches."""
        return self.batch.copy()

    def finish_batch(self) -> TensorDictBase:
        """Set `completed_episodes`, and return the batch, cut at the end of an episode budget."""
        batch, (frames, episodes, _) = self.get_batch(), self.progress
        self.completed_episodes = self.episode_statistics.pop_episodes()
        if 0 < self.total_episodes <= episodes:
            kept_count = len(self.completed_episodes) - (episodes - self.total_episodes)
            self.completed_episodes = self.completed_episodes[:kept_count]
            last_frame = int(self.completed_episodes["frames"][-1])
            num_steps = batch.shape[1] - (frames - last_frame) // self.envs.num_envs
            batch = batch[:, :num_steps].contiguous()
            self._set_progress(last_frame, self.total_episodes)
        elif len(self.completed_episodes):
            self._set_progress(frames, episodes)
        return batch

    def _collect_step(self) -> None:
        collect_step(self.envs, self.policy, self.arrays, self.step_loop.index, self.lookup_table)

    def _get_next_num_steps(self) -> int:
        if self.total_frames < 0:
            return self.num_steps
        remaining_steps = -(-(self.total_frames - self.frame_count) // self.envs.num_envs)
        return min(self.num_steps, remaining_steps)

    def _allocate_batch(self, num_steps: int) -> None:
        self.arrays = TransitionBuffer.empty(self.envs.num_envs, num_steps, self.envs.spaces)
        self.batch = to_tensordict(self.arrays)
        is_lazy = is_lazy_rollout_faster(self.envs, self.policy, num_steps)
        arguments: Any = self.envs, self.policy, self.arrays, self.settings
        self.lazy_rollout = LazyRollout(*arguments) if is_lazy else None

    def _advance_progress(self, frames: int) -> None:
        get_cached_kernel(_advance_progress)(
            frames, self.episode_statistics.pending_count, self.total_frames, self.total_episodes,
            self.counters, self.fraction,
        )  # fmt: skip

    def _set_progress(self, frames: int, episodes: int) -> None:
        self.counters.numpy()[:] = frames, episodes, episodes
        self._advance_progress(0)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"frames": self.frame_count, "episodes": self.episode_count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._set_progress(state["frames"], state["episodes"])

    def set_seed(self, seed: int, static_seed: bool = False) -> int:
        self.episode_statistics = EpisodeStatistics(self.envs.num_envs)
        return self.env.set_seed(seed, static_seed)

    def shutdown(self, *args: Any, **kwargs: Any) -> None:
        self.envs.close()
