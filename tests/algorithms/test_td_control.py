"""The shared TD update and each v(s'), against values worked by hand."""

import numpy as np
import pytest
import torch
from algorithm_helpers import MASKED_SPACES, make_algorithm
from helpers import are_tensors_equal, make_batch, make_small_settings, train_to_completion

from tabdeep.algorithms.base import flatten_transitions

BY_HAND = {"gamma": 0.9, "learning_rate": 0.5, "epsilon": 0.2}
STEP = {"observation": [0], "action": [0], "reward": [-1], "next_observation": [1]}


def update_once(algorithm, next_action=0, **columns):
    """Return Q(0, 0) after a transition from state 0 to 1 with the reward -1."""
    samples = flatten_transitions(make_batch(algorithm.spaces, **STEP, **columns), algorithm.spaces)
    algorithm.update_values(samples | {"next_action": torch.tensor([next_action])})
    return algorithm.model.weight[0, 0].item()


@pytest.mark.parametrize(
    ("algo", "next_value"), [("qlearning", 10), ("sarsa", 2), ("expected-sarsa", 8 + 0.2 * 6)]
)
@pytest.mark.parametrize("terminated", [False, True])
def test_truncation_bootstraps_and_termination_does_not(algo, next_value, terminated):
    algorithm = make_algorithm(algo, **BY_HAND)
    algorithm.model.weight.data[1] = torch.tensor([2.0, 10.0])
    actual = update_once(algorithm, truncated=[True], terminated=[terminated])
    assert actual == pytest.approx(0.5 * (-1 + (0 if terminated else 0.9 * next_value)))


@pytest.mark.parametrize(("algo", "next_value"), [("qlearning", -2), ("expected-sarsa", -2.4)])
def test_next_value_ignores_illegal_actions(algo, next_value):
    algorithm = make_algorithm(algo, MASKED_SPACES, **BY_HAND)
    algorithm.model.weight.data[1] = torch.tensor([-2.0, 1000.0, -6.0])
    actual = update_once(algorithm, next_action_mask=[True, False, True])
    assert actual == pytest.approx(0.5 * (-1 + 0.9 * next_value))


@pytest.mark.parametrize(("sign", "expected"), [(1, [0.85, 0]), (-1, [0, 0.4])])
def test_double_q_selects_with_one_estimate_and_evaluates_with_the_other(sign, expected):
    algorithm = make_algorithm("double-q", MASKED_SPACES, **BY_HAND)
    first, second = torch.tensor([[2.0, 10.0, 500.0], [7.0, 3.0, 900.0]])
    mean, half_difference = algorithm.model.weight.data, algorithm.half_difference.weight.data
    mean[1], half_difference[1] = (first + second) / 2, (first - second) / 2
    batch = make_batch(algorithm.spaces, **STEP, next_action_mask=[True, True, False])
    algorithm.update(algorithm.prepare_batch(batch) | {"sign": torch.full((1, 1), float(sign))})
    actual = [mean[0, 0] + half_difference[0, 0], mean[0, 0] - half_difference[0, 0]]
    assert actual == pytest.approx(expected)


def test_repeated_pair_moves_towards_its_mean_target_without_overshoot():
    algorithm = make_algorithm("qlearning", **BY_HAND)
    columns = {"action": [0, 0, 1, 0], "reward": [2, 4, 8, 6], "terminated": [True] * 4}
    algorithm.learn(make_batch(algorithm.spaces, **columns))
    assert algorithm.model.weight.tolist() == [[(1 - 0.5**3) * 4, 0.5 * 8], [0, 0]]


def test_traces_of_a_wide_batch_do_not_overshoot():
    algorithm = make_algorithm("sarsa", gamma=1, trace_decay=1, learning_rate=0.5, num_envs=8)
    columns = {"observation": [0, 1], "action": [0, 0], "reward": [0, 8], "terminated": [0, 1]}
    batch = make_batch(algorithm.spaces, **columns).expand(8, 2).clone()
    algorithm.learn(batch)
    # Eight traces pass δ = 8 back to state 0. With the step α each, it would reach 32.
    assert algorithm.model.weight[:, 0].tolist() == [8, 8 * (1 - 0.5**8)]


@pytest.mark.parametrize("algo", ["qlearning", "sarsa", "expected-sarsa"])
def test_reward_scale_multiplies_the_reward_only(algo):
    algorithm = make_algorithm(
        algo, gamma=0.5, learning_rate=0.5, reward_scale=0.25, initial_value=4
    )
    algorithm.learn(make_batch(algorithm.spaces, action=[0], reward=[24], next_observation=[1]))
    # The target is 0.25 * 24 + 0.5 * 4 = 8, and Q moves half of the way from 4.
    assert algorithm.model.weight[0].tolist() == [6, 4]


def test_learning_rate_power_shapes_the_step_size():
    settings = {"learning_rate": 0.8, "final_learning_rate": 0, "learning_rate_power": 2}
    trainer = train_to_completion(**make_small_settings("qlearning", frames=256, **settings))
    actual = [row["learning_rate"] for row in trainer.metric_log.rows]
    assert actual == pytest.approx([0.45, 0.2, 0.05, 0])


@pytest.mark.parametrize("hold", [1, 5])
def test_sarsa_takes_the_action_that_it_bootstrapped_from(hold):
    settings = make_small_settings("sarsa", batch_frames=12, hold=hold, max_steps=10, epsilon=0.5)
    trainer = train_to_completion(**settings | {"algo": "algorithm_helpers:RecordingSarsa"})
    taken, assumed, done = (
        np.concatenate([samples[key].view(4, -1) for samples in trainer.algorithm.batches], axis=1)
        for key in ("action", "next_action", ("next", "done"))
    )
    is_equal = assumed[:, :-1] == taken[:, 1:]
    assert is_equal[~done[:, :-1]].all() and not is_equal[done[:, :-1]].all()


@pytest.mark.parametrize(
    "variant",
    [
        {"algo": "dyna-q", "planning_steps": 0},
        {"model": "tiles", "tilings": 1},
        {"trace_decay": 1e-9},
    ],
    ids=str,
)
def test_degenerate_variant_equals_one_step_table_q_learning(variant):
    settings = {"env": "mountaincar", "preset": "textbook", "frames": 300, "max_steps": 50}
    settings |= {"algo": "qlearning", "bins": 8, "learning_rate": 0.5, "epsilon": 0.1}
    expected, actual = (
        train_to_completion(**settings | overrides, eval_episodes=0).agent.model.state_dict()
        for overrides in ({}, variant)
    )
    assert expected["weight"].any() and are_tensors_equal(actual, expected)
