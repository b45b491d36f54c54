import numpy as np
import pytest
from report.factories import load_comparison, make_seeds

from tabdeep.report.factors import (
    build_method_grid,
    compute_variance_fractions,
    describe_factors,
    is_dominant_factor_significant,
)
from tabdeep.report.tables import build_grid_table

PAIRS = [("sarsa", "table"), ("sarsa", "mlp"), ("dqn", "table"), ("dqn", "mlp")]


def make_grid(root, means, offsets=(-1, 0, 1)):
    for (algo, model), mean in zip(PAIRS, means, strict=True):
        make_seeds(root, algo, [mean + offset for offset in offsets], model=model)


def test_variance_fractions_match_sums_of_squares():
    # The effects are ±1 for the algorithm, ±3 for the model, ±2 for the pair and ±1 for the seed.
    means = [[8, 10], [6, 16]]
    samples = [[np.array([mean - 1.0, mean + 1]) for mean in row] for row in means]
    assert compute_variance_fractions(samples) == pytest.approx(np.array([1, 9, 4, 1]) / 15)


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ([80, 140, 100, 160], "The model explains more"),
        ([80, 100, 140, 160], "The algorithm explains more"),
        ([100, 120, 120, 140], "It is not clear whether"),
        ([100, 100.5, 100, 101], "Neither the model nor the algorithm"),
    ],
)
def test_sentence_names_dominant_factor(means, expected, tmp_path):
    make_grid(tmp_path, means)
    assert describe_factors(load_comparison(tmp_path)).startswith(expected)


@pytest.mark.parametrize("effect", [0, 3])
def test_false_dominance_rate_is_within_alpha(effect):
    means = effect * np.array([[0, 1], [1, 2]])[..., None]
    grids = means + np.random.default_rng(0).normal(size=(200, 2, 2, 3))
    assert np.mean([is_dominant_factor_significant(grid) for grid in grids]) <= 0.06


def test_incomplete_row_is_in_table_but_not_in_analysis(tmp_path):
    make_grid(tmp_path, [80, 140, 100, 160], offsets=[0])
    make_seeds(tmp_path, "dyna-q", [-900], model="table")
    comparison = load_comparison(tmp_path)
    assert "90% against 10%" in describe_factors(comparison)
    assert build_grid_table(build_method_grid(comparison)) == [
        ["Algorithm", "table", "mlp"],
        ["sarsa", "80.0", "140.0"],
        ["dqn", "100.0", "160.0"],
        ["dyna-q", "-900.0", "–"],
    ]


def test_default_models_make_no_grid(tmp_path):
    for algo in ("qlearning", "sarsa", "dqn", "ppo"):
        make_seeds(tmp_path, algo, [1])
    assert build_method_grid(load_comparison(tmp_path)) is None
