import numpy as np
import pytest

from tabdeep.report import statistics

TENS = np.array([10.0, 20, 30, 40, 50])


def is_covered(estimate, expected):
    low, high = estimate.interval
    return low <= expected <= high


def test_mean_has_t_interval():
    value, interval = statistics.estimate_mean(TENS)
    assert value == 30
    assert interval == pytest.approx((10.37, 49.63), abs=0.005)


def test_one_seed_has_no_interval():
    one = np.array([1000.0])
    assert statistics.estimate_mean(one).interval is None
    assert statistics.estimate_difference(one, TENS) == (970, None)
    assert statistics.compute_probability_of_improvement(one, TENS) == (1, None)


def test_interquartile_mean_ignores_outer_quartiles():
    sample = np.array([-1000.0, 1, 2, 3, 4, 5, 6, 9000])
    assert statistics.estimate_interquartile_mean(sample).value == 3.5
    assert statistics.estimate_interquartile_mean(sample[:4]).interval is None


def test_bootstrap_is_independent_of_seed_order():
    sample = np.random.default_rng(0).normal(size=12)
    first, second = (
        statistics.estimate_interquartile_mean(values) for values in (sample, sample[::-1])
    )
    assert first.interval == second.interval


def test_difference_has_welch_interval():
    # Both variances are 250, so the standard error is 10, with 8 degrees of freedom: t = 2.306.
    assert statistics.estimate_difference(TENS + 25, TENS).interval == pytest.approx(
        (1.94, 48.06), abs=0.005
    )


def test_probability_counts_tie_as_half():
    # Of six pairs the first wins three and ties two.
    probability = statistics.compute_probability_of_improvement(
        np.array([1.0, 2, 3]), np.array([1.0, 2])
    )
    assert probability.value == pytest.approx(4 / 6)


def test_probability_interval_has_width_when_every_pair_wins():
    value, (low, high) = statistics.compute_probability_of_improvement(TENS + 100, TENS)
    assert (value, high) == (1, 1)
    assert 0.5 < low < 0.7


@pytest.mark.filterwarnings("error")
def test_constant_sample_has_point_interval():
    best = np.full(5, -13.0)
    assert statistics.estimate_interquartile_mean(best) == (-13, (-13, -13))


# The lower limits lie about two and a half of each simulation's standard errors below 95%.


@pytest.mark.parametrize("seed_count", [3, 10])
def test_t_interval_coverage(seed_count):
    samples = np.random.default_rng(1).normal(size=(2000, seed_count))
    coverage = np.mean([is_covered(statistics.estimate_mean(sample), 0) for sample in samples])
    assert coverage == pytest.approx(0.95, abs=0.013)


@pytest.mark.parametrize("seed_count", [5, 10])
@pytest.mark.parametrize("distribution", ["normal", "exponential"])
def test_bootstrap_interval_coverage(seed_count, distribution):
    # Between its quartiles an exponential averages 1 + 1.5 ln(4/3) - 0.5 ln 4.
    expected = 0 if distribution == "normal" else 1 + 1.5 * np.log(4 / 3) - 0.5 * np.log(4)
    samples = getattr(np.random.default_rng(2), distribution)(size=(400, seed_count))
    coverage = np.mean(
        [is_covered(statistics.estimate_interquartile_mean(values), expected) for values in samples]
    )
    assert 0.92 <= coverage <= 0.99  # With ten seeds it errs on the wide side.


@pytest.mark.parametrize(("shift", "expected"), [(0, 0.5), (2**0.5, 0.8413)])
def test_probability_interval_coverage(shift, expected):
    # A difference of unit normals has deviation √2, so a shift of √2 wins with chance Φ(1).
    pairs = np.random.default_rng(3).normal(size=(500, 2, 10))
    hits = [
        is_covered(statistics.compute_probability_of_improvement(a + shift, b), expected)
        for a, b in pairs
    ]
    assert 0.925 <= np.mean(hits) <= 0.985


def test_welch_interval_coverage_with_unequal_variances():
    pairs = np.random.default_rng(4).normal(size=(800, 2, 5))
    coverage = np.mean(
        [is_covered(statistics.estimate_difference(5 * a + 3, b), 3) for a, b in pairs]
    )
    assert coverage == pytest.approx(0.95, abs=0.02)
