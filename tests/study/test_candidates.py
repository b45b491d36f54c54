import pytest

from tabdeep.config import ALGORITHM_REGISTRY, load_settings
from tabdeep.study import candidates
from tabdeep.study.candidates import list_candidates
from tabdeep.study.spec import MAX_TUNE_TRIALS


@pytest.mark.parametrize("algo", ALGORITHM_REGISTRY)
def test_every_algorithm_has_max_count_of_distinct_candidates(algo):
    settings = load_settings({"algo": algo, "env": "Taxi-v4"})
    overrides = list_candidates(settings, {"bins", "bin_scale"}, MAX_TUNE_TRIALS)
    assert overrides[0] == {}
    assert len({str(sorted(item.items())) for item in overrides}) == MAX_TUNE_TRIALS


@pytest.mark.parametrize(
    ("bins", "expected"),
    [("auto", {"bin_scale": 0.5}), (20, {"bins": 10}), ([1, None, 8], {"bins": [1, None, 4]})],
)
def test_resolution_candidate_scales_automatic_or_fixed_bins(bins, expected, monkeypatch):
    monkeypatch.setattr(candidates, "FACTORS", [("bins", 1 / 2)])
    settings = load_settings({"algo": "qlearning", "env": "Taxi-v4", "bins": bins})
    assert list_candidates(settings, (), 2) == [{}, expected]


def test_candidates_skip_fixed_invalid_and_inapplicable_settings(monkeypatch):
    factors = [("learning_rate", 3), ("entropy", 2), ("final_epsilon", 2), ("learning_rate", 0.1)]
    monkeypatch.setattr(candidates, "FACTORS", [*factors, ("gamma", 5)])
    values = {"learning_rate": 0.5, "final_learning_rate": 0.1, "gamma": 0.99}
    settings = load_settings({"algo": "qlearning", "env": "Taxi-v4"} | values)
    slower = {"learning_rate": 0.05, "final_learning_rate": 0.05}  # the schedule must not rise
    expected = [{}, slower, {"gamma": 0.95}, slower | {"gamma": 0.95}]
    assert list_candidates(settings, {"final_epsilon"}, 9) == expected
