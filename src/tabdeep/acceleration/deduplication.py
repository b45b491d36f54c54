"""On a finite task a batch repeats observations, and a network needs to see each only once."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import nn

from tabdeep.acceleration.capture import Function
from tabdeep.acceleration.loop import call_python
from tabdeep.envs.spaces import Spaces
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models.discretizer import Discretizer
from tabdeep.utils.tensor_batch import TensorBatch

MAX_STATE_COUNT = 2**24
MIN_BATCH_SIZE = 128
# A varying number of unique rows costs traces and a callback, so the batch must need this many.
MIN_VARYING_MULTIPLICATIONS = 2**23
OBSERVATION_KEYS = (("observation",), ("next", "observation"))


def make_finite_discretizer(spaces: Spaces) -> Discretizer | None:
    """Return a discretizer with a state for each possible observation, if there are few enough."""
    discretizer = Discretizer(spaces) if spaces.finite else None
    return discretizer if discretizer and discretizer.count <= MAX_STATE_COUNT else None


@compiled
def _find_unique(
    states: np.ndarray,
    scratch: np.ndarray,
    inverse: np.ndarray,
    first_rows: np.ndarray,
    unique_count: np.ndarray,
) -> None:
    """`np.unique`, in order of first appearance. `scratch` is all zeros before and after."""
    count = 0
    for row in range(len(states)):
        if scratch[states[row]] == 0:
            first_rows[count] = row
            count += 1
            scratch[states[row]] = count
        inverse[row] = scratch[states[row]] - 1
    for index in range(count):
        scratch[states[first_rows[index]]] = 0
    unique_count[0] = max(unique_count[0], count)


class ObservationDeduplicator:
    """Finds the unique observations of a batch, and pads them to one of a few sizes.

    Args:
        networks: Those that will receive the result.
        padding_step: Sizes are multiples of this. By default it depends on the batch.
    """

    def __init__(
        self, spaces: Spaces, networks: Sequence[nn.Module], padding_step: int | None = None
    ) -> None:
        self.discretizer, self.padding_step = make_finite_discretizer(spaces), padding_step
        self.state_count = self.discretizer.count if self.discretizer else 0
        self.scratch = np.zeros(self.state_count, np.int32)
        self.parameter_count = sum(p.numel() for network in networks for p in network.parameters())

    def pack(self, batch: TensorBatch) -> TensorBatch:
        """Replace observations [n, size] by `unique` [m, size] and their indices `inverse` [n]."""
        packed, unique_count = self.find_unique(batch)
        return packed if unique_count is None else self.truncate(packed, int(unique_count))

    def find_unique(self, batch: TensorBatch) -> tuple[TensorBatch, torch.Tensor | None]:
        """As `pack`, with fixed shapes. If there is a count, the result is yet to be truncated."""
        row_count = len(batch["observation"])
        has_few_states = 2 * self.state_count <= row_count
        is_costly = row_count * self.parameter_count >= MIN_VARYING_MULTIPLICATIONS
        if not self.discretizer or row_count < MIN_BATCH_SIZE or not (has_few_states or is_costly):
            return batch, None
        has_fixed_size = has_few_states and not (is_costly and self.state_count > MIN_BATCH_SIZE)
        packed, unique_count = dict(batch), torch.zeros(1, dtype=torch.int64)
        for key in OBSERVATION_KEYS:
            observations = packed.pop(key if len(key) > 1 else key[0], None)
            if observations is not None:
                inverse = packed[*key, "inverse"] = torch.empty(row_count, dtype=torch.int64)
                size = self.state_count if has_fixed_size else row_count
                first_rows = torch.zeros(size, dtype=torch.int64)
                get_cached_kernel(_find_unique)(
                    self.discretizer(observations), self.scratch, inverse, first_rows, unique_count
                )
                packed[*key, "unique"] = observations.index_select(0, first_rows)
        return packed, None if has_fixed_size else unique_count[0]

    def truncate(self, packed: TensorBatch, unique_count: int) -> TensorBatch:
        """Each size is traced once. Small batches are many, which amortizes more sizes."""
        row_count = len(packed["observation", "inverse"])
        coarse_step = max(128, 2 ** unique_count.bit_length() // 8)
        step = self.padding_step or min(max(16, row_count // 32), coarse_step)
        size = -(-unique_count // step) * step
        return {
            key: value[:size] if key[-1] == "unique" else value for key, value in packed.items()
        }


class DeduplicatedFunction:
    """Calls `function` on packed batches, in a form that a loop can capture."""

    def __init__(self, function: Function, deduplicator: ObservationDeduplicator) -> None:
        self.function, self.deduplicator = function, deduplicator
        self.truncating_call = _TruncatingCall(function, deduplicator)

    def __call__(self, batch: TensorBatch) -> TensorBatch:
        packed, unique_count = self.deduplicator.find_unique(batch)
        if unique_count is None:
            return self.function(packed)
        call_python(self.truncating_call.update_outputs, packed, unique_count)
        return self.truncating_call.outputs


class _TruncatingCall:
    """The part whose shapes vary. It stays in Python, and keeps its outputs at fixed addresses."""

    def __init__(self, function: Function, deduplicator: ObservationDeduplicator) -> None:
        self.function, self.deduplicator = function, deduplicator
        self.outputs: TensorBatch = {}

    def update_outputs(self, packed: TensorBatch, unique_count: int) -> None:
        for key, value in self.function(self.deduplicator.truncate(packed, unique_count)).items():
            if key in self.outputs:
                self.outputs[key].copy_(value)
            else:
                self.outputs[key] = value.clone()


def expand_unique_observations(batch: TensorBatch) -> TensorBatch:
    """Give each row a view of `unique`, as a TensorDict's entries share their first dimension."""
    row_count = len(batch["action"])
    return {
        key: column.expand(row_count, -1, -1) if key[-1] == "unique" else column
        for key, column in batch.items()
    }


@contextmanager
def accept_packed_observations(networks: Sequence[nn.Module]) -> Iterator[None]:
    """Within the block, each network maps packed observations to the outputs for all their rows."""
    inverses: list[torch.Tensor | None] = []

    def select_unique(network: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
        is_packed = isinstance(arguments[0], TensorDictBase)
        inverses.append(arguments[0]["inverse"] if is_packed else None)
        return (arguments[0]["unique"][0], *arguments[1:]) if is_packed else None

    def expand_outputs(network: nn.Module, arguments: Any, outputs: torch.Tensor) -> torch.Tensor:
        inverse = inverses.pop()
        return outputs if inverse is None else outputs.index_select(0, inverse)

    with ExitStack() as stack:
        for network in networks:
            stack.enter_context(network.register_forward_pre_hook(select_unique, prepend=True))
            stack.enter_context(network.register_forward_hook(expand_outputs))
        yield
