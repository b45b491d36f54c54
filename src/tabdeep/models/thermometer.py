"""Thermometer encoding: a feature x > t for a threshold t between each two values of a dimension.

A network is slow to learn a function that changes abruptly between neighbouring values, such as a
wall of a maze. With these features that is one weight. Unlike one-hot features they keep the order
of the values, and they are defined for values that the probe did not see.

Buckman et al., Thermometer Encoding, ICLR (2018).
"""

import numpy as np
import torch
from torch import nn

from tabdeep.envs.spaces import Dimension

MAX_THRESHOLDS_PER_DIMENSION, MAX_THRESHOLDS = 32, 256


def list_thresholds(dimensions: list[Dimension]) -> list[tuple[int, float]]:
    """Return (axis, threshold) pairs, or none if there would be more than `MAX_THRESHOLDS`."""
    pairs = [
        (axis, threshold)
        for axis, dimension in enumerate(dimensions)
        for threshold in _compute_thresholds(dimension)
    ]
    return pairs if len(pairs) <= MAX_THRESHOLDS else []


def _compute_thresholds(dimension: Dimension) -> list[float]:
    if dimension.kind == "category" or not (dimension.spacing and dimension.observed_range):
        return []
    low, high = dimension.observed_range
    gap_count = round((high - low) / dimension.spacing)
    if gap_count < 2:  # the scaled value of a binary dimension is such a feature already
        return []
    gaps = np.arange(0, gap_count, -(-gap_count // MAX_THRESHOLDS_PER_DIMENSION))
    return (low + (gaps + 0.5) * dimension.spacing).tolist()


class ThermometerLayer(nn.Module):
    """A linear layer, without bias, on the features of observations [batch, observation_size]."""

    axes: torch.Tensor
    thresholds: torch.Tensor

    def __init__(self, pairs: list[tuple[int, float]], width: int) -> None:
        super().__init__()
        axes, thresholds = zip(*pairs, strict=True)
        self.register_buffer("axes", torch.tensor(axes), persistent=False)
        self.register_buffer("thresholds", torch.tensor(thresholds), persistent=False)
        self.weight = nn.Parameter(torch.zeros(len(pairs), width))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        is_above = observations.index_select(1, self.axes) > self.thresholds
        return (is_above.float() - 0.5) @ self.weight
