"""The grid of algorithm by model, and how much of the variation in return each factor explains."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tabdeep.report.baselines import get_margin
from tabdeep.report.formatting import format_float
from tabdeep.report.grouping import Comparison, Method
from tabdeep.report.statistics import RESAMPLE_COUNT, SIGNIFICANCE_LEVEL, Array


class MethodGrid(NamedTuple):
    algorithms: list[str]
    models: list[str]
    cells: dict[tuple[str, str], Method]  # by algorithm and model; a pair may be absent


class VarianceFractions(NamedTuple):
    """The sums of squares of a two-way analysis of variance, as fractions of their total."""

    algorithm: float
    model: float
    interaction: float
    seed: float


def build_method_grid(comparison: Comparison) -> MethodGrid | None:
    """Return the grid if each pair is one method and at least 2 x 2 of the pairs are complete."""
    methods = [method for method in comparison.methods if method in comparison.scored]
    cells = {(str(method.group.settings["algo"]), method.model): method for method in methods}
    algorithms = list(dict.fromkeys(algorithm for algorithm, _ in cells))
    grid = MethodGrid(algorithms, list(dict.fromkeys(model for _, model in cells)), cells)
    samples = _get_complete_samples(grid)
    is_crossed = len(samples) >= 2 and len(samples[0]) >= 2
    return grid if is_crossed and len(cells) == len(methods) else None


def describe_factors(comparison: Comparison) -> str:
    """Return a sentence on whether the model or the algorithm explains more, if there is a grid."""
    grid = build_method_grid(comparison)
    if not grid:
        return ""
    samples = _get_complete_samples(grid)
    margin = get_margin(comparison).value
    if np.ptp(_map_cells(samples, np.mean)) <= margin:
        return (
            "Neither the model nor the algorithm moves the mean return by more than the margin of "
            f"{format_float(margin)}."
        )
    fractions = compute_variance_fractions(samples)
    factors = {"model": fractions.model, "algorithm": fractions.algorithm}
    larger, smaller = sorted(factors, key=factors.__getitem__, reverse=True)
    claim = (
        f"The {larger} explains more of the variation in return than the {smaller}"
        if is_dominant_factor_significant(samples)
        else f"It is not clear whether the {larger} or the {smaller} explains more of the return"
    )
    return (
        f"{claim}: {factors[larger]:.0%} against {factors[smaller]:.0%}, with "
        f"{fractions.interaction:.0%} due to particular pairs and {fractions.seed:.0%} to seeds."
    )


def compute_variance_fractions(samples: list[list[Array]]) -> VarianceFractions:
    """Decompose scores indexed [algorithm][model][seed]. Every cell has the same weight."""
    means = _map_cells(samples, np.mean)
    algorithm, model = _compute_main_effects(means)
    variances = np.array(
        [
            algorithm,
            model,
            max(means.var() - algorithm - model, 0),
            _map_cells(samples, np.var).mean(),
        ]
    )
    return VarianceFractions(*variances / variances.sum())


def is_dominant_factor_significant(samples: list[list[Array]]) -> bool:
    """Whether the same factor explains more in 97.5% of draws from each mean's t distribution."""
    counts = _map_cells(samples, len)
    if counts.min() < 2:
        return False
    standard_errors = np.sqrt(_map_cells(samples, np.var) / (counts - 1))
    noise = np.random.default_rng(0).standard_t(counts - 1, (RESAMPLE_COUNT, *counts.shape))
    algorithm, model = _compute_main_effects(_map_cells(samples, np.mean) + standard_errors * noise)
    is_tied = np.isclose(algorithm, model, atol=0)
    agreement = max(
        np.mean((algorithm > model) & ~is_tied), np.mean((model > algorithm) & ~is_tied)
    )
    return bool(agreement >= 1 - SIGNIFICANCE_LEVEL / 2)


def _compute_main_effects(means: Array) -> tuple[Array, Array]:
    """Return the variances of the row means and the column means of [..., algorithms, models]."""
    return means.mean(axis=-1).var(axis=-1), means.mean(axis=-2).var(axis=-1)


def _map_cells(samples: list[list[Array]], statistic: Callable[[Array], Any]) -> Array:
    return np.array([[statistic(sample) for sample in row] for row in samples], dtype=float)


def _get_complete_samples(grid: MethodGrid) -> list[list[Array]]:
    """Keep the models that two algorithms ran on, and the algorithms that ran on all of those."""
    counts = Counter(model for _, model in grid.cells)
    models = [model for model in grid.models if counts[model] >= 2]
    return [
        [grid.cells[algorithm, model].group.scores for model in models]
        for algorithm in grid.algorithms
        if all((algorithm, model) in grid.cells for model in models)
    ]
