"""Replacing eligibility traces for a table or tiles, whose cost follows their active entries."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from tabdeep.config import limits
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.utils.tensor_batch import TensorBatch

MIN_ELIGIBILITY = 1e-7  # an entry is dropped below this, which is float32's resolution


class _Traces(NamedTuple):
    """For each environment, a list of the table's entries whose eligibility is not zero."""

    entries: np.ndarray  # [num_envs, capacity]; indices into the flattened table
    eligibilities: np.ndarray  # [num_envs, capacity]
    lengths: np.ndarray  # [num_envs]
    # Scratch space, with a value for each entry of the table.
    is_active: np.ndarray  # whether the current step visits it
    loads: np.ndarray  # its total eligibility over the traces of the current batch


class EligibilityTraces:
    """Passes each TD error δ back to the entries visited earlier in its episode.

        z ← γλ z;   w ← w + α δ z;   z ← 1 for the entries of (s, a)

    The entries of (s, a) themselves have z = 1, and the gradient step has already updated them.
    Where the traces of a batch hold an entry k > 1 / α times, it takes the step 1 / k instead of α.

    Args:
        table: The `QTable` to update.
        settings: Gives `gamma`, `trace_decay`, `num_envs` and `max_steps`.
        step_size: The tensor of α's schedule.
    """

    def __init__(self, table: Any, settings: Any, step_size: torch.Tensor) -> None:
        self.table, self.step_size = table, step_size
        self.decay = settings.gamma * settings.trace_decay
        step_count = settings.max_steps
        if self.decay < 1:
            lifetime = math.log(MIN_ELIGIBILITY, max(self.decay, MIN_ELIGIBILITY))
            step_count = min(step_count, int(lifetime) + 2)
        entry_count = table.weight.numel()
        shape = settings.num_envs, min(step_count * table.discretizer.tilings, entry_count)
        limits.check_limit(
            "The bytes of eligibility traces",
            12 * math.prod(shape),
            limits.MAX_BUFFER_BYTES,
            "Lower trace_decay or num_envs.",
        )
        self.traces = _Traces(
            entries=np.zeros(shape, np.int32),
            eligibilities=np.zeros(shape, np.float64),
            lengths=np.zeros(settings.num_envs, np.int64),
            is_active=np.zeros(entry_count, np.bool_),
            loads=np.zeros(entry_count, np.float32),
        )

    def update(self, samples: TensorBatch, td_errors: torch.Tensor, cuts: torch.Tensor) -> None:
        """Advance the traces through a batch, and update the table.

        Args:
            samples: A flattened batch: all steps of the first environment, then of the next.
            td_errors: [num_envs * num_steps].
            cuts: [num_envs * num_steps]; true where the trace is cleared before the step.
        """
        weight, num_envs = self.table.weight.detach(), len(self.traces.lengths)
        rows = self.table.find_rows(samples["observation"])
        entries = rows * weight.shape[1] + samples["action"].unsqueeze(-1)
        columns = (td_errors, cuts, samples["next", "done"])
        get_cached_kernel(_propagate_errors)(
            self.traces, weight.view(-1), entries.view(num_envs, -1, rows.shape[1]),
            *(column.reshape(num_envs, -1) for column in columns), self.decay, self.step_size,
        )  # fmt: skip

    def state_dict(self) -> dict[str, np.ndarray]:
        entries, eligibilities, lengths, *_ = self.traces
        is_used = np.arange(lengths.max()) < lengths[:, None]
        return {
            "entries": entries[:, : lengths.max()][is_used],
            "eligibilities": eligibilities[:, : lengths.max()][is_used],
            "lengths": lengths,
        }

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        entries, eligibilities, lengths, *_ = self.traces
        # Compiled code does not check its indices.
        if not np.all((state["entries"] >= 0) & (state["entries"] < self.table.weight.numel())):
            raise ValueError("an eligibility trace has an entry outside the table")
        lengths[:] = np.maximum(state["lengths"], 0)
        is_used = np.arange(lengths.max()) < lengths[:, None]
        entries[:, : lengths.max()][is_used] = state["entries"]
        eligibilities[:, : lengths.max()][is_used] = state["eligibilities"]


@compiled
def _propagate_errors(
    traces: _Traces,
    weights: np.ndarray,
    visited: np.ndarray,
    td_errors: np.ndarray,
    cuts: np.ndarray,
    done: np.ndarray,
    decay: float,
    step_size: float,
) -> None:
    """`visited` has the active entries of each transition: [num_envs, num_steps, tilings]."""
    num_envs, num_steps, tilings = visited.shape
    # One transition cannot overshoot, and has no need of the loads.
    load_scale = step_size if num_envs * num_steps > 1 else 0.0
    if load_scale:
        _sum_loads(traces, visited)
    for env_index in range(num_envs):
        for step in range(num_steps):
            if cuts[env_index, step]:
                traces.lengths[env_index] = 0
            change = step_size * td_errors[env_index, step] / tilings
            active = visited[env_index, step]
            _advance_trace(traces, env_index, active, weights, change, decay, load_scale)
            if done[env_index, step]:
                traces.lengths[env_index] = 0


@compiled
def _advance_trace(
    traces: _Traces,
    env_index: int,
    active: np.ndarray,
    weights: np.ndarray,
    change: float,
    decay: float,
    load_scale: float,
) -> None:
    """Decay one trace, apply `change` along it, and replace the `active` entries in it."""
    entries, eligibilities = traces.entries[env_index], traces.eligibilities[env_index]
    for entry in active:
        traces.is_active[entry] = True
    length = 0
    for index in range(traces.lengths[env_index]):
        entry, eligibility = entries[index], decay * eligibilities[index]
        if eligibility >= MIN_ELIGIBILITY and not traces.is_active[entry]:
            weights[entry] += change * eligibility / max(1.0, load_scale * traces.loads[entry])
            entries[length], eligibilities[length] = entry, eligibility
            length += 1
    for entry in active:
        traces.is_active[entry] = False
        if length < len(entries):
            entries[length], eligibilities[length] = entry, 1.0
            length += 1
    traces.lengths[env_index] = length


@compiled
def _sum_loads(traces: _Traces, visited: np.ndarray) -> None:
    """Clear, and then sum, the eligibility that each entry has now or gains in this batch."""
    for is_summing in (False, True):
        for env_index in range(len(visited)):
            for index in range(traces.lengths[env_index]):
                entry = traces.entries[env_index, index]
                load = traces.loads[entry] + traces.eligibilities[env_index, index]
                traces.loads[entry] = load if is_summing else 0
            for step in range(visited.shape[1]):
                for entry in visited[env_index, step]:
                    traces.loads[entry] = traces.loads[entry] + 1 if is_summing else 0
