import pytest
from report.factories import load_comparison, make_seeds

from tabdeep.report.baselines import get_margin


@pytest.mark.parametrize(
    ("best_score", "random_return", "expected"),
    [(400, -200, 12), (-100, -200, 2), (-13, -5000, 1.3), (400, None, 8)],
)
def test_default_margin(best_score, random_return, expected, tmp_path):
    make_seeds(tmp_path, "dqn", [best_score], evaluation={"random_return": random_return})
    assert get_margin(load_comparison(tmp_path)).value == pytest.approx(expected)
