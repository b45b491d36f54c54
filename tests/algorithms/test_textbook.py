"""The `textbook` preset against plain loops of the book's rules, on the same transitions."""

from typing import NamedTuple

import numpy as np
import pytest
import torch
from helpers import make_trainer

from tabdeep.algorithms.dyna_q import DynaQ

ALPHA, GAMMA, EPSILON = 0.3, 0.9, 0.3
WINDY = {"env": "windy-gridworld", "max_steps": 30}
CAR = {"env": "mountaincar", "model": "tiles", "max_steps": 40, "bins": 8, "tilings": 8}


class Step(NamedTuple):
    state: list  # the active features
    action: int
    reward: float
    next_state: list
    next_action: int
    terminated: bool
    done: bool


def get_features(observation, task):
    if task is WINDY:
        return [int(observation[0] * 10 + observation[1])]
    x, y = (observation[0] + 1.2) / 1.8 * 8, (observation[1] + 0.07) / 0.14 * 8
    return [t * 81 + int(x + t / 8) * 9 + int(y + 3 * t % 8 / 8) for t in range(8)]


def run_textbook(task, **settings):
    """Train for 240 frames, and return the algorithm and its transitions."""
    settings = {"learning_rate": ALPHA, "gamma": GAMMA, "frames": 240} | task | settings
    settings |= {} if settings["algo"] == "reinforce" else {"epsilon": EPSILON}
    trainer = make_trainer(preset="textbook", **settings)
    algorithm, steps, next_actions = trainer.algorithm, [], [None]
    select_next_actions = algorithm.policy.select_next_actions

    def record_next_action(batch):
        next_actions[0] = select_next_actions(batch)
        return next_actions[0]

    algorithm.policy.select_next_actions = record_next_action
    for batch in trainer.collector:
        algorithm.learn(batch)
        frame = batch[0, 0]
        state, next_state = (
            get_features(part["observation"].tolist(), task) for part in (frame, frame["next"])
        )
        reward, *flags = (frame["next", key].item() for key in ("reward", "terminated", "done"))
        next_action = None if next_actions[0] is None else next_actions[0].item()
        steps.append(Step(state, frame["action"].item(), reward, next_state, next_action, *flags))
    return algorithm, steps


def compute_next_value(algo, weights, step):
    values = weights[step.next_state].sum(0)
    if step.terminated:
        return 0.0
    if algo == "sarsa":
        return values[step.next_action]
    epsilon = 0 if algo == "qlearning" else EPSILON
    return (1 - epsilon) * values.max() + epsilon * values.mean()


def move_towards(weights, step, target):
    error = target - weights[step.state, step.action].sum()
    weights[step.state, step.action] += ALPHA / len(step.state) * error


def iterate_returns(steps, n):
    """Yield each update of the n-step box in section 7.2: its step, rewards and last step."""
    episode = []
    for step in steps:
        episode.append(step)
        first = len(episode) - n
        for tau in range(max(first, 0), len(episode) if step.done else first + 1):
            rewards = [later.reward for later in episode[tau:]]
            total = sum(GAMMA**k * reward for k, reward in enumerate(rewards))
            yield episode[tau], total, GAMMA ** len(rewards), step
        episode = [] if step.done else episode


def assert_weights_equal(model, expected):
    assert np.count_nonzero(expected) > 10
    np.testing.assert_allclose(model.weight.detach(), expected, atol=2e-5)


@pytest.mark.parametrize(
    ("algo", "n_step", "task"),
    [
        *((algo, 1, WINDY) for algo in ("qlearning", "sarsa", "expected-sarsa")),
        ("qlearning", 3, WINDY),
        ("sarsa", 1, CAR),
        ("sarsa", 8, CAR),
        ("monte-carlo", None, WINDY),
    ],
)
def test_n_step_rule_matches_plain_loop(algo, n_step, task):
    algorithm, steps = run_textbook(task, algo=algo, **({"n_step": n_step} if n_step else {}))
    weights = np.zeros(algorithm.model.weight.shape)
    for step, total, discount, last in iterate_returns(steps, n_step or 10**9):
        move_towards(weights, step, total + discount * compute_next_value(algo, weights, last))
    assert_weights_equal(algorithm.model, weights)


@pytest.mark.parametrize(("algo", "task"), [("sarsa", WINDY), ("sarsa", CAR), ("qlearning", WINDY)])
def test_replacing_traces_match_plain_loop(algo, task):
    algorithm, steps = run_textbook(task, algo=algo, trace_decay=0.8)
    weights, traces = np.zeros((2, *algorithm.model.weight.shape))
    for step in steps:
        values = weights[step.state].sum(0)
        if algo == "qlearning" and values[step.action] < values.max() - 1e-9:
            traces[:] = 0
        error = step.reward + GAMMA * compute_next_value(algo, weights, step) - values[step.action]
        traces[step.state, step.action] = 1
        weights += ALPHA / len(step.state) * error * traces
        traces *= 0 if step.done else GAMMA * 0.8
    assert_weights_equal(algorithm.model, weights)


def test_dyna_q_matches_plain_loop_and_plans_uniformly_over_visited_pairs(monkeypatch):
    planned = []

    def plan(self):
        samples = self.sample_model.sample(1)
        planned.append((*get_features(samples["observation"][0], WINDY), samples["action"].item()))
        self.update(samples)

    monkeypatch.setattr(DynaQ, "plan", plan)
    algorithm, steps = run_textbook(WINDY, algo="dyna-q", planning_steps=3)
    weights, model, ranks = np.zeros((70, 4)), {}, []
    for index, step in enumerate(steps):
        model[*step.state, step.action] = step
        pairs = planned[3 * index : 3 * index + 3]
        ranks += [(list(model).index(pair) + 0.5) / len(model) for pair in pairs]
        for sample in (step, *(model[pair] for pair in pairs)):
            target = sample.reward + GAMMA * compute_next_value("qlearning", weights, sample)
            move_towards(weights, sample, target)
    assert_weights_equal(algorithm.model, weights)
    assert len(ranks) == 720
    assert np.quantile(ranks, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.06)


def test_reinforce_matches_plain_loop():
    algorithm, steps = run_textbook(WINDY, algo="reinforce", model="table")
    logits, values = np.zeros((70, 4)), np.zeros((70, 1))
    for step, total, discount, last in iterate_returns(steps, 10**9):
        bootstrap = 0 if last.terminated else discount * values[last.next_state].item()
        error = total + bootstrap - values[step.state].item()
        values[step.state] += ALPHA * error
        probabilities = torch.from_numpy(logits[step.state]).softmax(-1).numpy()
        logits[step.state] += ALPHA * error * (np.eye(4)[step.action] - probabilities)
    assert_weights_equal(algorithm.critic, values)
    assert_weights_equal(algorithm.model, logits)
