"""Compiled dynamics that sample from a `TransitionModel`. The state is an index into the model."""

import numpy as np

from tabdeep.envs.compiled import CompiledTask
from tabdeep.envs.task import SUCCESS
from tabdeep.envs.transition_model import TransitionModel
from tabdeep.jit import compiled
from tabdeep.streams import uniform


@compiled
def reset(state: np.ndarray, model: TransitionModel, rng_state: np.ndarray) -> None:
    state[0] = _sample_index(model.start, rng_state)


@compiled
def step(
    state: np.ndarray, action: int, model: TransitionModel, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    outcome = (state[0], action, _sample_index(model.probability[state[0], action], rng_state))
    state[0] = model.next_state[outcome]
    events = SUCCESS if model.success[outcome] else 0
    return model.reward[outcome], model.terminated[outcome], events


@compiled
def observe(state: np.ndarray, model: TransitionModel, observation: np.ndarray) -> None:
    observation[0] = state[0]


@compiled
def _sample_index(probabilities: np.ndarray, rng_state: np.ndarray) -> int:
    remainder, sampled_index = uniform(rng_state), 0
    for index in range(len(probabilities)):
        # A remainder left by rounding must select an outcome of nonzero probability.
        if probabilities[index] > 0:
            sampled_index = index
            remainder -= probabilities[index]
            if remainder < 0:
                break
    return sampled_index


class FiniteMDPTask(CompiledTask):
    blank_state = np.zeros(1, np.int64)
    layout: TransitionModel

    def get_transition_model(self) -> TransitionModel | None:
        return self.layout if self.has_step_function(step) else None
