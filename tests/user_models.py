"""A user's own modules, and a task for them."""

import numpy as np
from torch import nn

from tabdeep.envs.compiled import CompiledTask
from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.jit import compiled
from tabdeep.streams import randint


class Network(nn.Module):
    def __init__(self, observation_size, output_size):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(observation_size, 16),
            nn.BatchNorm1d(16),
            nn.Dropout(0.05),
            nn.Tanh(),
            nn.LazyLinear(output_size),
        )

    def forward(self, observations):
        return self.layers(observations)


class WrongShape(nn.Linear):
    def forward(self, observations):
        return super().forward(observations).sum(-1)


@compiled
def reset(state, layout, rng_state):
    state[0], state[1] = randint(rng_state, 4), 0


@compiled
def step(state, action, layout, rng_state):
    if action == 2:
        raise ValueError("the action is illegal")
    reward = 0.0 if action == state[0] // 2 else -1.0
    state[0], state[1] = randint(rng_state, 4), state[1] + 1
    return reward, state[1] == 3, 0


@compiled
def observe(state, layout, observation):
    observation[0] = state[0] - 1.5


@compiled
def mask_actions(state, layout, action_mask):
    action_mask[2] = False


class SignTask(CompiledTask):
    """Three steps. Action 1 is right for an observation above 0, and 0 below. 2 is illegal."""

    name, max_steps, layout = "sign", 10, 0
    blank_state = np.zeros(2, np.int64)
    # With a probed range, a table holds only the states that it visits.
    spaces = Spaces.flat(
        [Dimension(name="x", kind="real", low=None, high=None, observed_range=(-1, 1))], actions=3
    )
