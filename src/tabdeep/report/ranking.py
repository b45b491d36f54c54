"""The best method on some measure, and its verdict against each other method."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tabdeep.report.baselines import get_margin
from tabdeep.report.grouping import Comparison, Method
from tabdeep.report.significance import (
    Verdict,
    compare_samples,
    compute_pairwise_alpha,
    is_significantly_greater,
)
from tabdeep.report.statistics import Array

# A smaller ratio of median costs is within the variation between machines.
MIN_COST_RATIO = 1.1


class Ranking(NamedTuple):
    """Each list is ordered from better to worse."""

    best: Method
    equivalent: list[Method]
    inconclusive: list[Method]
    significantly_worse: list[Method]


def rank_scores(comparison: Comparison) -> Ranking:
    """Rank the scored methods by their final returns."""
    samples = {method: method.group.scores for method in comparison.scored}
    return rank_returns(samples, get_margin(comparison).value, paired=comparison.is_paired)


def rank_returns(
    samples: Mapping[Method, Array], margin: float, comparison_count: int = 1, paired: bool = False
) -> Ranking:
    """Rank by mean. The significance level is divided among `comparison_count` such rankings."""
    alpha = compute_pairwise_alpha(len(samples)) / comparison_count
    best, *others = sorted(samples, key=lambda method: -samples[method].mean())
    methods: dict[Verdict, list[Method]] = {verdict: [] for verdict in Verdict}
    for method in others:
        verdict = compare_samples(samples[best], samples[method], margin, alpha, paired)
        methods[verdict].append(method)
    return Ranking(
        best, methods[Verdict.EQUIVALENT], methods[Verdict.INCONCLUSIVE], methods[Verdict.GREATER]
    )


def rank_costs(samples: Mapping[Method, Array]) -> Ranking:
    """Rank by lowest median. Costs differ by factors, so their logarithms are tested."""
    alpha, tiny = compute_pairwise_alpha(len(samples)), np.finfo(float).tiny
    logs = {method: np.log(np.maximum(costs, tiny)) for method, costs in samples.items()}
    medians = {method: np.median(costs) for method, costs in samples.items()}
    best, *others = sorted(
        samples,
        key=lambda method: (medians[method], np.isinf(logs[method]).mean(), logs[method].min()),
    )
    worse = [
        method
        for method in others
        if medians[method] >= MIN_COST_RATIO * medians[best]
        and is_significantly_greater(logs[method], logs[best], alpha)
    ]
    return Ranking(best, [], [method for method in others if method not in worse], worse)
