"""Dynamic programming for a deterministic task with a continuous state, on a regular grid."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from tabdeep.envs.compiled import CompiledTask
from tabdeep.envs.compiled_vector import CompiledVectorEnv
from tabdeep.envs.vector import TransitionBuffer
from tabdeep.evaluation.backward_induction import BellmanBackup, compute_optimal_values
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states

GRID_POINTS = 501  # along each dimension
SAMPLED_START_COUNT, PLAYED_START_COUNT = 200_000, 2_000
SOURCE = Path(__file__).read_bytes()  # as imported, for the key of a cached result


def solve_on_grid(task: CompiledTask, max_steps: int, point_count: int = GRID_POINTS) -> float:
    """Plan on a grid, and return the plan's mean return under the true dynamics."""
    grid = _InterpolationGrid(task, point_count)
    values = compute_optimal_values(grid.make_backup(grid.states), len(grid.states), task.max_steps)
    envs = _make_envs_at_start_quantiles(task, max_steps)
    batch, returns = TransitionBuffer.empty(envs.num_envs, 1, task.spaces), np.zeros(envs.num_envs)
    while envs.active.any():
        batch.action[:, 0] = grid.make_backup(envs.states)(values).argmax(axis=0)
        envs.step(batch, 0)
        returns += batch.reward[:, 0] * envs.active
        envs.active &= ~batch.done[:, 0]
    return float(returns.mean())


def _make_envs_at_start_quantiles(task: CompiledTask, max_steps: int) -> CompiledVectorEnv:
    """Evenly spaced quantiles of the initial state have less variance than a random sample."""
    sample = task.make_vector_env(SAMPLED_START_COUNT, max_steps)
    sample.restart(create_rng_states(0, RngPhase.EVALUATION, RngConsumer.TASK, sample.num_envs))
    stride = SAMPLED_START_COUNT // PLAYED_START_COUNT
    envs = task.make_vector_env(PLAYED_START_COUNT, max_steps)
    envs.states[:] = sample.states[np.lexsort(sample.states.T)][stride // 2 :: stride]
    return envs


class _InterpolationGrid:
    """Evenly spaced states, between which values are interpolated multilinearly."""

    def __init__(self, task: CompiledTask, point_count: int) -> None:
        self.task, self.point_count = task, point_count
        self.low, self.high = np.array([axis.bounds for axis in task.spaces.dimensions]).T
        axes = np.linspace(self.low, self.high, point_count).T
        self.states = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))

    def make_backup(self, states: np.ndarray) -> BellmanBackup:
        """Return the function from the grid's values to the action values of `states`."""
        outcomes = [self._step(states, action) for action in range(self.task.spaces.actions)]
        return lambda values: np.array([reward + matrix @ values for reward, matrix in outcomes])

    def _step(self, states: np.ndarray, action: int) -> tuple[np.ndarray, Any]:
        """Return the rewards, and the sparse transition matrix from `states` to the grid."""
        from scipy.sparse import csr_array  # slow to import, and a cached result does not need it

        envs = self.task.make_vector_env(len(states), max_steps=2)
        envs.states[:] = states
        batch = TransitionBuffer.empty(len(states), 1, self.task.spaces)
        batch.action[:] = action
        envs.step(batch, 0)
        indices, weights = self._interpolate(envs.states)
        weights[batch.terminated[:, 0]] = 0
        row_starts = np.arange(0, weights.size + 1, weights.shape[1], dtype=np.int32)
        entries = weights.ravel(), indices.astype(np.int32).ravel(), row_starts
        return batch.reward[:, 0], csr_array(entries, (len(states), len(self.states)))

    def _interpolate(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and weights of the surrounding grid points, [states, corners]."""
        fractions = ((states - self.low) / (self.high - self.low)).clip(0, 1).T
        positions = fractions * (self.point_count - 1)
        lower_corner = np.minimum(positions.astype(np.int64), self.point_count - 2)
        offsets = product((0, 1), repeat=len(positions))
        corners = [lower_corner + np.array(offset)[:, None] for offset in offsets]
        shape = [self.point_count] * len(positions)
        indices = [np.ravel_multi_index(corner, shape) for corner in corners]
        weights = [np.prod(1 - np.abs(positions - corner), axis=0) for corner in corners]
        return np.stack(indices, axis=1), np.stack(weights, axis=1)
