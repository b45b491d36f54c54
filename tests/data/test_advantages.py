import pytest
import torch
from helpers import make_small_settings

from tabdeep.config import load_settings
from tabdeep.data.advantages import make_advantage_estimator


@pytest.mark.parametrize(
    ("gamma", "gae_lambda", "expected"),
    [(0.5, 0.0, [1.5, 2.0]), (0.0, 0.9, [0.5, 1.0]), (0.5, 1e-9, [1.5, 2.0])],
)
def test_advantage_without_decay_is_td_error(gamma, gae_lambda, expected):
    settings = make_small_settings("ppo", num_envs=1, frames=64, gamma=gamma, gae_lambda=gae_lambda)
    not_done = torch.zeros(1, 2, 1, dtype=torch.bool)
    columns = {
        "state_value": torch.tensor([[[0.5], [2.0]]]),
        ("next", "state_value"): torch.tensor([[[2.0], [2.0]]]),
        ("next", "reward"): torch.tensor([[[1.0], [3.0]]]),
        ("next", "done"): not_done,
        ("next", "terminated"): not_done,
    }
    advantages = make_advantage_estimator(load_settings(settings))(columns)["advantage"]
    assert advantages.flatten().tolist() == pytest.approx(expected)
