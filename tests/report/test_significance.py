import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tabdeep.report.significance import (
    Verdict,
    compare_samples,
    compute_required_seed_count,
    is_equivalent,
    is_significantly_greater,
)

# Two such samples have a standard error of 10, with 8 degrees of freedom.
TENS = np.array([10.0, 20, 30, 40, 50])
UNIT_VARIANCE = np.array([-1.0, 0, 1])


def test_welch_test_rejects_past_critical_value():
    # The two-sided critical value is 2.306.
    assert is_significantly_greater(TENS + 23.1, TENS)
    assert not is_significantly_greater(TENS + 23, TENS)
    assert not is_significantly_greater(TENS, TENS + 25)


def test_tost_rejects_past_one_sided_critical_value():
    # The one-sided critical value is 1.860, so a difference of 5 needs a margin of 23.6.
    assert is_equivalent(TENS + 5, TENS, margin=23.7)
    assert not is_equivalent(TENS + 5, TENS, margin=23.5)
    assert not is_equivalent(TENS, TENS + 5, margin=23.5)


@given(st.integers(0, 2**32), st.floats(0.1, 6))
def test_tost_matches_two_shifted_t_tests(seed, margin):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(0.5, 1, 4), rng.normal(0, 2, 7)
    lower = stats.ttest_ind(first + margin, second, equal_var=False, alternative="greater")
    upper = stats.ttest_ind(first - margin, second, equal_var=False, alternative="less")
    assert is_equivalent(first, second, margin) == (max(lower.pvalue, upper.pvalue) < 0.05)


@given(st.integers(0, 2**32), st.floats(0.1, 3))
def test_paired_tost_matches_two_shifted_paired_t_tests(seed, margin):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(2, 5)) + rng.normal(0, 10, 5)
    lower = stats.ttest_rel(first + margin, second, alternative="greater")
    upper = stats.ttest_rel(first - margin, second, alternative="less")
    expected = max(lower.pvalue, upper.pvalue) < 0.05
    assert is_equivalent(first, second, margin, paired=True) == expected


def test_required_seed_count_for_identical_pairs_is_three():
    assert compute_required_seed_count(TENS[:2], TENS[:2], margin=1, paired=True) == 3


def test_tost_false_equivalence_rate_at_margin_is_alpha():
    pairs = np.random.default_rng(0).normal(size=(600, 2, 5))
    rate = np.mean([is_equivalent(first + 5, 2 * second, margin=5) for first, second in pairs])
    assert rate == pytest.approx(0.05, abs=0.022)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("first", "second", "margin", "expected"),
    [
        ([-13] * 3, [-13] * 3, 0, Verdict.EQUIVALENT),
        ([-13] * 2, [-13] * 2, 1, Verdict.INCONCLUSIVE),
        ([-13] * 5, [-13.02] * 5, 1, Verdict.EQUIVALENT),
        ([-13] * 5, [-17] * 5, 1, Verdict.GREATER),
        ([-13] * 2, [-17] * 2, 1, Verdict.INCONCLUSIVE),
        ([-13] * 5, [-13, -13, -13, -13, -200], 1, Verdict.INCONCLUSIVE),
        ([1000], TENS, 1, Verdict.INCONCLUSIVE),
        ([30], TENS, 1000, Verdict.INCONCLUSIVE),
    ],
)
def test_verdict_on_constant_or_small_samples(first, second, margin, expected):
    assert compare_samples(np.array(first), np.array(second), margin, alpha=0.05) is expected


def test_rank_test_decides_infinite_values():
    assert is_significantly_greater(TENS, np.full(5, -np.inf))


# Cohen's sample sizes for a two-sided t test at 5% with 80% power.
@pytest.mark.parametrize(("effect", "expected"), [(0.8, 26), (0.5, 64), (0.2, 394), (0.1, None)])
def test_required_seed_count_matches_power_table(effect, expected):
    assert compute_required_seed_count(UNIT_VARIANCE + effect, UNIT_VARIANCE, margin=0) == expected


# With ties, the rank test's one-sided p is 0.023 for three seeds each and 0.0066 for four.
@pytest.mark.parametrize(("difference", "expected"), [(0, 3), (4, 4)])
def test_required_seed_count_for_constant_samples(difference, expected):
    samples = np.full(2, difference), np.zeros(2)
    assert compute_required_seed_count(*samples, margin=1, alpha=0.05 / 3) == expected


@pytest.mark.parametrize("difference", [0, 0.3, 1.5])
def test_required_seed_count_gives_its_power(difference):
    count = compute_required_seed_count(UNIT_VARIANCE + difference, UNIT_VARIANCE, margin=1)
    pairs = np.random.default_rng(1).normal(size=(200, 2, count))
    verdicts = [compare_samples(first + difference, second, 1, 0.05) for first, second in pairs]
    assert 0.7 <= 1 - verdicts.count(Verdict.INCONCLUSIVE) / len(verdicts) <= 0.92
