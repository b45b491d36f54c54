"""From observations to the rows of a table.

Each dimension is cut into bins, and each combination of bins is one state. Tile coding repeats this
on several shifted grids, its tilings, so that an observation activates one row in each.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from tabdeep.config import limits
from tabdeep.envs.spaces import Spaces
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models.binning import DEFAULT_BINS, Bins, Overflow, Range, make_axes
from tabdeep.models.hash_index import MAX_ROWS, HashIndex, extend_key, find_row, insert_key

# Above this many entries, `auto` and tile coding hold only the visited states.
MAX_DENSE_ENTRIES = 2**22
MAX_POSITION = 2.0**61  # in bins; converts to int64
EDGE_MARGIN = 1e-6  # in bins; keeps the upper end of a range inside its last bin


class BinSpec(NamedTuple):
    """The axes of a `Discretizer` as arrays, for compiled code."""

    low: np.ndarray  # [dimensions]
    bins_per_unit: np.ndarray  # [dimensions]
    bins: np.ndarray  # [dimensions]; within the range
    sizes: np.ndarray  # [dimensions]; a shifted axis needs one bin more
    overflow: np.ndarray  # [dimensions]
    shifts: np.ndarray  # [tilings, dimensions], in bins
    hash_index: HashIndex  # has no keys if every state has a row


class Discretizer:
    """Numbers the states of a table: all of them in order, or else those that were inserted.

    Attributes:
        count: The rows that the table needs.
        is_hashed: Whether only inserted states have a row. All others share row 0.
        binned_dimension_count: The dimensions in which a bin merges distinct values.
    """

    def __init__(
        self,
        spaces: Spaces,
        bins: Bins = DEFAULT_BINS,
        ranges: Sequence[Range | None] | None = None,
        bin_scale: float = 1.0,
        tilings: int = 1,
    ) -> None:
        axes = make_axes(spaces.dimensions, bins, ranges, bin_scale, tilings)
        lows, highs, counts, is_binned, overflow = zip(*axes, strict=True)
        self.tilings, self.binned_dimension_count = tilings, sum(is_binned)
        sizes = [axis.bins + (axis.is_binned and tilings > 1) for axis in axes]
        self.count: int = tilings * math.prod(sizes)
        is_large = self.count * spaces.actions > MAX_DENSE_ENTRIES
        self.is_hashed = any(overflow) or (is_large and (bins == "auto" or tilings > 1))
        if self.is_hashed:
            self.count = min(MAX_ROWS, limits.MAX_TABLE_ENTRIES // spaces.actions)
        bin_counts = np.array([min(count, 2**62) for count in counts], np.int64)
        self.grid = BinSpec(
            low=np.array(lows, np.float64),
            bins_per_unit=bin_counts / np.subtract(highs, lows),
            bins=bin_counts,
            sizes=np.array([min(size, 2**62) for size in sizes], np.int64),
            overflow=np.array(overflow, np.int64),
            shifts=_compute_shifts(np.array(is_binned), tilings),
            hash_index=HashIndex.allocate(self.count if self.is_hashed else 0),
        )

    def __call__(self, observations: torch.Tensor) -> torch.Tensor:
        """Map observations [..., dimensions] to their rows [...] in the first tiling."""
        return self.find_rows(observations)[..., 0]

    def find_rows(self, observations: torch.Tensor, insert: bool = False) -> torch.Tensor:
        """Map observations [..., dimensions] to rows [..., tilings], with new ones if `insert`."""
        flat = observations.detach().reshape(-1, len(self.grid.bins)).float().contiguous()
        rows = torch.empty(len(flat), self.tilings, dtype=torch.int64)
        kernel = _insert_rows if insert and self.is_hashed else _find_rows
        get_cached_kernel(kernel)(self.grid, flat, rows)
        return rows.view(*observations.shape[:-1], self.tilings)

    def enumerate_states(self) -> np.ndarray:
        """Return each state's lowest corner, by row: on a finite task, all its observations."""
        bins = np.indices(self.grid.bins.tolist()).reshape(len(self.grid.bins), -1).T
        return np.ascontiguousarray(self.grid.low + bins / self.grid.bins_per_unit, np.float32)


def _compute_shifts(is_binned: np.ndarray, tilings: int) -> np.ndarray:
    """Tiling t is shifted by t, 3t, 5t, ... over `tilings` of a tile along the binned axes.

    Unequal shifts keep generalization from following the diagonal (Sutton and Barto, 9.5.4).
    """
    multipliers = is_binned * (2 * is_binned.cumsum() - 1)
    return np.outer(np.arange(tilings), multipliers) % tilings / tilings


@compiled
def get_state_index(grid: BinSpec, observation: np.ndarray, tiling: int = 0) -> int:
    """Return the row that `observation` activates in `tiling`."""
    if len(grid.hash_index.keys):
        return find_row(grid.hash_index, _compute_key(grid, observation, tiling))
    row = tiling
    for axis in range(len(grid.bins)):
        position = (observation[axis] - grid.low[axis]) * grid.bins_per_unit[axis]
        bin_index = int(_clamp(position, grid.bins[axis]) + grid.shifts[tiling, axis])
        row = row * grid.sizes[axis] + bin_index
    return row


@compiled
def sum_active_rows(
    grid: BinSpec, weight: np.ndarray, observation: np.ndarray, out: np.ndarray
) -> None:
    """Write a table's outputs for one observation into `out`."""
    for column in range(len(out)):
        out[column] = 0
    for tiling in range(len(grid.shifts)):
        row = get_state_index(grid, observation, tiling)
        for column in range(len(out)):
            out[column] += weight[row, column]


@compiled
def _clamp(position: float, bins: int) -> float:
    return min(position, bins - EDGE_MARGIN) if position > 0 else 0.0  # NaN gives 0


@compiled
def _compute_key(grid: BinSpec, observation: np.ndarray, tiling: int) -> np.uint64:
    key = extend_key(np.uint64(0), tiling)
    for axis in range(len(grid.bins)):
        position = (observation[axis] - grid.low[axis]) * grid.bins_per_unit[axis]
        bins = grid.bins[axis]
        nearest = _clamp(position, bins)
        if grid.overflow[axis] == Overflow.CLAMP:
            position = nearest
        elif grid.overflow[axis] == Overflow.WIDEN and position != nearest:
            excess = position - nearest
            position = nearest + math.copysign(bins * math.log1p(abs(excess) / bins), excess)
        position = min(position, MAX_POSITION) if position > -MAX_POSITION else -MAX_POSITION
        key = extend_key(key, math.floor(position + grid.shifts[tiling, axis]))
    return key


@compiled
def _find_rows(grid: BinSpec, observations: np.ndarray, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        for tiling in range(rows.shape[1]):
            rows[index, tiling] = get_state_index(grid, observations[index], tiling)


@compiled
def _insert_rows(grid: BinSpec, observations: np.ndarray, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        for tiling in range(rows.shape[1]):
            key = _compute_key(grid, observations[index], tiling)
            rows[index, tiling] = insert_key(grid.hash_index, key)
