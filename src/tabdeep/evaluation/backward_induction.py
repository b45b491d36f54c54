"""Finite-horizon value iteration."""

from collections.abc import Callable

import numpy as np

from tabdeep.envs.transition_model import TransitionModel

CONVERGENCE_TOLERANCE = 1e-13

# Maps the next step's state values [states] to action values [actions, states].
BellmanBackup = Callable[[np.ndarray], np.ndarray]


def compute_optimal_values(backup: BellmanBackup, state_count: int, horizon: int) -> np.ndarray:
    """Return the undiscounted optimal value of each state with `horizon` steps remaining."""
    values = np.zeros(state_count)
    for _ in range(horizon):
        previous_values, values = values, backup(values).max(axis=0)
        if np.abs(values - previous_values).max() < CONVERGENCE_TOLERANCE:
            break
    return values


def solve_transition_model(model: TransitionModel, max_steps: int) -> float:
    """Return the optimal expected return of an episode of at most `max_steps`."""

    def compute_action_values(values: np.ndarray) -> np.ndarray:
        next_values = np.where(model.terminated, 0.0, values[model.next_state])
        return np.einsum("sao,sao->as", model.probability, model.reward + next_values)

    values = compute_optimal_values(compute_action_values, len(model.start), max_steps)
    return float(model.start @ values)
