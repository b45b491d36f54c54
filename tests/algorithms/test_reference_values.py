"""Sutton and Barto's experiments, against the statistics of independent plain loops."""

import numpy as np
import pytest
from helpers import train_to_completion

SEED_COUNT = 3
CLIFF = {"env": "cliffwalking"}
WINDY = {"env": "windy-gridworld", "algo": "sarsa"}
MAZE = {"env": "dyna-maze", "algo": "dyna-q", "gamma": 0.95, "episodes": 10}
CAR = {"env": "mountaincar", "algo": "sarsa", "model": "tiles", "episodes": 50}
# Settings, the episodes' column, the first episode counted, the mean and its sd between runs.
REFERENCES = [
    (CLIFF | {"algo": "qlearning"}, "return", 401, -50.2, 7.2),
    (CLIFF | {"algo": "sarsa"}, "return", 401, -27.1, 6.6),
    (CLIFF | {"algo": "expected-sarsa"}, "return", 401, -20.8, 2.0),
    (WINDY, "length", 1, 48.5, 1.3),
    (WINDY | {"trace_decay": 0.9}, "length", 1, 35.4, 2.4),
    (MAZE | {"planning_steps": 50}, "length", 3, 17.0, 1.9),
    (CAR, "length", 1, 277, 4.4),
    (CAR | {"trace_decay": 0.9}, "length", 1, 210, 7.9),
]


def run_textbook(settings, seed):
    trainer = train_to_completion(**settings, preset="textbook", eval_episodes=0, seed=seed)
    return trainer.episode_log.state_dict()["kept"]


@pytest.mark.parametrize(("settings", "column", "first_episode", "mean", "sd"), REFERENCES, ids=str)
def test_textbook_run_matches_reference_within_sampling_error(
    settings, column, first_episode, mean, sd
):
    runs = [run_textbook(settings, seed)[column][first_episode - 1 :] for seed in range(SEED_COUNT)]
    assert np.mean(runs) == pytest.approx(mean, abs=3 * sd / SEED_COUNT**0.5)


def test_double_q_avoids_the_maximization_bias_of_q_learning():
    """An episode that goes left has two steps. Q-learning's share of them peaks near 0.94."""

    def compute_left_rate(algo):
        settings = {"env": "maximization-bias", "algo": algo, "episodes": 40}
        return np.mean([run_textbook(settings, seed)["length"][15:] == 2 for seed in range(6)])

    assert compute_left_rate("qlearning") > 0.75 and compute_left_rate("double-q") < 0.6
