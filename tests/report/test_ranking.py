import numpy as np

from tabdeep.report.ranking import rank_costs, rank_returns


def test_false_winner_rate_for_returns_is_within_alpha():
    studies = np.random.default_rng(0).normal(size=(300, 4, 5))
    rankings = [rank_returns(dict(enumerate(study)), margin=0) for study in studies]
    assert np.mean([bool(ranking.significantly_worse) for ranking in rankings]) <= 0.06


def test_false_winner_rate_for_costs_is_within_alpha():
    studies = np.random.default_rng(1).choice([1e4, 1e5, 1e6, np.inf], size=(300, 3, 10))
    rankings = [rank_costs(dict(enumerate(study))) for study in studies]
    assert np.mean([bool(ranking.significantly_worse) for ranking in rankings]) <= 0.06


def test_one_fast_seed_does_not_rank_first():
    samples = {"outlier": np.array([0.1, *[np.inf] * 9]), "steady": np.linspace(5, 6, 10)}
    assert rank_costs(samples) == ("steady", [], [], ["outlier"])


def test_equal_median_costs_name_no_winner():
    samples = {"a": np.repeat([100.0, 1000], [14, 16]), "b": np.repeat([1000.0, 1e4], [16, 14])}
    assert rank_costs(samples).significantly_worse == []
