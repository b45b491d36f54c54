"""What the grid tasks share: their actions and metrics, and the base of the deterministic ones."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from tabdeep.config.grid_map import Cell
from tabdeep.envs.compiled import CompiledTask, RenderState
from tabdeep.envs.policy_grid import Annotation, Panel, PolicyGrid, arrange_panels
from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.envs.task import SUCCESS
from tabdeep.envs.transition_model import Outcome, TransitionModel, build_transition_model
from tabdeep.envs.vector import TransitionBuffer
from tabdeep.jit import compiled

ACTION_NAMES = ("up", "right", "down", "left")
# Each action's change of row and column. The fifth move, to stay, is for GridWorld's obstacles.
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)])
ROW, COLUMN = range(2)


def make_grid_spaces(upper_bounds: Mapping[str, int]) -> Spaces:
    """Return four actions, and an integer dimension from 0 to each of the named bounds."""
    dimensions = [
        Dimension(name=name, kind="integer", low=0, high=high)
        for name, high in upper_bounds.items()
    ]
    return Spaces.flat(dimensions, len(ACTION_NAMES))


def compute_path_metrics(
    lengths: np.ndarray, events: np.ndarray, shortest_length: int | None
) -> dict[str, float | None]:
    """Compare episodes with the shortest path. `spl` is success weighted by path length."""
    success = (events & SUCCESS) > 0
    spl = optimal_rate = None
    if shortest_length is not None:
        spl = float(np.mean(success * shortest_length / lengths))
        optimal_rate = float(np.mean(success & (lengths == shortest_length)))
    steps_success = float(np.mean(lengths[success])) if success.any() else None
    return {"spl": spl, "optimal_rate": optimal_rate, "steps_success": steps_success}


@compiled
def reset(state: np.ndarray, start: Cell, rng_state: np.ndarray) -> None:
    state[ROW], state[COLUMN] = start


@compiled
def observe(state: np.ndarray, start: Cell, observation: np.ndarray) -> None:
    observation[ROW], observation[COLUMN] = state[ROW], state[COLUMN]


class DeterministicGridTask(CompiledTask):
    """A task whose state and observation are the agent's cell. A subclass's module defines `step`.

    Attributes:
        labels: Text to draw in some cells.
    """

    is_wall: np.ndarray  # [rows, columns]
    start: Cell
    goal: Cell
    labels: Mapping[Cell, str] = {}
    blank_state = np.zeros(2, np.int64)
    action_names = ACTION_NAMES
    max_steps = 1_000
    render_fps = 6

    def __init__(self) -> None:
        self.layout = self.start
        height, width = self.is_wall.shape
        self.spaces = make_grid_spaces({"row": height - 1, "column": width - 1})

    def get_transition_model(self) -> TransitionModel | None:
        """Take every action in every cell. Returns None if `step` draws a random number."""
        shape, action_count = self.is_wall.shape, self.spaces.actions
        pairs = np.array(list(np.ndindex(*shape, action_count)))
        envs = self.make_vector_env(len(pairs), max_steps=2)
        batch = TransitionBuffer.empty(len(pairs), 1, self.spaces)
        envs.states[:], batch.action[:, 0], envs.rng_states[:] = pairs[:, :2], pairs[:, 2], 1
        envs.step(batch, 0)
        if (envs.rng_states != 1).any():
            return None
        next_states = np.ravel_multi_index(batch.next_observation[:, 0].astype(int).T, shape)

        def list_outcomes(state: int, action: int) -> list[Outcome]:
            row = state * action_count + action
            reward, terminated = batch.reward[row, 0], batch.terminated[row, 0]
            success = batch.events[row, 0] & SUCCESS > 0
            return [Outcome(1.0, next_states[row], reward, terminated, success)]

        start = np.zeros(shape)
        start[self.start] = 1
        return build_transition_model(start.ravel(), action_count, list_outcomes)

    def compute_metrics(self, lengths: np.ndarray, events: np.ndarray) -> dict[str, float | None]:
        return compute_path_metrics(lengths, events, self.shortest_path_length)

    @cached_property
    def shortest_path_length(self) -> int | None:
        """Breadth-first search of the model, for the first step that can succeed."""
        if (model := self.get_transition_model()) is None:
            return None
        states = np.flatnonzero(model.start)
        for length in range(1, self.is_wall.size + 1):
            if model.success[states].any():
                return length
            states = np.unique(model.next_state[states][~model.terminated[states]])
        return None

    def draw(self, render_state: RenderState) -> np.ndarray:
        from tabdeep.rendering.grid import GridRenderer

        renderer = GridRenderer(self.is_wall, [self.goal], self.labels)
        return renderer.draw(tuple(render_state.state))

    def make_policy_grid(self) -> PolicyGrid:
        observations = np.dstack(tuple(np.indices(self.is_wall.shape, float)))
        observations[self.is_wall] = observations[self.goal] = np.nan
        star = Annotation(self.goal[COLUMN], self.goal[ROW], "★")
        subtitle = f"Greedy moves. The start is in row {self.start[0]}, column {self.start[1]}."
        return arrange_panels(
            [Panel(observations, annotations=[star], is_wall=self.is_wall)], subtitle
        )
