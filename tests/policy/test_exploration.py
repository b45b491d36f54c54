from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tensordict import TensorDict

from tabdeep.policy import Rule
from tabdeep.policy.exploration import Policy
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states

NUM_ENVS = 40_000


def make_policy(rule, preferences, epsilon=0.0, max_hold=1, num_envs=NUM_ENVS):
    inference = SimpleNamespace(
        action_count=len(preferences),
        discretizer=None,
        compute_outputs=lambda rows: torch.tensor(preferences).float().repeat(len(rows), 1),
    )
    rng_states = create_rng_states(0, RngPhase.TRAINING, RngConsumer.POLICY, num_envs)
    policy = Policy(inference, rule, rng_states, max_hold)
    policy.epsilon = epsilon
    return policy


def select_actions(policy, mask=(), episode_step=1):
    num_envs = len(policy.rng_states)
    envs = SimpleNamespace(
        observation=np.zeros((num_envs, 1), np.float32),
        action_mask=np.tile(np.array(mask, bool), (num_envs, 1)),
        episode_steps=np.full(num_envs, episode_step),
    )
    batch = SimpleNamespace(action=np.zeros((num_envs, 1), np.int64))
    policy.act(envs, batch, 0)
    return batch.action[:, 0]


@pytest.mark.parametrize(
    ("rule", "preferences", "mask", "epsilon", "expected"),
    [
        (Rule.EPSILON_GREEDY, [1, 5, 5, 0], (), 0.2, [0.05, 0.45, 0.45, 0.05]),
        (Rule.EPSILON_GREEDY, [0, 0, 0, 0], (), 0.0, [0.25] * 4),
        (Rule.GREEDY, [1, 5, 5, 0], (), 0.2, [0, 1, 0, 0]),
        (Rule.SOFTMAX, 1000 + np.log([1, 2, 3, 4]), (), 0.0, [0.1, 0.2, 0.3, 0.4]),
        (Rule.EPSILON_GREEDY, [9, 5, 5, 0], (0, 1, 1, 1), 0.3, [0, 0.45, 0.45, 0.1]),
        (Rule.EPSILON_GREEDY, [5, 5, 5, 5], (1, 0, 1, 0), 0.0, [0.5, 0, 0.5, 0]),
        (Rule.EPSILON_GREEDY, [1, 2, 3, 4], (0, 1, 0, 1), 1.0, [0, 0.5, 0, 0.5]),
        (Rule.GREEDY, [9, 8, 1, 2], (0, 0, 1, 1), 0.0, [0, 0, 0, 1]),
        (Rule.SOFTMAX, [0, 1000, np.log(3), 5], (1, 0, 1, 0), 0.0, [0.25, 0, 0.75, 0]),
    ],
)
def test_action_probabilities(rule, preferences, mask, epsilon, expected):
    actions = select_actions(make_policy(rule, preferences, epsilon), mask)
    assert np.bincount(actions, minlength=4) / NUM_ENVS == pytest.approx(expected, abs=0.008)


@pytest.mark.parametrize(("episode_step", "expected"), [(1, 3 / 4 + 1 / 4 / 4), (0, 1 / 4)])
def test_exploratory_action_is_held_until_reset(episode_step, expected):
    policy = make_policy(Rule.EPSILON_GREEDY, [0] * 4, epsilon=1.0, max_hold=4)
    first, second = (select_actions(policy, episode_step=episode_step) for _ in range(2))
    assert np.mean(first == second) == pytest.approx(expected, abs=0.008)


@pytest.mark.parametrize("rule", Rule)
@given(
    preferences=st.lists(st.floats(width=32), min_size=5, max_size=5),
    masks=st.lists(st.lists(st.booleans(), min_size=5, max_size=5).filter(any), max_size=6),
)
def test_selected_action_is_legal(rule, preferences, masks):
    policy = make_policy(rule, preferences, epsilon=0.5, max_hold=10, num_envs=64)
    for mask in masks:
        assert np.array(mask)[select_actions(policy, mask)].all()


@pytest.mark.parametrize("rule", Rule)
def test_all_true_mask_selects_the_unmasked_actions(rule):
    masked, unmasked = (make_policy(rule, [1, 2, 2], 0.5, 3, num_envs=64) for _ in range(2))
    for _ in range(5):
        assert np.array_equal(select_actions(masked, [1, 1, 1]), select_actions(unmasked))


def test_next_action_is_legal_and_is_taken_next():
    policy, mask = make_policy(Rule.EPSILON_GREEDY, [9, 1, 2], 0.5, num_envs=64), [0, 1, 1]
    next_columns = {
        "observation": torch.zeros(64, 1, 1),
        "done": torch.zeros(64, 1, 1, dtype=torch.bool),
        "action_mask": torch.tensor(mask).bool().repeat(64, 1, 1),
    }
    batch = TensorDict(action=torch.zeros(64, 1).long(), next=next_columns, batch_size=[64, 1])
    next_actions = policy.select_next_actions(batch)[:, 0].tolist()
    assert set(next_actions) == {1, 2}
    assert select_actions(policy, mask).tolist() == next_actions
