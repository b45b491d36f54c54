"""MountainCar, step for step as Gymnasium's MountainCar-v0.

The car is too weak to drive straight up to the flag, and must swing. It observes its position
and velocity. The actions are 0 push left, 1 coast and 2 push right. Every step costs 1.
"""

import math

import gymnasium
import numpy as np

from tabdeep.config.env_specs import MOUNTAIN_CAR_SPEC
from tabdeep.envs.compiled import CompiledTask, RenderState
from tabdeep.envs.policy_grid import Annotation, PlotLayout, PolicyGrid
from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.envs.task import SUCCESS
from tabdeep.jit import compiled
from tabdeep.streams import uniform

LEFT_WALL, RIGHT_WALL, FLAG = -1.2, 0.6, 0.5
START_LOW, START_HIGH = -0.6, -0.4
MAX_SPEED = 0.07
FORCE = 0.001
GRAVITY = 0.0025

POSITION, VELOCITY = range(2)


@compiled
def reset(state: np.ndarray, layout: None, rng_state: np.ndarray) -> None:
    state[POSITION] = START_LOW + (START_HIGH - START_LOW) * uniform(rng_state)
    state[VELOCITY] = 0.0


@compiled
def step(
    state: np.ndarray, action: int, layout: None, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    acceleration = (action - 1) * FORCE - math.cos(3 * state[POSITION]) * GRAVITY
    velocity = min(max(state[VELOCITY] + acceleration, -MAX_SPEED), MAX_SPEED)
    position = min(max(state[POSITION] + velocity, LEFT_WALL), RIGHT_WALL)
    if position == LEFT_WALL and velocity < 0:
        velocity = 0.0
    state[POSITION], state[VELOCITY] = position, velocity
    reached_flag = position >= FLAG and velocity >= 0
    return -1.0, reached_flag, SUCCESS if reached_flag else 0


@compiled
def observe(state: np.ndarray, layout: None, observation: np.ndarray) -> None:
    observation[POSITION], observation[VELOCITY] = state[POSITION], state[VELOCITY]


class MountainCar(CompiledTask):
    name = "mountaincar"
    builtin_id = "MountainCar-v0"
    max_steps = 200
    layout = None
    action_names = ("left", "stay", "right")
    is_solvable_on_grid = True
    render_fps = 30
    blank_state = np.zeros(2, np.float64)
    spaces = Spaces.flat(
        [
            Dimension(name="position", kind="real", low=LEFT_WALL, high=RIGHT_WALL),
            Dimension(name="velocity", kind="real", low=-MAX_SPEED, high=MAX_SPEED),
        ],
        actions=3,
    )

    def make_gymnasium_env(self, render_mode: str | None = None) -> gymnasium.Env:
        return gymnasium.make(MOUNTAIN_CAR_SPEC, render_mode=render_mode)

    def draw(self, render_state: RenderState) -> np.ndarray:
        return self.draw_with_gymnasium(state=render_state.state)

    def make_policy_grid(self) -> PolicyGrid:
        # Every second point from the second is the centre of a cell.
        positions = np.linspace(LEFT_WALL, RIGHT_WALL, 2 * 108 + 1)[1::2]
        velocities = np.linspace(MAX_SPEED, -MAX_SPEED, 2 * 72 + 1)[1::2]
        observations = np.dstack(np.meshgrid(positions, velocities))
        observations[(observations >= (FLAG, 0)).all(axis=-1)] = np.nan
        layout = PlotLayout(
            inches=(6.6, 4.4),
            subtitle="Greedy: push left (white) or right (black), or coast (dot).",
            extent=(LEFT_WALL, RIGHT_WALL, -MAX_SPEED, MAX_SPEED),
            axis_options={"xlabel": "position", "ylabel": "velocity"},
            annotations=[Annotation((FLAG + RIGHT_WALL) / 2, MAX_SPEED / 2, "flag")],
            marker_stride=4,
        )
        return PolicyGrid(observations, layout)
