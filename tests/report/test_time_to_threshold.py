"""A threshold counts as reached only where the run stays at it, within evaluation noise."""

import pytest
from report.factories import get_answer_text, load_comparison, make_run, make_seeds, make_study

from tabdeep.report.tables import build_threshold_table

TARGET = {"gridworld": 139}


def make_curve_seeds(root, algo, returns, **settings):
    """Five seeds with an evaluation each second. The last of `returns` is the final one, ±1."""
    *validation, final = returns
    curve = [(100 * second, second, second, 0, value) for second, value in enumerate(validation, 1)]
    return make_seeds(root, algo, [final] * 5, seconds=10, curve=curve, **settings)


@pytest.mark.parametrize(
    ("returns", "curve_episodes", "expected"),
    [
        ([141, -184, 100, 120], 100, "reached by 0 of 5 seeds"),
        ([141, 141, 141, 137.9], 4, "reached by 0 of 5 seeds"),
        ([138.5, 138.5, 138.5, 138.5], 100, "reached by 0 of 5 seeds"),
        ([141, -184, 140, 150], 100, "median 3.00 s"),
        ([141, 141, -184, 150], 100, "median 10.2 s"),
        ([0, 139, 138.1, 138.1], 100, "median 2.00 s"),
        # The margin is 1 with 100 episodes, and so 5 with 4.
        ([141, 134.1, 140, 150], 4, "median 1.00 s"),
        ([141, 133.9, 140, 150], 4, "median 3.00 s"),
        ([141, 137.9, 140, 150], 1000, "median 3.00 s"),
    ],
)
def test_seconds_count_from_sustained_crossing(returns, curve_episodes, expected, tmp_path):
    entries = make_curve_seeds(tmp_path, "dqn", returns, curve_episodes=curve_episodes)
    entries += make_curve_seeds(tmp_path, "qlearning", [0, 0, 0, 0, 150, 150])
    make_study(tmp_path, entries, target=TARGET)
    assert f"dqn ({expected})" in get_answer_text(tmp_path)


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([141, -184, 120], "reached by 0 of 5 seeds"),
        ([141, -184, 150], "median 10,000"),
        ([141, 138.5, 150], "median 100"),
    ],
)
def test_budget_counts_from_sustained_crossing(returns, expected, tmp_path):
    entries = []
    for algo, final_returns in {"dqn": returns, "qlearning": [0, 150, 150]}.items():
        for frames, final_return in zip((100, 1000, 10_000), final_returns, strict=True):
            entries += make_seeds(tmp_path, algo, [final_return] * 5, frames=frames)
    make_study(tmp_path, entries, target=TARGET)
    assert f"dqn ({expected})" in get_answer_text(tmp_path).partition("Over separate runs")[2]


def test_threshold_table_counts_unreached_and_failed_seeds(tmp_path):
    make_run(tmp_path / "a", seed=0, score=100, curve=[(200, 0.5, 1, "", 95)])
    make_run(tmp_path / "b", seed=1, score=100, seconds=4)
    make_run(tmp_path / "c", seed=2, score=40)
    make_run(tmp_path / "d", seed=3, summary={"status": "failed"})
    # The threshold is 72. Frames are 200, 1,000 and never; seconds 0.5, 4 and never.
    _, row = build_threshold_table(load_comparison(tmp_path))
    assert row == ["dqn", "2 of 4", "1", "1", "1,000", "4.00 s"]


def test_budget_sweep_ignores_evaluations_during_training(tmp_path):
    early_peak = [(10, 0.1, 1, "", 500)]
    entries = make_seeds(tmp_path, "dqn", [0, 0, 0], varied={"frames": 100}, curve=early_peak)
    entries += make_seeds(tmp_path, "dqn", [60, 70, 0], varied={"frames": 1000}, curve=early_peak)
    make_study(tmp_path, entries, target={"gridworld": 50})
    _, row = build_threshold_table(load_comparison(tmp_path))
    assert row == ["dqn", "2 of 3", "1", "0", "1,000", "1.01 s"]
