"""The scale of a task's returns: the random policy's return and the equivalence margin."""

import math
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tabdeep.report.grouping import Comparison
from tabdeep.report.time_to_threshold import compute_evaluation_noise

MARGIN_FRACTION = 0.02
# On the cliff the random policy loses thousands, and 2% of that would make all paths equivalent.
MAX_RELATIVE_MARGIN = 0.1
NORMAL_QUANTILE = 1.96


class Margin(NamedTuple):
    """The largest difference in mean return that counts as equivalent."""

    value: float
    source: str


def get_margin(comparison: Comparison) -> Margin:
    """Return the study's `margin`, or else the default for a comparison with a scored method."""
    for study in comparison.studies:
        if study.margin and comparison.env in study.margin:
            return Margin(study.margin[comparison.env], "the study's margin")
    best_score, random_return = comparison.scored[0].mean_score, get_random_return(comparison)
    if random_return is None:
        return Margin(MARGIN_FRACTION * abs(best_score), f"{MARGIN_FRACTION:.0%} of the best mean")
    return min(
        Margin(
            MARGIN_FRACTION * abs(best_score - random_return),
            f"{MARGIN_FRACTION:.0%} of the distance from the random policy to the best mean",
        ),
        Margin(
            MAX_RELATIVE_MARGIN * abs(best_score), f"{MAX_RELATIVE_MARGIN:.0%} of the best mean"
        ),
    )


def get_random_return(comparison: Comparison) -> float | None:
    """Return the uniform random policy's mean return, or None if no run recorded it."""
    returns = _get_random_returns(comparison)
    return fmean(returns) if returns else None


def is_no_better_than_random(comparison: Comparison) -> bool:
    """Whether the best mean exceeds the random policy's return by at most evaluation noise."""
    returns = _get_random_returns(comparison)
    if not returns:
        return False
    best = comparison.scored[0]
    noises = list(map(compute_evaluation_noise, best.group.evaluations))
    random_noise = NORMAL_QUANTILE * np.std(returns, ddof=1) if len(returns) > 1 else noises[0]
    noise = math.sqrt(fmean(noises) ** 2 / len(noises) + random_noise**2 / len(returns))
    return best.mean_score - fmean(returns) <= noise


def _get_random_returns(comparison: Comparison) -> list[float]:
    """Return one value a seed, under the step limit of the best method's evaluation."""
    evaluations = [item for method in comparison.scored for item in method.group.evaluations]
    returns_by_seed = {
        item.seed: item.random_return
        for item in evaluations
        if item.random_return is not None and item.max_steps == evaluations[0].max_steps
    }
    return list(returns_by_seed.values())
