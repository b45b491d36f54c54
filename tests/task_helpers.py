"""Stepping tasks directly, without an agent."""

import numpy as np

from tabdeep.envs.vector import TransitionBuffer
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states


def start_envs(task, num_envs, seed=0):
    """Return environments at the start of their episodes, and a buffer for one step."""
    envs = task.make_vector_env(num_envs, task.max_steps)
    envs.restart(create_rng_states(seed, RngPhase.TRAINING, RngConsumer.TASK, num_envs))
    return envs, TransitionBuffer.empty(num_envs, 1, task.spaces)


def play_episodes(task, policy, count, seed=0):
    """Return the returns, lengths and event flags of `count` episodes under `policy`."""
    envs, batch = start_envs(task, count, seed)
    returns, lengths, events = np.zeros(count), np.zeros(count, int), np.zeros(count, int)
    while envs.active.any():
        batch.action[:, 0] = policy(envs.observation)
        envs.step(batch, 0)
        returns += batch.reward[:, 0] * envs.active
        lengths += envs.active
        events |= batch.events[:, 0] * envs.active
        envs.active &= ~batch.done[:, 0]
    return returns, lengths, events
