"""The data that figures plot. Drawing is replaced by a mock that returns its lines."""

import numpy as np
import pytest
from report.factories import (
    load_comparison,
    load_comparisons,
    make_evaluation,
    make_seeds,
    make_study,
)

from tabdeep.report import figures
from tabdeep.report.drawing import Baselines, compute_return_limits
from tabdeep.report.sweeps import find_method_sweeps, find_task_sweeps


@pytest.fixture(autouse=True)
def mock_drawing(monkeypatch):
    def get_points(lines, *_, **__):
        return {line.label: dict(zip(line.band.x, line.band.mean, strict=True)) for line in lines}

    monkeypatch.setattr(figures, "draw_lines", get_points)


def get_sweep_points(sweep):
    return [figure.image for figure in figures.make_sweep_figures(sweep, Baselines(), ("a", "b"))]


def test_varied_number_plots_final_and_training_return(tmp_path):
    entries = make_seeds(tmp_path, "dqn", [50])
    for bins, score in ((40, 30), (10, 20)):
        entries += make_seeds(tmp_path, "sarsa", [score], varied={"bins": bins})
    make_study(tmp_path, entries)
    (sweep,) = find_method_sweeps(load_comparison(tmp_path))
    # In training, one episode returned -50 and nine returned the final score.
    assert get_sweep_points(sweep) == [
        {"sarsa": {10: 20, 40: 30}, "dqn": {10: 50, 40: 50}},
        {"sarsa": {10: 13, 40: 22}, "dqn": {10: 40, 40: 40}},
    ]


def test_second_varied_setting_splits_series_and_boolean_is_no_axis(tmp_path):
    entries = []
    for double in (False, True):
        for n_step in (1, 3):
            varied = {"double": double, "n_step": n_step}
            entries += make_seeds(tmp_path, "dqn", [n_step + 10 * double], varied=varied)
    make_study(tmp_path, entries)
    (sweep,) = find_method_sweeps(load_comparison(tmp_path))
    assert get_sweep_points(sweep)[0] == {
        "dqn with double false": {1: 1, 3: 3},
        "dqn with double true": {1: 11, 3: 13},
    }


def test_task_settings_are_swept_across_comparisons(tmp_path):
    entries = []
    for size in (10, 20):
        entries += make_seeds(tmp_path, "dqn", [-size], panel=f"side {size}", grid_size=size)
        entries += make_seeds(tmp_path, "ppo", [size], env="a:Maze", env_kwargs={"slip": 1 / size})
    make_study(tmp_path, entries)
    sweeps = find_task_sweeps(load_comparisons(tmp_path))
    assert {title: get_sweep_points(sweep)[0] for title, sweep in sweeps.items()} == {
        "gridworld by grid_size": {"dqn": {10: -10, 20: -20}},
        "a:Maze by env_kwargs.slip": {"ppo": {0.05: 20, 0.1: 10}},
    }


@pytest.mark.parametrize(
    ("env", "name", "expected"),
    [("dyna-maze", "length", [2, 1.5, 1]), ("maximization-bias", "left", [100, 50, 0])],
)
def test_episode_budget_plots_each_episode(env, name, expected, tmp_path):
    logs = [[(0, 2), (0, 2), (0, 1)], [(0, 2), (0, 1), (0, 1)]]
    options = {"env": env, "frames": None, "episodes": 3, "episode_log": logs.__getitem__}
    make_seeds(tmp_path, "qlearning", [0, 0], **options)
    figure = figures.make_training_figures(load_comparison(tmp_path))[-1]
    assert (figure.name, figure.image) == (name, {"qlearning": dict(enumerate(expected, start=1))})


@pytest.mark.parametrize(("seed_count", "expected"), [(2, 20), (10, 50)])
def test_episode_returns_of_fewer_seeds_have_larger_blocks(seed_count, expected, tmp_path):
    options = {"frames": None, "episodes": 500, "summary": {"episodes": 500}}
    make_seeds(tmp_path, "sarsa", [0] * seed_count, episode_log=[(0, 1)] * 500, **options)
    figure = figures.make_training_figures(load_comparison(tmp_path))[0]
    assert len(figure.image["sarsa"]) == expected


def test_seed_that_ends_early_keeps_its_last_evaluation(tmp_path):
    curves = [[(800, 1, 50, 1, 1)], [(1000, 1, 9, 1, 0), (3000, 2, 50, 1, 1)]]
    make_seeds(tmp_path, "dyna-q", [1, 1], frames=None, episodes=50, curve=curves.__getitem__)
    figure = figures.make_evaluation_figures(load_comparison(tmp_path))[0]
    assert figure.image == {"dyna-q": {1000: 0.5, 3000: 1}}


def test_transfer_figure_starts_at_final_return(tmp_path):
    transfer = {"icy": make_evaluation(300), "dark": make_evaluation(100)}
    make_seeds(tmp_path, "dqn", [400], summary={"transfer": transfer})
    make_seeds(tmp_path, "ppo", [390], summary={"transfer": {"dark": make_evaluation(200)}})
    figure = figures.make_transfer_figure(load_comparison(tmp_path))
    assert figure.image == {"dqn": {0: 400, 1: 300, 2: 100}, "ppo": {0: 390, 2: 200}}


@pytest.mark.parametrize(("final_return", "expected_low"), [(400, -290), (-400, -520)])
def test_return_axis_ends_just_below_random_return_or_worst_end(final_return, expected_low):
    means = [np.array([-1000, 400]), np.array([-1000, final_return])]
    padding = 0.08 * (400 - expected_low)
    limits = compute_return_limits(means, Baselines(random={"a": -200}))
    assert limits == pytest.approx((expected_low - padding, 400 + padding))


@pytest.mark.parametrize(("random_return", "expected_low"), [(-100, -100), (-5000, -50)])
def test_return_axis_includes_only_nearby_random_return(random_return, expected_low):
    limits = compute_return_limits([np.array([-50, -13])], Baselines(random={"a": random_return}))
    padding = 0.08 * (-13 - expected_low)
    assert limits == pytest.approx((expected_low - padding, -13 + padding))
