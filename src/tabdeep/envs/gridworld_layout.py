"""GridWorld's walls, start and goals, and the shortest paths between its cells."""

from collections.abc import Sequence

import numpy as np

from tabdeep.config.grid_map import Cell, GridLayout, parse_grid_map
from tabdeep.envs.grid import MOVES
from tabdeep.errors import InputError

DEFAULT_SIZE = 10
DEFAULT_GOALS = ((2, 2), (5, 5), (8, 2), (1, 8))


def make_grid_layout(
    grid_size: int | None, goals: Sequence[Cell] | None, grid_map: str | None
) -> GridLayout:
    """Return the layout of a text map, or else of an open square that starts at (0, 0)."""
    if grid_map is not None:
        if grid_size is not None or goals is not None:
            raise InputError("grid_map sets the size and the goals: omit grid_size and goals.")
        return parse_grid_map(grid_map)
    size = DEFAULT_SIZE if grid_size is None else grid_size
    if goals is None:
        scale = size / DEFAULT_SIZE
        goals = [(round(row * scale), round(column * scale)) for row, column in DEFAULT_GOALS]
    goals = [(row, column) for row, column in goals]
    if not goals:
        raise InputError("goals: GridWorld needs at least one.")
    for goal in goals:
        if not all(0 <= coordinate < size for coordinate in goal):
            raise InputError(f"goals: {goal} is outside a grid of grid_size {size}.")
    if len({(0, 0), *goals}) != len(goals) + 1:
        raise InputError(f"goals: {goals} must differ from each other and from the start (0, 0).")
    return GridLayout(np.zeros((size, size), np.bool_), (0, 0), goals)


def find_blocked_moves(is_blocked: np.ndarray) -> np.ndarray:
    """Return whether each move leaves the grid or enters a blocked cell, [rows, columns, 5]."""
    padded = np.pad(is_blocked, 1, constant_values=True)
    neighbors = [np.roll(padded, -move, axis=(0, 1))[1:-1, 1:-1] for move in MOVES]
    return np.ascontiguousarray(np.stack(neighbors, axis=-1))


def compute_distances(is_wall: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return the lengths of the shortest paths between `cells` [count, 2], as [count, count]."""
    if not is_wall.any():
        return np.abs(cells[:, None] - cells).sum(axis=-1)
    from scipy.sparse import csgraph, csr_array  # slow to import

    rows, columns, moves = np.nonzero(~find_blocked_moves(is_wall) & ~is_wall[..., None])
    width = is_wall.shape[1]
    sources = rows * width + columns
    edges = sources.astype(np.int32), (sources + MOVES[moves] @ (width, 1)).astype(np.int32)
    graph = csr_array((np.ones(len(sources)), edges), (is_wall.size, is_wall.size))
    nodes = cells @ (width, 1)
    return csgraph.dijkstra(graph, unweighted=True, indices=nodes)[:, nodes].astype(np.int64)
