"""The dynamics of a finite Markov decision process, as arrays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Outcome(NamedTuple):
    """One possible result of an action. The first four fields are those of Gymnasium's `P`."""

    probability: float
    next_state: int
    reward: float
    terminated: bool
    success: bool = False


class TransitionModel(NamedTuple):
    """All arrays but `start` have shape [states, actions, outcomes], padded with probability 0."""

    start: np.ndarray  # [states], the initial state distribution
    probability: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    success: np.ndarray


def build_transition_model(
    start: np.ndarray, action_count: int, list_outcomes: Callable[[int, int], Sequence[Outcome]]
) -> TransitionModel:
    """Tabulate `list_outcomes(state, action)` for the `len(start)` states."""
    outcomes = {pair: list_outcomes(*pair) for pair in np.ndindex(len(start), action_count)}
    outcome_count = max(map(len, outcomes.values()))
    table = np.zeros((len(start), action_count, outcome_count, len(Outcome._fields)))
    for pair, rows in outcomes.items():
        table[pair][: len(rows)] = rows
    probability, next_state, reward, terminated, success = np.moveaxis(table, -1, 0).copy()
    return TransitionModel(
        np.asarray(start, np.float64),
        probability,
        next_state.astype(np.int64),
        reward,
        terminated > 0,
        success > 0,
    )
