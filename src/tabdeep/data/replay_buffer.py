"""A ring buffer of n-step transitions, for off-policy algorithms."""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase

from tabdeep.acceleration.loop import call_python
from tabdeep.config import DQNSettings, limits
from tabdeep.envs.spaces import Spaces
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.utils.tensor_batch import TensorBatch

NEXT_OBSERVATION, REWARD = ("next", "observation"), ("next", "reward")
TERMINATED, DONE = ("next", "terminated"), ("next", "done")
MASK, NEXT_MASK = "action_mask", ("next", "action_mask")
KEYS = ("observation", "action", NEXT_OBSERVATION, REWARD, TERMINATED, DONE)
STEPS = "steps_to_next_obs"  # TorchRL's target discounts by γ to this power
# Indices into `NStepReplayBuffer.counters`.
SIZE, CURSOR, WRITE_COUNT = range(3)


def compute_n_step_transitions(window: TensorBatch, n: int, gamma: float) -> TensorBatch:
    """Join each transition to the next n - 1 of its episode.

    Args:
        window: Transitions with leading dimensions [num_steps, num_envs].

    Returns:
        The transitions that start in the first num_steps - (n - 1) steps, with the discounted sum
        of their rewards, the `next` entries of their last step, and their length under `STEPS`.
    """
    count = len(window["action"]) - (n - 1)
    joined = {key: column[:count] for key, column in window.items()}
    joined[STEPS] = torch.ones_like(joined[REWARD])
    last_step_keys = [key for key in window if key[0] == "next" and key != REWARD]
    for offset in range(1, n):
        continues = ~joined[DONE]
        later = {key: column[offset : offset + count] for key, column in window.items()}
        joined[REWARD] = joined[REWARD] + continues * gamma**offset * later[REWARD]
        joined[STEPS] = joined[STEPS] + continues
        for key in last_step_keys:
            joined[key] = torch.where(continues, later[key], joined[key])
    return joined


@compiled
def _advance_cursor(capacity: int, counters: np.ndarray, indices: np.ndarray) -> None:
    """Write the next positions of the ring to `indices`."""
    for row in range(len(indices)):
        indices[row] = counters[CURSOR]
        counters[CURSOR] = counters[CURSOR] + 1 if counters[CURSOR] + 1 < capacity else 0
    counters[SIZE] = min(counters[SIZE] + len(indices), capacity)
    counters[WRITE_COUNT] += len(indices)


def _draw_indices(size: int, indices: torch.Tensor) -> None:
    indices.random_(0, size)


class NStepReplayBuffer:
    """Holds each transition as one row of floats, so that a sample is one `index_select`.

    Attributes:
        size: The number of stored transitions, as a 0-d tensor.
    """

    def __init__(self, settings: DQNSettings, spaces: Spaces) -> None:
        self.n_step, self.gamma = settings.n_step, settings.gamma
        self.mask_keys = (MASK, NEXT_MASK) if spaces.masked else ()
        self.keys = (*KEYS, *self.mask_keys)
        observation_keys = "observation", NEXT_OBSERVATION
        self.widths: dict[Any, int] = dict.fromkeys(observation_keys, len(spaces.dimensions))
        self.widths |= dict.fromkeys(("action", REWARD, TERMINATED, STEPS), 1)
        capacity, row_width = settings.replay_size, sum(self.widths.values())
        byte_count = capacity * (4 * row_width + 2 * spaces.mask_size)
        limits.check_limit(
            "The bytes of replay", byte_count, limits.MAX_BUFFER_BYTES, "Lower replay_size."
        )
        self.rows = torch.empty(capacity, row_width)
        self.masks = torch.empty(capacity, 2 * spaces.mask_size, dtype=torch.bool)
        self.counters = torch.zeros(3, dtype=torch.int64)
        self.size = self.counters[SIZE]
        self.pending: TensorBatch = {}  # the latest n - 1 steps, whose successors are not known yet

    def __len__(self) -> int:
        return int(self.size)

    def add(self, batch: TensorDictBase) -> None:
        """Store a batch with batch size [num_envs, num_steps], overwriting the oldest rows."""
        window = {key: batch.get(key).transpose(0, 1) for key in self.keys}
        if self.pending:
            window = {key: torch.cat([self.pending[key], window[key]]) for key in self.keys}
        if self.n_step > 1:
            self._set_pending({key: column[1 - self.n_step :] for key, column in window.items()})
        if len(window["action"]) >= self.n_step:
            self._write_rows(compute_n_step_transitions(window, self.n_step, self.gamma))

    def _set_pending(self, steps: TensorBatch) -> None:
        if self.pending and len(self.pending["action"]) == len(steps["action"]):
            for key, column in steps.items():
                self.pending[key].copy_(column)  # in place, so that `add` can be captured
        else:
            self.pending = {key: column.clone() for key, column in steps.items()}

    def _write_rows(self, transitions: TensorBatch) -> None:
        capacity = len(self.rows)
        transitions["action"] = transitions["action"].unsqueeze(-1)
        indices = torch.empty(min(transitions["action"].numel(), capacity), dtype=torch.int64)
        get_cached_kernel(_advance_cursor)(capacity, self.counters, indices)
        for storage, keys in ((self.rows, self.widths), (self.masks, self.mask_keys)):
            if keys:
                rows = torch.cat([transitions[key] for key in keys], dim=-1).flatten(0, 1)
                storage.index_copy_(0, indices, rows[-capacity:].detach().to(storage.dtype))

    def sample(self, count: int) -> TensorBatch:
        """Draw `count` transitions uniformly with replacement, from torch's global generator."""
        indices = torch.empty(count, dtype=torch.int64)
        call_python(_draw_indices, self.size, indices)
        minibatch = self.unpack_rows(self.rows.index_select(0, indices))
        if self.mask_keys:
            minibatch[MASK], minibatch[NEXT_MASK] = self.masks.index_select(0, indices).chunk(2, 1)
        return minibatch

    def unpack_rows(self, rows: torch.Tensor) -> TensorBatch:
        columns = rows.split_with_sizes(list(self.widths.values()), dim=1)
        minibatch = dict(zip(self.widths, columns, strict=True))
        minibatch["action"] = minibatch["action"].squeeze(1).long()
        minibatch[TERMINATED] = minibatch[TERMINATED].bool()
        return minibatch

    def state_dict(self) -> dict[str, Any]:
        size, cursor, write_count = self.counters.tolist()
        return {
            "rows": self.rows[:size],
            "cursor": cursor,
            "write_count": write_count,
            "waiting": list(self.pending.values()),
        } | ({"masks": self.masks[:size]} if self.mask_keys else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        size, cursor = len(state["rows"]), state["cursor"]
        if not 0 <= cursor <= min(size, len(self.rows) - 1):
            raise ValueError(f"the replay cursor {cursor} is outside its {size} rows")
        self.rows[:size] = state["rows"]
        if self.mask_keys:
            self.masks[:size] = state["masks"]
        self.counters.copy_(torch.tensor([size, cursor, state["write_count"]]))
        self.pending = {
            key: column.clone() for key, column in zip(self.keys, state["waiting"], strict=False)
        }
