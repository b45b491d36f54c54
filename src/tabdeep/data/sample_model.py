"""Dyna's model of the task: the latest outcome of each visited state and action."""

import numpy as np
import torch

from tabdeep.config import limits
from tabdeep.data.sample_layout import SampleLayout, copy_columns
from tabdeep.envs.spaces import Spaces
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models.hash_index import MAX_ROWS, HashIndex, extend_key, insert_key
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states, randint
from tabdeep.utils.stateful import copy_in_place
from tabdeep.utils.tensor_batch import TensorBatch


class SampleModel:
    """Holds one transition for each pair. Its memory follows the number of pairs."""

    def __init__(self, spaces: Spaces, seed: int) -> None:
        self.layout = SampleLayout(spaces)
        capacity = min(MAX_ROWS, limits.MAX_TABLE_ENTRIES // self.layout.width)
        self.index = HashIndex.allocate(capacity)
        self.rows = np.zeros((capacity, self.layout.width), np.float32)
        self.rng_state = create_rng_states(seed, RngPhase.LEARNER, RngConsumer.TASK, 1)[0]

    def record(self, states: torch.Tensor, samples: TensorBatch) -> None:
        """Store flattened transitions, whose states the integers [batch, n] identify."""
        pairs = torch.cat([states.long(), samples["action"].unsqueeze(-1)], dim=1)
        get_cached_kernel(_write_rows)(self.index, self.rows, pairs, self.layout.pack(samples))

    def sample(self, count: int) -> TensorBatch:
        """Draw `count` pairs uniformly with replacement, and return their transitions."""
        rows = torch.empty(count, self.layout.width)
        get_cached_kernel(_draw_rows)(self.index, self.rows, self.rng_state, rows)
        return self.layout.unpack(rows)

    def state_dict(self) -> dict[str, np.ndarray]:
        keys = self.index.get_keys()
        return {"keys": keys, "rows": self.rows[: len(keys)], "rng_state": self.rng_state}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        self.index.set_keys(state["keys"])
        copy_in_place(self.rows[: len(state["keys"])], state["rows"])
        copy_in_place(self.rng_state, state["rng_state"])


@compiled
def _write_rows(index: HashIndex, storage: np.ndarray, pairs: np.ndarray, rows: np.ndarray) -> None:
    for sample in range(len(rows)):
        key = np.uint64(0)
        for value in pairs[sample]:
            key = extend_key(key, value)
        copy_columns(storage[insert_key(index, key)], rows[sample], 0, rows.shape[1])


@compiled
def _draw_rows(
    index: HashIndex, storage: np.ndarray, rng_state: np.ndarray, rows: np.ndarray
) -> None:
    for sample in range(len(rows)):
        row = 1 + randint(rng_state, index.row_count[0] - 1)  # row 0 is reserved
        copy_columns(rows[sample], storage[row], 0, rows.shape[1])
