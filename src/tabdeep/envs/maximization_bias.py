"""The maximisation-bias task: example 6.7 of Sutton and Barto (2018).

An episode starts in state A, where action 0 goes left to state B and action 1 goes right and
terminates, both with reward 0. In B, each of ten actions terminates with a noisy reward of negative
mean. So going left is a mistake, although the maximum of B's estimated values is often positive.
"""

import numpy as np

from tabdeep.envs.compiled import CompiledTask, RenderState
from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.envs.transition_model import Outcome, TransitionModel, build_transition_model
from tabdeep.jit import compiled
from tabdeep.streams import normal

A, B = range(2)
LEFT, RIGHT = range(2)
ACTION_COUNT = 10
REWARD_MEAN, REWARD_STD = -0.1, 1.0


@compiled
def reset(state: np.ndarray, layout: None, rng_state: np.ndarray) -> None:
    state[0] = A


@compiled
def step(
    state: np.ndarray, action: int, layout: None, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    if state[0] == B:
        return REWARD_MEAN + REWARD_STD * normal(rng_state), True, 0
    if action == LEFT:
        state[0] = B
    return 0.0, action != LEFT, 0


@compiled
def observe(state: np.ndarray, layout: None, observation: np.ndarray) -> None:
    observation[0] = state[0]


@compiled
def mask_actions(state: np.ndarray, layout: None, action_mask: np.ndarray) -> None:
    if state[0] == A:
        action_mask[RIGHT + 1 :] = False


def _list_outcomes(state: int, action: int) -> list[Outcome]:
    if state == B:
        return [Outcome(1.0, B, REWARD_MEAN, True)]
    return [Outcome(1.0, B, 0.0, action != LEFT)]


class MaximizationBias(CompiledTask):
    name = "maximization-bias"
    max_steps = 10  # never reached: an episode has one step or two
    layout = None
    blank_state = np.zeros(1, np.int64)
    spaces = Spaces.flat([Dimension(name="state", kind="category", low=A, high=B)], ACTION_COUNT)
    observation_names = ("state (0 is A, 1 is B)",)
    reports_success = False
    render_fps = 2

    def compute_metrics(self, lengths: np.ndarray, events: np.ndarray) -> dict[str, float | None]:
        return {"left_rate": float(np.mean(lengths > 1))}

    def get_transition_model(self) -> TransitionModel | None:
        if not self.has_step_function(step):
            return None
        return build_transition_model(np.array([1.0, 0.0]), ACTION_COUNT, _list_outcomes)

    def draw(self, render_state: RenderState) -> np.ndarray:
        """A row of four cells: the terminal state on the left, B, A and the one on the right."""
        from tabdeep.rendering.grid import GridRenderer

        is_in_b = render_state.state[0] == B
        offset = -1 if is_in_b else 1
        column = (1 if is_in_b else 2) + (offset if render_state.terminated else 0)
        labels = {(0, index): text for index, text in enumerate(["end", "B", "A", "end"])}
        return GridRenderer(np.zeros((1, 4), np.bool_), labels=labels).draw((0, column))
