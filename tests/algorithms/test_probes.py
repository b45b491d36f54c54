"""Tiny tasks that each need one skill, for every algorithm with its default model."""

import numpy as np
import pytest
from helpers import ALGORITHMS, make_small_settings, train_to_completion

pytestmark = pytest.mark.parametrize("algo", ALGORITHMS)
NETWORK = {"learning_rate": 0.02, "normalize_rewards": False}
OVERRIDES = {
    "dqn": NETWORK | {"target_every": 64, "updates": 4},
    "ppo": NETWORK,
    "reinforce": NETWORK | {"width": 16, "batch_frames": 32},
}


def train_on_probe(algo, task, **overrides):
    settings = {"env": f"mock_envs:{task}-v0", "frames": 2560, "gamma": 0.5, "eval_episodes": 0}
    settings |= OVERRIDES.get(algo, {"learning_rate": 0.3}) | overrides
    return train_to_completion(**make_small_settings(algo, **settings))


def compute_values(trainer):
    return trainer.algorithm.compute_state_values(np.array([[0], [1]], np.float32)).tolist()


def test_value_depends_on_observation(algo):
    trainer = train_on_probe(algo, "ValueByObservation")
    assert compute_values(trainer) == pytest.approx([-1, 1], abs=0.05)


def test_later_reward_is_discounted(algo):
    trainer = train_on_probe(algo, "DelayedReward")
    assert compute_values(trainer) == pytest.approx([0.5, 1], abs=0.05)


def test_truncation_bootstraps(algo):
    trainer = train_on_probe(algo, "Endless", max_steps=2)
    assert compute_values(trainer)[0] == pytest.approx(1 / (1 - 0.5), abs=0.05)


def test_action_depends_on_observation(algo):
    assert train_on_probe(algo, "ActionByObservation").agent.act([0, 1]).tolist() == [1, 0]
