"""Holding transitions back until their n-step or Monte Carlo returns are known."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from tabdeep.acceleration.loop import CapturedLoop
from tabdeep.config import limits
from tabdeep.data.collector import compute_steps_per_batch
from tabdeep.data.replay_buffer import STEPS
from tabdeep.data.sample_layout import REWARD_COLUMN, SampleLayout, copy_columns
from tabdeep.envs.spaces import Spaces
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.utils.tensor_batch import TensorBatch


class _Buffers(NamedTuple):
    pending: np.ndarray  # [num_envs, n, start_width]; the open transitions, oldest first
    pending_counts: np.ndarray  # [num_envs]
    ready: np.ndarray  # [capacity, width + 1]; the last column has the number of steps
    ready_range: np.ndarray  # the first unread row of `ready`, and the first unwritten one


class ReturnQueue:
    """Turns transitions into n-step ones, and hands each to `update` once, in order.

    A transition is ready n steps later, or as soon as its episode ends. Its reward is then
    r₁ + γ r₂ + ..., its `next` entries are those of its last step, and `steps_to_next_obs` counts
    its steps. Ready transitions go to `update` in minibatches of one batch's size. With one frame a
    batch, that is the textbook's order of updates.

    Args:
        settings: The run's settings.
        spaces: The task's observations and actions.
        n_step: n. The step limit gives Monte Carlo returns.
        update: Learns from a minibatch, and returns its losses.
        extra_keys: Further entries [batch] to take from a transition's last step.
    """

    def __init__(
        self,
        settings: Any,
        spaces: Spaces,
        n_step: int,
        update: Callable[[TensorBatch], TensorBatch],
        extra_keys: tuple[str, ...] = (),
    ) -> None:
        num_envs, self.gamma, self.update = settings.num_envs, settings.gamma, update
        self.layout = layout = SampleLayout(spaces, extra_keys)
        self.minibatch_size = num_envs * compute_steps_per_batch(settings.batch_frames, num_envs)
        capacity = num_envs * n_step + 2 * self.minibatch_size
        limits.check_limit(
            "The bytes of transitions that wait for their returns",
            4 * capacity * (layout.start_width + layout.width + 1),
            limits.MAX_BUFFER_BYTES,
            "Lower num_envs, or max_steps or n_step.",
        )
        self.buffers = _Buffers(
            pending=np.zeros((num_envs, n_step, layout.start_width), np.float32),
            pending_counts=np.zeros(num_envs, np.int64),
            ready=np.zeros((capacity, layout.width + 1), np.float32),
            ready_range=np.zeros(2, np.int64),
        )
        self.minibatch_count = torch.zeros(1, dtype=torch.int64)
        self.loop = CapturedLoop(self._update_from_next_minibatch, settings)

    def process(self, samples: TensorBatch) -> TensorBatch:
        """Add a flattened batch, learn from all full minibatches, and return the latest losses."""
        rows = self.layout.pack(samples).view(len(self.buffers.pending), -1, self.layout.width)
        get_cached_kernel(_add_rows)(
            self.buffers, rows, self.gamma, self.minibatch_size, self.minibatch_count
        )
        return self.loop(self.minibatch_count[0])

    def _update_from_next_minibatch(self) -> TensorBatch:
        rows = torch.empty(self.minibatch_size, self.layout.width + 1)
        get_cached_kernel(_read_rows)(self.buffers, rows)
        return self.update(self.layout.unpack(rows[:, :-1]) | {STEPS: rows[:, -1:]})

    def state_dict(self) -> dict[str, np.ndarray]:
        pending, counts, ready, (start, stop) = self.buffers
        is_used = np.arange(counts.max()) < counts[:, None]
        return {
            "pending": pending[:, : counts.max()][is_used],
            "pending_counts": counts,
            "ready": ready[start:stop],
        }

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        pending, counts, ready, ready_range = self.buffers
        counts[:], ready_range[:] = state["pending_counts"], (0, len(state["ready"]))
        # Compiled code does not check its indices.
        is_valid = 0 <= counts.min() <= counts.max() < pending.shape[1]
        if not is_valid or len(state["ready"]) >= self.minibatch_size:
            raise ValueError("the return queue has more transitions than its settings allow")
        pending[:, : counts.max()][np.arange(counts.max()) < counts[:, None]] = state["pending"]
        ready[: len(state["ready"])] = state["ready"]


@compiled
def _add_rows(
    buffers: _Buffers,
    rows: np.ndarray,
    gamma: float,
    minibatch_size: int,
    minibatch_count: np.ndarray,
) -> None:
    ready, (start, stop) = buffers.ready, buffers.ready_range
    for index in range(stop - start):  # the remainder that filled no minibatch
        copy_columns(ready[index], ready[start + index], 0, ready.shape[1])
    buffers.ready_range[0], buffers.ready_range[1] = 0, stop - start
    for step in range(rows.shape[1]):
        for env_index in range(len(rows)):
            _add_row(buffers, env_index, rows[env_index, step], gamma)
    minibatch_count[0] = buffers.ready_range[1] // minibatch_size


@compiled
def _add_row(buffers: _Buffers, env_index: int, row: np.ndarray, gamma: float) -> None:
    pending, count = buffers.pending[env_index], buffers.pending_counts[env_index] + 1
    n_step, start_width = pending.shape
    copy_columns(pending[count - 1], row, 0, start_width)
    is_done = row[start_width] != 0
    ready_count = count if is_done else int(count == n_step)
    if ready_count:
        discounted_return = 0.0
        for index in range(count - 1, -1, -1):
            discounted_return = pending[index, REWARD_COLUMN] + gamma * discounted_return
            if index < ready_count:
                output = buffers.ready[buffers.ready_range[1] + index]
                copy_columns(output, pending[index], 0, start_width)
                copy_columns(output, row, start_width, len(row))
                output[REWARD_COLUMN], output[len(row)] = discounted_return, count - index
        buffers.ready_range[1] += ready_count
        for index in range(ready_count, count):
            copy_columns(pending[index - ready_count], pending[index], 0, start_width)
    buffers.pending_counts[env_index] = count - ready_count


@compiled
def _read_rows(buffers: _Buffers, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        copy_columns(rows[index], buffers.ready[buffers.ready_range[0] + index], 0, rows.shape[1])
    buffers.ready_range[0] += len(rows)
