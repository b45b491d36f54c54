import numpy as np
import pytest
import torch
from algorithm_helpers import MASKED_SPACES, REAL_SPACES, make_algorithm
from helpers import make_batch, make_small_settings, train_to_completion

from tabdeep.policy.agent import is_finite


def make_ppo(spaces=REAL_SPACES, **overrides):
    """All actions are equally likely, and all values are 0."""
    algorithm = make_algorithm("ppo", spaces, **{"gamma": 0.9, "gae_lambda": 0.5} | overrides)
    algorithm.optimizer.weights.zero_()
    return algorithm


@pytest.mark.parametrize("num_envs", [1, 16])
def test_advantages_bootstrap_at_truncation_only(num_envs):
    algorithm = make_ppo(num_envs=num_envs)
    algorithm.compute_values = torch.clone  # V(s) = s
    batch = make_batch(
        algorithm.spaces,
        observation=[2, 3, 5],
        action=[0, 0, 0],
        reward=[1, 1, 1],
        next_observation=[3, 4, 1000],
        truncated=[0, 1, 0],
        terminated=[0, 0, 1],
    )
    samples = algorithm.compute_advantages(batch.expand(num_envs, 3).clone())
    for key, expected in (("advantage", [2.42, 1.6, -4.0]), ("value_target", [4.42, 4.6, 1.0])):
        assert samples[key].ravel().tolist() == pytest.approx(expected * num_envs, abs=1e-5)


def test_reward_scale_multiplies_the_reward_only():
    algorithm = make_ppo(reward_scale=0.25)
    algorithm.compute_values = torch.clone
    step = {"observation": [1], "action": [0], "reward": [12], "next_observation": [4]}
    samples = algorithm.compute_advantages(make_batch(algorithm.spaces, **step))
    assert samples["advantage"].item() == pytest.approx(0.25 * 12 + 0.9 * 4 - 1)


def test_minibatch_of_one_stays_finite():
    settings = make_small_settings(
        "ppo", num_envs=1, batch_frames=65, minibatch_size=64, frames=260
    )
    algorithm = train_to_completion(**settings).algorithm
    assert is_finite(algorithm.model) and is_finite(algorithm.critic)


def test_equal_advantages_normalize_to_zero():
    algorithm = make_ppo(normalize_advantages=True)
    samples = algorithm.compute_advantages(make_batch(algorithm.spaces, action=[0, 1]))
    assert algorithm.update(samples | {"advantage": torch.full((2, 1), 3.0)})["loss_objective"] == 0


def test_losses_match_values_worked_by_hand():
    algorithm = make_ppo(entropy=0.1, value_weight=0.5, clip=0.2, normalize_advantages=False)
    samples = algorithm.compute_advantages(make_batch(algorithm.spaces, action=[0, 1]))
    samples["action_log_prob"] = torch.tensor([0.25, 0.25]).log()  # a ratio of 2
    samples["advantage"] = torch.tensor([[1.0], [-1.0]])
    samples["value_target"] = torch.tensor([[2.0], [4.0]])
    losses = algorithm.update(samples)
    assert losses["loss_objective"].item() == pytest.approx(-(1.2 - 2) / 2)
    assert losses["loss_critic"].item() == pytest.approx(0.5 * (4 + 16) / 2)
    assert losses["loss_entropy"].item() == pytest.approx(-0.1 * np.log(2))


def test_policy_and_entropy_cover_only_legal_actions():
    algorithm = make_ppo(MASKED_SPACES, entropy=1, normalize_advantages=False)
    masks = [[True, False, True], [False, False, True]]
    batch = make_batch(algorithm.spaces, action=[0, 2], reward=[1, 1], action_mask=masks)
    samples = algorithm.compute_advantages(batch)
    assert samples["action_log_prob"].exp().tolist() == pytest.approx([0.5, 1])
    losses = algorithm.update(samples)
    assert losses["loss_entropy"].item() == pytest.approx(-np.log(2) / 2)
    assert losses["kl_approx"] == 0
    assert algorithm.model.head.bias.sign().tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("value_clip", "squared_errors"), [(None, [4, 4]), (0.5, [6.25, 4]), (2, [4, 4])]
)
def test_value_clip_takes_the_larger_of_clipped_and_unclipped_loss(value_clip, squared_errors):
    algorithm = make_ppo(value_clip=value_clip, value_weight=1)
    samples = algorithm.compute_advantages(make_batch(algorithm.spaces, action=[0, 1]))
    # V moved from -1 to 0. Clipped to 0.5 it is -0.5: errors 2.5 and 1.5, against 2 and 2.
    samples["state_value"] = torch.tensor([[-1.0], [-1.0]])
    samples["value_target"] = torch.tensor([[2.0], [-2.0]])
    assert algorithm.update(samples)["loss_critic"].item() == pytest.approx(sum(squared_errors) / 2)


def test_normalize_rewards_divides_by_the_deviation_of_the_return():
    algorithm = make_ppo(gamma=0.5, normalize_rewards=True)
    batch = make_batch(algorithm.spaces, action=[0] * 3, reward=[2] * 3, terminated=[0, 1, 0])
    scaled = algorithm.scale_rewards(batch)
    assert scaled.ravel().tolist() == pytest.approx([2 / np.std([2, 3, 2])] * 3)
