import pytest

from tabdeep.study.selection import MethodTuning, SeedResult, Trial


def run_tuning(returns, standard_error):
    """`returns[trial][seed]` is a return, or None for a failure. Returns (chosen, job count)."""
    identity = {"env": "", "panel": "", "label": "", "algo": "", "varied": {}, "folder": ""}
    trials = [Trial(settings={}) for _ in returns]
    tuning = MethodTuning(**identity, frames=1, seeds=[0, 1, 2], trials=trials)
    job_count = 0
    while pending := tuning.list_pending_jobs():
        for index, seed in pending:
            value = returns[index][seed]
            error = "failed" if value is None else None
            result = SeedResult(return_mean=value, standard_error=standard_error, error=error)
            tuning.record_result(index, seed, result)
            job_count += 1
    return tuning.select_trial(), job_count


# With a standard error of 1, a lead must exceed 2 * sqrt(2) = 2.83 on the screening seed, and
# 2 * sqrt(4) / 2 = 2 in the mean of the two confirmation seeds.
@pytest.mark.parametrize(
    ("returns", "standard_error", "expected"),
    [
        pytest.param([[5], [5], [5]], 0, (0, 3), id="tie"),
        pytest.param([[0.3], [0.1 + 0.2]], 0, (0, 2), id="rounding"),
        pytest.param([[0], [2.8]], 1, (0, 2), id="lead-within-noise"),
        pytest.param([[0, 0, 0], [2.9, 1, 2.9]], 1, (0, 6), id="lead-not-confirmed"),
        pytest.param([[0, 0, 0], [2.9, 1, 3.1]], 1, (1, 6), id="lead-confirmed"),
        pytest.param([[0, 0, 0], [99, 0, 0]], 1, (0, 6), id="lucky-screening-seed"),
        pytest.param([[0, 0, 0], [4], [9, 9, 9], [9]], 1, (2, 8), id="first-best-challenges"),
        pytest.param([[0, 0, 0], [9, 9, None]], 1, (0, 6), id="challenger-fails"),
        pytest.param([[None, None, 0], [-9, -9, -9]], 1, (1, 6), id="preset-fails"),
        pytest.param([[None], [None]], 1, (0, 2), id="all-fail"),
    ],
)
def test_candidate_replaces_preset_only_after_confirmed_lead(returns, standard_error, expected):
    assert run_tuning(returns, standard_error) == expected
