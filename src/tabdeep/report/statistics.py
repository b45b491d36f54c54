"""Estimates with confidence intervals. A sample has one value a seed, never one an episode."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

from tabdeep.utils.intervals import compute_t_interval

Array = NDArray[np.float64]

SIGNIFICANCE_LEVEL = 0.05
RESAMPLE_COUNT = 2000
# A bootstrap interval lies within the sample's range, and the range of four seeds excludes the
# median with probability 1/8.
MIN_BOOTSTRAP_SEEDS = 5


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # None if the sample is too small


def estimate_mean(sample: Array) -> Estimate:
    """Return the mean with its 95% Student t interval."""
    return Estimate(float(sample.mean()), compute_t_interval(sample))


def estimate_interquartile_mean(sample: Array) -> Estimate:
    """Return the 25% trimmed mean with its 95% expanded percentile bootstrap interval."""
    value, count = float(_compute_trimmed_mean(sample)), len(sample)
    if count < MIN_BOOTSTRAP_SEEDS:
        return Estimate(value, None)
    # Plain percentiles are too narrow for few seeds. The expansion is the correction that turns
    # a normal interval into a t interval.
    quantile = stats.t.ppf(1 - SIGNIFICANCE_LEVEL / 2, count - 1) * math.sqrt(count / (count - 1))
    low, high = stats.bootstrap(
        (np.sort(sample),),
        _compute_trimmed_mean,
        n_resamples=RESAMPLE_COUNT,
        confidence_level=1 - 2 * stats.norm.sf(quantile),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value, (float(low), float(high)))


def estimate_difference(first: Array, second: Array, alpha: float = SIGNIFICANCE_LEVEL) -> Estimate:
    """Return mean(first) - mean(second) with Welch's interval at confidence 1 - `alpha`.

    There is no interval if a sample has one value, or if both samples are constant.
    """
    value = float(first.mean() - second.mean())
    if min(len(first), len(second)) < 2 or np.ptp(first) == np.ptp(second) == 0:
        return Estimate(value, None)
    # scipy.stats.ttest_ind gives the same interval, but is slower and warns of a constant sample.
    counts = np.array([len(first), len(second)])
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / counts
    degrees_of_freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    half_width = float(special.stdtrit(degrees_of_freedom, 1 - alpha / 2) * variances.sum() ** 0.5)
    return Estimate(value, (value - half_width, value + half_width))


def compute_probability_of_improvement(first: Array, second: Array) -> Estimate:
    """Return the probability that a run of `first` beats a run of `second`. A tie counts half."""
    pair_count = len(first) * len(second)
    value = float(stats.mannwhitneyu(first, second, method="asymptotic").statistic / pair_count)
    if min(len(first), len(second)) < 2:
        return Estimate(value, None)
    # Newcombe's score interval: every probability within 1.96 of its own standard errors of the
    # estimate. A bootstrap interval would have zero width whenever one method wins every pair.
    weight = (len(first) + len(second)) / 2 - 1
    critical_value = stats.norm.ppf(1 - SIGNIFICANCE_LEVEL / 2)

    def compute_excess(p: float) -> float:
        variance = p * (1 - p) * (1 + weight * ((1 - p) / (2 - p) + p / (1 + p))) / pair_count
        return abs(p - value) - critical_value * math.sqrt(variance)

    interior = float(np.clip(value, 1e-9, 1 - 1e-9))
    low = optimize.brentq(compute_excess, 0, interior) if value > 0 else 0.0
    high = optimize.brentq(compute_excess, interior, 1) if value < 1 else 1.0
    return Estimate(value, (low, high))


def _compute_trimmed_mean(sample: Array, axis: int = -1) -> Array:
    return stats.trim_mean(sample, 0.25, axis=axis)
