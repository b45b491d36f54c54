"""CartPole-v1: balance a pole on a cart, by pushing left (action 0) or right (action 1).

The equations and constants are those of Gymnasium's environment, with Euler integration.
"""

import math
from typing import Any

import numpy as np

from tabdeep.envs.compiled import RenderState
from tabdeep.envs.compiled_gymnasium import CompiledGymnasiumTask
from tabdeep.jit import compiled
from tabdeep.streams import uniform

GRAVITY, FORCE, TIME_STEP = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
MAX_POSITION, MAX_ANGLE = 2.4, math.radians(12)
START_RANGE = 0.05

POSITION, VELOCITY, ANGLE, ANGULAR_VELOCITY = range(4)

Rewards = tuple[float, float]  # for a step that continues the episode, and one that ends it


@compiled
def reset(state: np.ndarray, rewards: Rewards, rng_state: np.ndarray) -> None:
    for index in range(len(state)):
        state[index] = START_RANGE * (2 * uniform(rng_state) - 1)


@compiled
def step(
    state: np.ndarray, action: int, rewards: Rewards, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    sine, cosine = math.sin(state[ANGLE]), math.cos(state[ANGLE])
    force = FORCE if action == 1 else -FORCE
    pole_moment = POLE_MASS * HALF_LENGTH
    drive = (force + pole_moment * state[ANGULAR_VELOCITY] ** 2 * sine) / TOTAL_MASS
    effective_length = HALF_LENGTH * (4 / 3 - POLE_MASS * cosine**2 / TOTAL_MASS)
    angular_acceleration = (GRAVITY * sine - cosine * drive) / effective_length
    acceleration = drive - pole_moment * angular_acceleration * cosine / TOTAL_MASS

    state[POSITION] += TIME_STEP * state[VELOCITY]
    state[VELOCITY] += TIME_STEP * acceleration
    state[ANGLE] += TIME_STEP * state[ANGULAR_VELOCITY]
    state[ANGULAR_VELOCITY] += TIME_STEP * angular_acceleration
    terminated = abs(state[POSITION]) > MAX_POSITION or abs(state[ANGLE]) > MAX_ANGLE
    return rewards[1] if terminated else rewards[0], terminated, 0


@compiled
def observe(state: np.ndarray, rewards: Rewards, observation: np.ndarray) -> None:
    for index in range(len(state)):
        observation[index] = state[index]


class CartPole(CompiledGymnasiumTask):
    blank_state = np.zeros(4, np.float64)
    action_names = ("left", "right")
    observation_names = ("cart position", "cart velocity", "pole angle", "pole angular velocity")
    reports_success = False

    def read_layout(self, env: Any) -> Rewards:
        return (0.0, -1.0) if env._sutton_barto_reward else (1.0, 1.0)

    def draw(self, render_state: RenderState) -> np.ndarray:
        return self.draw_with_gymnasium(state=render_state.state)
