"""Projecting visited states onto the two dimensions that best predict value and action."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from tabdeep.envs.policy_grid import PlotLayout
from tabdeep.envs.task import Task

NO_ACTION = -1
MAX_DISCRETE_BINS, CONTINUOUS_BINS = 50, 20
MAX_CANDIDATE_AXES = 12  # only the best single dimensions are tried in pairs
MAX_TICKS = 10


class Axis(NamedTuple):
    label: str
    bins: np.ndarray  # [frames], the bin of each visited state
    bin_count: int
    limits: tuple[float, float]  # the outer edges, in axis coordinates
    bin_values: np.ndarray | None = None  # if each bin holds one value; coordinates then count bins


def make_axis(label: str, values: np.ndarray) -> Axis:
    """Give each value a bin if there are few, and else use equal-width bins."""
    distinct = np.unique(values)
    low, high = distinct[0], distinct[-1]
    if len(distinct) > MAX_DISCRETE_BINS:
        inner_edges = np.linspace(low, high, CONTINUOUS_BINS + 1)[1:-1]
        return Axis(label, np.digitize(values, inner_edges), CONTINUOUS_BINS, (low, high))
    gap = np.diff(distinct).min() if len(distinct) > 1 else 1.0
    steps = (distinct - low) / gap
    if steps[-1] < MAX_DISCRETE_BINS and np.allclose(steps, steps.round(), atol=0.01):
        # Evenly spaced values keep a bin for each unvisited one, such as a wall.
        distinct = np.linspace(low, high, round(steps[-1]) + 1)
    bins = np.digitize(values, (distinct[1:] + distinct[:-1]) / 2)
    return Axis(label, bins, len(distinct), (-0.5, len(distinct) - 0.5), distinct)


def list_axes(task: Task, observations: np.ndarray) -> list[Axis]:
    """Return an axis for each dimension that varies, or for the first one if none does."""
    dimensions = task.spaces.dimensions
    labels = task.observation_names or [dimension.name for dimension in dimensions]
    indices = np.flatnonzero(np.ptp(observations, axis=0)).tolist() or [0]
    first = dimensions[indices[0]]
    if len(indices) == 1 and first.kind == "category" and (first.values or 0) > 2 * MAX_TICKS:
        # State indices have no order to bin by, so they are wrapped into rows.
        width = math.isqrt(first.values or 0)
        rows, columns = divmod(observations[:, indices[0]].astype(np.float64), width)
        label = labels[indices[0]]
        return [make_axis(f"{label} % {width}", columns), make_axis(f"{label} // {width}", rows)]
    return [
        make_axis(labels[index], observations[:, index] + np.float64(dimensions[index].offset))
        for index in indices
    ]


def select_axes(axes: Sequence[Axis], values: np.ndarray, actions: np.ndarray) -> Sequence[Axis]:
    """Return the pair of axes, in their original order, whose cells explain the most."""
    if len(axes) <= 2:
        return axes
    action_indices = np.unique(actions, return_inverse=True)[1]

    def compute_error(indices: Sequence[int]) -> float:
        cells = _get_cells([axes[index] for index in indices])
        return _compute_unexplained_variance(cells, values.astype(np.float64), action_indices)

    candidates = sorted(range(len(axes)), key=lambda index: compute_error([index]))
    best_pair = min(combinations(sorted(candidates[:MAX_CANDIDATE_AXES]), 2), key=compute_error)
    return [axes[index] for index in best_pair]


def _get_cells(axes: Sequence[Axis]) -> np.ndarray:
    """Return each state's row-major cell index. The first axis is horizontal."""
    return axes[0].bins + (axes[0].bin_count * axes[1].bins if len(axes) > 1 else 0)


def _compute_unexplained_variance(
    cells: np.ndarray, values: np.ndarray, actions: np.ndarray
) -> float:
    """Return the within-cell fraction of the values' variance, plus that of the one-hot actions."""
    counts = np.bincount(cells)
    means = np.bincount(cells, values) / np.maximum(counts, 1)
    value_error = np.mean((values - means[cells]) ** 2) / (values.var() or 1.0)
    # The variance of one-hot actions is the probability that two of them differ.
    _, pairs, pair_counts = np.unique(
        cells * (actions.max() + 1) + actions, return_inverse=True, return_counts=True
    )
    within_cells = 1 - np.mean(pair_counts[pairs] / counts[cells])
    overall = 1 - np.mean(np.bincount(actions)[actions]) / len(actions)
    return value_error + within_cells / (overall or 1.0)


def aggregate_cells(
    axes: Sequence[Axis], values: np.ndarray, actions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's mean value and most frequent action, both [rows from the top, columns]."""
    cells = _get_cells(axes)
    cell_count = math.prod(axis.bin_count for axis in axes)
    cell_values, cell_actions = np.full(cell_count, np.nan), np.full(cell_count, NO_ACTION)
    for cell in np.unique(cells):
        is_in_cell = cells == cell
        # A tied state holds initial values, so it counts only if its cell has no other.
        if (is_learnt := is_in_cell & (actions != NO_ACTION)).any():
            is_in_cell = is_learnt
            cell_actions[cell] = np.bincount(actions[is_learnt]).argmax()
        cell_values[cell] = values[is_in_cell].mean()
    shape = -1, axes[0].bin_count
    return cell_values.reshape(shape)[::-1], cell_actions.reshape(shape)[::-1]


def make_layout(axes: Sequence[Axis]) -> PlotLayout:
    options: dict[str, Any] = {"yticks": []} if len(axes) == 1 else {}
    for name, axis in zip("xy", axes, strict=False):
        options[f"{name}label"] = axis.label.replace("$", r"\$")  # a Dict key is not mathtext
        if axis.bin_values is not None:
            ticks = np.arange(0, axis.bin_count, math.ceil(axis.bin_count / MAX_TICKS))
            options[f"{name}ticks"] = ticks
            options[f"{name}ticklabels"] = list(map(_format_tick, axis.bin_values[ticks]))
    left, right = axes[0].limits
    bottom, top = axes[1].limits if len(axes) > 1 else (0, 1)
    subtitle = "Mean value and most frequent greedy action of visited states."
    return PlotLayout(
        (6, 4.5 if len(axes) > 1 else 2), subtitle, (left, right, bottom, top), options
    )


def _format_tick(value: float) -> str:
    return str(round(value)) if abs(value) >= 1000 else f"{round(value, 7) + 0.0:.4g}"
