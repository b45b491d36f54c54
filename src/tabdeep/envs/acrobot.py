"""Acrobot-v1: swing the tip of a two-link pendulum above a line, with a torque at its elbow.

The equations are those of Sutton and Barto (1998), section 11.3, integrated as in Gymnasium with
one Runge-Kutta step. Both links have unit mass, length and moment of inertia, and their centres
of mass are halfway along. The actions 0, 1 and 2 apply the torques -1, 0 and 1.
"""

import math

import numpy as np

from tabdeep.envs.compiled import RenderState
from tabdeep.envs.compiled_gymnasium import CompiledGymnasiumTask
from tabdeep.jit import compiled
from tabdeep.streams import uniform

GRAVITY, TIME_STEP = 9.8, 0.2
MAX_SHOULDER_SPEED, MAX_ELBOW_SPEED = 4 * math.pi, 9 * math.pi
GOAL_HEIGHT = 1.0
START_RANGE = 0.1

SHOULDER, ELBOW, SHOULDER_SPEED, ELBOW_SPEED = range(4)

Vector = tuple[float, float, float, float]  # a state, or its time derivative


@compiled
def reset(state: np.ndarray, layout: None, rng_state: np.ndarray) -> None:
    for index in range(len(state)):
        state[index] = START_RANGE * (2 * uniform(rng_state) - 1)


@compiled
def step(
    state: np.ndarray, action: int, layout: None, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    start, torque = (state[0], state[1], state[2], state[3]), action - 1.0
    k1 = _compute_derivative(start, torque)
    k2 = _compute_derivative(_add_scaled(start, k1, TIME_STEP / 2), torque)
    k3 = _compute_derivative(_add_scaled(start, k2, TIME_STEP / 2), torque)
    k4 = _compute_derivative(_add_scaled(start, k3, TIME_STEP), torque)
    for index in range(len(state)):
        state[index] += TIME_STEP / 6 * (k1[index] + 2 * k2[index] + 2 * k3[index] + k4[index])

    for index in (SHOULDER, ELBOW):
        state[index] = (state[index] + math.pi) % math.tau - math.pi
    state[SHOULDER_SPEED] = min(max(state[SHOULDER_SPEED], -MAX_SHOULDER_SPEED), MAX_SHOULDER_SPEED)
    state[ELBOW_SPEED] = min(max(state[ELBOW_SPEED], -MAX_ELBOW_SPEED), MAX_ELBOW_SPEED)
    tip_height = -math.cos(state[SHOULDER]) - math.cos(state[SHOULDER] + state[ELBOW])
    terminated = tip_height > GOAL_HEIGHT
    return 0.0 if terminated else -1.0, terminated, 0


@compiled
def observe(state: np.ndarray, layout: None, observation: np.ndarray) -> None:
    observation[0], observation[1] = math.cos(state[SHOULDER]), math.sin(state[SHOULDER])
    observation[2], observation[3] = math.cos(state[ELBOW]), math.sin(state[ELBOW])
    observation[4], observation[5] = state[SHOULDER_SPEED], state[ELBOW_SPEED]


@compiled
def _compute_derivative(state: Vector, torque: float) -> Vector:
    """The names d1, d2, phi1 and phi2 are those of the book."""
    shoulder, elbow, shoulder_speed, elbow_speed = state
    sine, cosine = math.sin(elbow), math.cos(elbow)
    d1, d2 = 3.5 + cosine, 1.25 + cosine / 2
    phi2 = GRAVITY / 2 * math.sin(shoulder + elbow)
    coriolis = sine * elbow_speed * (elbow_speed / 2 + shoulder_speed)
    phi1 = 1.5 * GRAVITY * math.sin(shoulder) - coriolis + phi2
    elbow_torque = torque + d2 / d1 * phi1 - sine * shoulder_speed**2 / 2 - phi2
    elbow_acceleration = elbow_torque / (1.25 - d2**2 / d1)
    shoulder_acceleration = -(d2 * elbow_acceleration + phi1) / d1
    return shoulder_speed, elbow_speed, shoulder_acceleration, elbow_acceleration


@compiled
def _add_scaled(x: Vector, y: Vector, scale: float) -> Vector:
    return x[0] + scale * y[0], x[1] + scale * y[1], x[2] + scale * y[2], x[3] + scale * y[3]


class Acrobot(CompiledGymnasiumTask):
    blank_state = np.zeros(4, np.float64)
    action_names = ("left", "stay", "right")
    observation_names = (
        *("cos(shoulder)", "sin(shoulder)", "cos(elbow)", "sin(elbow)"),
        *("shoulder speed", "elbow speed"),
    )
    reports_success = False

    def draw(self, render_state: RenderState) -> np.ndarray:
        return self.draw_with_gymnasium(state=render_state.state)
