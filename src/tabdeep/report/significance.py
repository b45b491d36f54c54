"""Hypothesis tests between two methods, and the number of seeds that would decide them."""

import math
from bisect import bisect_left
from enum import Enum, auto
from typing import Any

import numpy as np
from scipy import stats

from tabdeep.report.statistics import SIGNIFICANCE_LEVEL, Array, estimate_difference

POWER = 0.8
MAX_REQUIRED_SEEDS = 1000
# Two equal scores are too little evidence that a method has no variance.
MIN_CONSTANT_SEEDS = 3


class Verdict(Enum):
    GREATER = auto()
    EQUIVALENT = auto()
    INCONCLUSIVE = auto()


def compute_pairwise_alpha(method_count: int) -> float:
    """Apply the Bonferroni correction for all pairs of `method_count` methods."""
    return SIGNIFICANCE_LEVEL / max(math.comb(method_count, 2), 1)


def compare_samples(
    first: Array, second: Array, margin: float, alpha: float, paired: bool = False
) -> Verdict:
    """Compare `first`, which has the higher mean, with `second`.

    Equivalence takes precedence: a difference known to be within `margin` names no winner.
    """
    if is_equivalent(first, second, margin, alpha, paired):
        return Verdict.EQUIVALENT
    if is_significantly_greater(first, second, alpha):
        return Verdict.GREATER
    return Verdict.INCONCLUSIVE


def is_significantly_greater(
    first: Array, second: Array, alpha: float = SIGNIFICANCE_LEVEL
) -> bool:
    """Apply Welch's test, or the Mann-Whitney test to infinite values or constant samples."""
    if min(len(first), len(second)) < 2:
        return False
    if np.isfinite([*first, *second]).all():
        interval = estimate_difference(first, second, alpha).interval
        if interval:
            return interval[0] > 0
    return bool(stats.mannwhitneyu(first, second, alternative="greater").pvalue < alpha / 2)


def is_equivalent(
    first: Array,
    second: Array,
    margin: float,
    alpha: float = SIGNIFICANCE_LEVEL,
    paired: bool = False,
) -> bool:
    """Apply two one-sided t tests (TOST) that the means differ by at most `margin`.

    Both reject at level `alpha` exactly if the interval of confidence 1 - 2 `alpha` lies within
    ±`margin`. For constant samples that interval is a point.

    Args:
        paired: Whether equal indices were evaluated on the same episodes. Testing the
            differences then cancels the variance that is due to the choice of episodes.
    """
    if paired:
        first, second = first - second, np.zeros(len(second))
    value, interval = estimate_difference(first, second, 2 * alpha)
    if interval:
        return -margin <= interval[0] and interval[1] <= margin
    return min(len(first), len(second)) >= MIN_CONSTANT_SEEDS and abs(value) <= margin


def compute_required_seed_count(
    first: Array,
    second: Array,
    margin: float,
    alpha: float = SIGNIFICANCE_LEVEL,
    paired: bool = False,
) -> int | None:
    """Return the seeds a method with which a new study would reach a verdict with `POWER`.

    Assumes that the observed means and variances, of two or more seeds each, are the true ones.
    Returns None if that takes more than `MAX_REQUIRED_SEEDS`.
    """
    difference = abs(first.mean() - second.mean())
    variances = np.array([first.var(ddof=1), second.var(ddof=1)])
    difference_variances = np.array([(first - second).var(ddof=1)]) if paired else variances

    def is_sufficient(count: int) -> bool:
        if np.ptp(first) == np.ptp(second) == 0:
            samples = np.full(count, difference), np.zeros(count)
            return compare_samples(*samples, margin, alpha) is not Verdict.INCONCLUSIVE
        significant_difference = _make_error_distribution(variances, count).isf(alpha / 2)
        if not difference_variances.any():
            return difference <= margin or difference > significant_difference
        error = _make_error_distribution(difference_variances, count)
        # There is no verdict if the absolute difference falls between these two bounds.
        low = max(margin - error.isf(alpha), 0)
        high = max(significant_difference, low)
        cdf = error.cdf(np.array([-high, -low, low, high]) - difference)
        return 1 - (cdf[1] - cdf[0]) - (cdf[3] - cdf[2]) >= POWER

    counts = range(min(len(first), len(second)) + 1, MAX_REQUIRED_SEEDS + 1)
    index = bisect_left(counts, True, key=is_sufficient)
    return counts[index] if index < len(counts) else None


def _make_error_distribution(variances: Array, count: int) -> Any:
    """Return the t distribution of the error of a sum of means, by Welch and Satterthwaite."""
    degrees_of_freedom = (count - 1) * variances.sum() ** 2 / (variances**2).sum()
    return stats.t(degrees_of_freedom, scale=math.sqrt(variances.sum() / count))
