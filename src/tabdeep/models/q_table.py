"""The table and tile coding, as one linear layer on binary features."""

import copy
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import nn

from tabdeep.config import Positive, limits
from tabdeep.config.fields import FrozenModel
from tabdeep.config.models import MAX_TILINGS, BinCounts
from tabdeep.envs.spaces import Spaces
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models.binning import DEFAULT_BINS
from tabdeep.models.discretizer import Discretizer
from tabdeep.models.hash_index import MISSING_ROW, HashIndex, extend_key, insert_key


class TableShape(FrozenModel):
    """The states of a table. The fields are the settings of the same names."""

    kind: Literal["table"] = "table"
    bins: BinCounts = DEFAULT_BINS
    ranges: list[tuple[float, float] | None] | None = None
    bin_scale: Positive = 1.0


class TileShape(TableShape):
    """The tiles of tile coding. `bins` counts the tiles of one tiling across a dimension."""

    kind: Literal["tiles"] = "tiles"  # type: ignore[assignment]
    bins: BinCounts = "auto"
    tilings: int = Field(8, ge=1, le=MAX_TILINGS)


class QTable(nn.Module):
    """A linear layer without bias on a one-hot state, or with a `TileShape`, on the active tiles.

    The product with binary features is a sum of rows of `weight`, so the features are never built.

    If `discretizer.is_hashed`, a state gets its row when a forward pass that records gradients
    first meets it. Until then it reads row 0, which keeps the initial value.

    Args:
        spaces: The task's observations and actions.
        shape: The bins or tiles.
        outputs: The number of outputs, if not one for each action.
    """

    def __init__(self, spaces: Spaces, shape: TableShape, outputs: int | None = None) -> None:
        super().__init__()
        self.spaces, self.shape = spaces, shape
        self.discretizer = Discretizer(spaces, **shape.model_dump(exclude={"kind"}))
        limits.check_limit(
            "The table's cells (states x actions)",
            self.discretizer.count * spaces.actions,
            limits.MAX_TABLE_ENTRIES,
            "Use fewer bins, or a network.",
        )
        self.weight = _allocate_weight(self.discretizer.count, outputs or spaces.actions)
        self.initial_spread = 0.0  # of one entry in a new row
        self.always_sparse = False  # if not, the gradient of a small table is dense

    @property
    def used_row_count(self) -> int:
        """The number of rows at the start of `weight` that are in use."""
        return int(self._hash_index.row_count[0]) if self.is_hashed else len(self.weight)

    @property
    def is_hashed(self) -> bool:
        """Whether the table holds only the states that it has visited."""
        return self.discretizer.is_hashed

    @property
    def binned_dimension_count(self) -> int:
        """The number of dimensions in which distinct values share a bin."""
        return self.discretizer.binned_dimension_count

    @property
    def _hash_index(self) -> HashIndex:
        return self.discretizer.grid.hash_index

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Map flat observations [..., observation_size] to outputs [..., outputs].

        An integer tensor whose last dimension has another size holds row indices [...] instead.
        """
        if observations.shape[-1:] == (len(self.spaces.dimensions),):
            insert = torch.is_grad_enabled() and self.weight.requires_grad
            rows = self.find_rows(observations, insert)
        elif observations.is_floating_point() or self.is_hashed or self.discretizer.tilings > 1:
            raise ValueError(
                f"observations must have the shape [..., {len(self.spaces.dimensions)}], "
                f"got {list(observations.shape)}"
            )
        else:
            rows = observations.unsqueeze(-1)
        # With a sparse gradient, an update's cost follows the batch and not the table.
        sparse = self.always_sparse or self.weight.numel() > 64 * (rows.numel() + 1024)
        values = nn.functional.embedding(rows, self.weight, sparse=sparse)
        return values.sum(-2) if self.discretizer.tilings > 1 else values.squeeze(-2)

    def find_rows(self, observations: torch.Tensor, insert: bool = False) -> torch.Tensor:
        """Return the active rows [..., tilings]. With `insert`, unseen states get new rows."""
        if not (insert and self.is_hashed):
            return self.discretizer.find_rows(observations)
        first_new_row = torch.empty(1, dtype=torch.int64)
        get_cached_kernel(_read_row_count)(self._hash_index, first_new_row)
        rows = self.discretizer.find_rows(observations, insert=True)
        get_cached_kernel(_initialize_rows)(
            self._hash_index, self.weight.detach(), first_new_row, self.initial_spread
        )
        return rows

    def count_unseen(self, observations: np.ndarray) -> int:
        """Count the flat observations whose state has no row. It is 0 unless `is_hashed`."""
        if not self.is_hashed:
            return 0
        rows = self.discretizer.find_rows(torch.from_numpy(np.ascontiguousarray(observations)))
        return int((rows == MISSING_ROW).all(-1).sum())

    def initialize_values(self, value: float, spread: float = 0.0) -> None:
        """Start each output at `value` plus a uniform draw from [0, `spread`)."""
        value, spread = value / self.discretizer.tilings, spread / self.discretizer.tilings
        if self.is_hashed:
            self.weight.detach()[: self.used_row_count] = value
            self.initial_spread = spread
        else:
            nn.init.uniform_(self.weight, value, value + spread)

    def move_towards(self, source: "QTable", fraction: float) -> None:
        """Move the entries `fraction` of the way to those of `source`, which this was copied from.

        The states that `source` has inserted since are added first.
        """
        get_cached_kernel(_move_towards)(
            self._hash_index,
            self.weight.detach(),
            source._hash_index,
            source.weight.detach(),
            fraction,
        )

    # A hashed table is stored and copied without its unused rows, which stay uncommitted memory.

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.is_hashed:
            # Sliced in NumPy, as a deep copy of a tensor's slice would copy its whole storage.
            used_rows = self.weight.detach().numpy()[: self.used_row_count]
            destination[f"{prefix}weight"] = torch.from_numpy(used_rows)
            destination[f"{prefix}keys"] = torch.from_numpy(self._hash_index.get_keys())

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        weight = self.weight
        if self.is_hashed:
            self._hash_index.set_keys(state_dict.pop(f"{prefix}keys").numpy())
            self.weight = nn.Parameter(weight.detach()[: self.used_row_count])
        try:
            super()._load_from_state_dict(state_dict, prefix, *args)
        finally:
            self.weight = weight

    def __deepcopy__(self, memo: dict) -> Self:
        weight = _allocate_weight(*self.weight.shape)
        weight.detach()[: self.used_row_count] = self.weight.detach()[: self.used_row_count]
        memo.setdefault(id(self.weight), weight.requires_grad_(self.weight.requires_grad))
        clone = memo[id(self)] = object.__new__(type(self))
        vars(clone).update(copy.deepcopy(vars(self), memo))
        return clone


def _allocate_weight(row_count: int, column_count: int) -> nn.Parameter:
    """Unlike `torch.zeros`, `np.zeros` commits no memory until a page is written."""
    return nn.Parameter(torch.from_numpy(np.zeros((row_count, column_count), np.float32)))


@compiled
def _read_row_count(index: HashIndex, out: np.ndarray) -> None:
    out[0] = index.row_count[0]


@compiled
def _initialize_rows(
    index: HashIndex, weight: np.ndarray, first_row: np.ndarray, spread: float
) -> None:
    """The draws come from each row's key, so that they need no random stream."""
    for row in range(first_row[0], index.row_count[0]):
        for column in range(weight.shape[1]):
            draw = np.int64(extend_key(index.keys[row], column) >> np.uint64(40)) / 2**24
            weight[row, column] = weight[MISSING_ROW, column] + spread * draw


@compiled
def _move_towards(
    index: HashIndex,
    weight: np.ndarray,
    source_index: HashIndex,
    source_weight: np.ndarray,
    fraction: float,
) -> None:
    is_hashed = len(index.keys) > 0
    for row in range(source_index.row_count[0] if is_hashed else len(weight)):
        is_new = is_hashed and row >= index.row_count[0]
        if is_new:
            insert_key(index, source_index.keys[row])
        for column in range(weight.shape[1]):
            start = weight[MISSING_ROW if is_new else row, column]
            weight[row, column] = (1 - fraction) * start + fraction * source_weight[row, column]
