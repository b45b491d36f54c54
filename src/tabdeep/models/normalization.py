"""Standardizing features by fixed or running statistics."""

import math

import numpy as np
import torch
from torch import nn

from tabdeep.envs.spaces import Dimension
from tabdeep.jit import compiled, get_cached_kernel

# Under running statistics, an outlier counts as at most this many standard deviations.
MAX_DEVIATION = 10.0
VARIANCE_EPSILON = 1e-12


class RunningNormalizer(nn.Module):
    """Subtracts a mean and divides by a standard deviation, which only `update_statistics` changes.

    Args:
        feature_count: The size of the inputs' last dimension.
        method: A value of the setting `scale_inputs`.
    """

    count: torch.Tensor
    mean: torch.Tensor
    variance: torch.Tensor
    shift: torch.Tensor
    factor: torch.Tensor

    def __init__(self, feature_count: int, method: str = "running") -> None:
        super().__init__()
        self.method, self.is_running = method, method == "running"
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(feature_count, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(feature_count, dtype=torch.float64))
        self.register_buffer("shift", torch.zeros(feature_count))
        self.register_buffer("factor", torch.ones(feature_count))

    @classmethod
    def from_dimensions(cls, dimensions: list[Dimension], method: str) -> "RunningNormalizer":
        """Start from the statistics of a uniform distribution over each dimension's range."""
        normalizer = cls(len(dimensions), method)
        if method != "none" and dimensions:
            moments = torch.tensor(list(map(_compute_moments, dimensions)), dtype=torch.float64)
            normalizer.mean.copy_(moments[:, 0])
            normalizer.variance.copy_(moments[:, 1])
        normalizer.shift.copy_(normalizer.mean)
        normalizer.factor.copy_((normalizer.variance + VARIANCE_EPSILON).rsqrt())
        return normalizer

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.method == "none":
            return features
        scaled = (features - self.shift) * self.factor
        return scaled.clamp(-MAX_DEVIATION, MAX_DEVIATION) if self.is_running else scaled

    def update_statistics(self, samples: torch.Tensor) -> None:
        """Merge samples [..., feature_count] into the running statistics, if those are in use."""
        if not self.is_running:
            return
        buffers = self.count.view(1), self.mean, self.variance, self.factor
        cpu_buffers = [buffer.cpu() for buffer in buffers]
        get_cached_kernel(_merge_samples)(samples.flatten(0, -2).cpu().double(), *cpu_buffers)
        if not self.mean.is_cpu:
            torch._foreach_copy_(buffers, cpu_buffers)
        self.shift.copy_(self.mean)


@compiled
def _merge_samples(
    samples: np.ndarray, count: np.ndarray, mean: np.ndarray, variance: np.ndarray,
    factor: np.ndarray,
) -> None:  # fmt: skip
    """Combine the moments of two groups, by the parallel algorithm of Chan et al."""
    count[0] += len(samples)
    fraction = len(samples) / count[0]
    for feature in range(len(mean)):
        total = squared_deviations = 0.0
        for row in range(len(samples)):
            total += samples[row, feature]
        sample_mean = total / len(samples)
        for row in range(len(samples)):
            squared_deviations += (samples[row, feature] - sample_mean) ** 2
        delta = sample_mean - mean[feature]
        within_groups = (1 - fraction) * variance[feature] + squared_deviations / count[0]
        variance[feature] = within_groups + fraction * (1 - fraction) * delta**2
        mean[feature] += fraction * delta
        factor[feature] = 1 / math.sqrt(variance[feature] + VARIANCE_EPSILON)


def _compute_moments(dimension: Dimension) -> tuple[float, float]:
    """Return the mean and variance over the declared bounds, or else over the probed range."""
    low, high = dimension.bounds or dimension.observed_range or (0, 0)
    if low >= high:
        return 0.0, 1.0
    discrete_term = 2 * (high - low) if dimension.values else 0
    return (low + high) / 2, ((high - low) ** 2 + discrete_term) / 12
