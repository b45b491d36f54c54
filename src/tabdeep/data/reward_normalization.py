"""Scaling rewards by running statistics of the discounted return."""

import numpy as np
import torch

from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models.normalization import MAX_DEVIATION, RunningNormalizer
from tabdeep.utils.stateful import Stateful


@compiled
def _accumulate_returns(
    rewards: np.ndarray,
    done: np.ndarray,
    gamma: float,
    running_returns: np.ndarray,
    returns: np.ndarray,
) -> None:
    num_envs, num_steps, _ = rewards.shape
    for env_index in range(num_envs):
        for step in range(num_steps):
            value = gamma * running_returns[env_index] + rewards[env_index, step, 0]
            returns[env_index, step, 0] = value
            running_returns[env_index] = 0.0 if done[env_index, step, 0] else value


@compiled
def _invert_root_mean_square(mean: np.ndarray, variance: np.ndarray, result: np.ndarray) -> None:
    mean_square = variance[0] + mean[0] ** 2
    result[0] = mean_square**-0.5 if mean_square else 1.0


class RewardNormalizer(Stateful):
    """Keeps statistics of R ← gamma R + r, which restarts with each episode.

    Attributes:
        inverse_scale: One over the root mean square of R. It brings Q-values near 1.
    """

    checkpoint_fields = {
        "carried": "running_returns",
        "returns": "return_statistics",
        "inverse_size": "inverse_scale",
    }

    def __init__(self, num_envs: int, gamma: float, device: str = "cpu") -> None:
        self.gamma = gamma
        self.running_returns = np.zeros(num_envs)
        self.return_statistics = RunningNormalizer(1)
        self.inverse_scale = torch.ones(1, device=device)
        self.cpu_inverse_scale = torch.ones(1)

    def update_statistics(self, rewards: torch.Tensor, done: torch.Tensor) -> None:
        """Both arguments have the shape [num_envs, num_steps, 1]."""
        returns, statistics = (
            torch.empty(rewards.shape, dtype=torch.float64),
            self.return_statistics,
        )
        get_cached_kernel(_accumulate_returns)(
            rewards, done, self.gamma, self.running_returns, returns
        )
        statistics.update_statistics(returns)
        get_cached_kernel(_invert_root_mean_square)(
            statistics.mean, statistics.variance, self.cpu_inverse_scale
        )
        self.inverse_scale.copy_(self.cpu_inverse_scale)

    def __call__(self, rewards: torch.Tensor, done: torch.Tensor) -> torch.Tensor:
        """Update the statistics, and return `rewards` over the standard deviation of R, clipped."""
        self.update_statistics(rewards, done)
        # Subtracting the mean would change which policy is optimal.
        return (rewards * self.return_statistics.factor).clamp(-MAX_DEVIATION, MAX_DEVIATION)
