import imageio.v3 as imageio
import numpy as np
import pytest
import torch
from helpers import make_small_settings, make_trainer

from tabdeep.envs.gridworld import GridWorld
from tabdeep.envs.policy_grid import MAX_COLUMNS
from tabdeep.visualization.policy_map import make_policy_map
from tabdeep.visualization.policy_plot import (
    format_value_label,
    make_policy_figure,
    save_policy,
)


def make_figure(trainer):
    policy_map = make_policy_map(trainer.task, trainer.algorithm)
    return make_policy_figure(policy_map, trainer.task, "", "")


def get_marker_positions(axes):
    return {markers.get_label(): markers.get_offsets().tolist() for markers in axes.collections}


@pytest.mark.parametrize(
    ("env", "algo"),
    [
        ("gridworld", "ppo"),
        ("mountaincar", "dqn"),
        ("Taxi-v4", "qlearning"),
        ("CartPole-v1", "ppo"),
    ],
)
def test_save_policy_fills_axes(env, algo, tmp_path):
    trainer = make_trainer(**make_small_settings(algo, env=env))
    save_policy(tmp_path / "policy.png", trainer.task, trainer.algorithm, "")
    # Empty axes are white. The central region excludes the title and the colour bar.
    image = imageio.imread(tmp_path / "policy.png")[..., :3]
    height, width, _ = image.shape
    center = image[height // 3 : 2 * height // 3, width // 4 : 2 * width // 3]
    assert (center < 250).any(axis=-1).mean() > 0.3


def test_figure_shows_each_value_in_its_cell():
    trainer = make_trainer(algo="qlearning", env="cliffwalking", reward_scale=1)
    with torch.no_grad():
        trainer.algorithm.model.weight.fill_(-1)
        trainer.algorithm.model.weight[:, 1] = torch.arange(48)
    axes = make_figure(trainer).axes[0]
    assert axes.images[0].get_array()[:3].tolist() == np.arange(36).reshape(3, 12).tolist()
    assert {label: len(xy) for label, xy in get_marker_positions(axes).items()} == {"right": 37}


def test_values_are_unscaled_and_arrows_are_greedy():
    trainer = make_trainer(algo="qlearning", env="cliffwalking", reward_scale=0.5)
    with torch.no_grad():
        trainer.algorithm.model.weight.zero_()
        trainer.algorithm.model.weight[14] = torch.tensor([-4.0, -3.0, -1.5, -9.0])
    figure = make_figure(trainer)
    values = figure.axes[0].images[0].get_array()
    assert values[1, 2] == -3.0 and values.mask[3, 1:].all()
    assert get_marker_positions(figure.axes[0]) == {"down": [[2, 1]]}
    assert "all actions tie" in figure.texts[1].get_text()


def test_visited_states_show_best_legal_action():
    trainer = make_trainer(algo="qlearning", env="maximization-bias", reward_scale=1)
    with torch.no_grad():
        trainer.algorithm.model.weight[:] = torch.arange(10)
    axes = make_figure(trainer).axes[0]
    assert axes.images[0].get_array().tolist() == [[1, 9]]
    assert get_marker_positions(axes) == {"1": [[0, 0.5]], "9": [[1, 0.5]]}


@pytest.mark.parametrize(("normalized", "label"), [(True, "no unit"), (False, "expected return")])
def test_value_label_names_unit(normalized, label):
    trainer = make_trainer(algo="ppo", env="cliffwalking", normalize_rewards=normalized)
    assert label in format_value_label(trainer.algorithm)


def test_gridworld_grid_matches_observe():
    task = GridWorld(5, [(1, 3), (4, 0), (2, 2)], obstacles=0)
    observations = task.make_policy_grid().observations.reshape(-1, 7)
    shown = observations[~np.isnan(observations[:, 0])]
    assert len(np.unique(shown, axis=0)) == 3 * (25 - 1)
    envs = task.make_vector_env(len(shown), max_steps=1)
    envs.load_state_dict(envs.state_dict() | {"states": shown[:, :3].astype(np.int32)})
    assert np.array_equal(envs.observation, shown)


@pytest.mark.parametrize(("size", "goal_count"), [(2, 1), (40, 4), (40, 7), (256, 64)])
def test_gridworld_grid_has_panel_per_goal_and_bounded_size(size, goal_count):
    goals = [(size - 1 - index, size - 1) for index in range(goal_count)]
    observations, layout = GridWorld(size, goals, obstacles=0).make_policy_grid()
    assert max(observations.shape) < 1.5 * MAX_COLUMNS
    texts = [annotation.text for annotation in layout.annotations]
    assert texts.count("★") == goal_count and f"to goal {goal_count}" in texts


def test_walls_are_drawn_and_the_goal_is_not_one():
    trainer = make_trainer(algo="qlearning", env="dyna-maze")
    _, walls = make_figure(trainer).axes[0].images
    assert np.array_equal(walls.get_array(), trainer.task.is_wall)
    assert not walls.get_array()[trainer.task.goal]
