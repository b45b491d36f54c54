import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import make_small_settings, make_test_task
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from task_helpers import play_episodes, start_envs

import tabdeep
from tabdeep import InputError
from tabdeep.envs.gridworld import FIRST_OBSTACLE, GridWorld
from tabdeep.envs.task import COLLISION, SUCCESS

UP, RIGHT, DOWN, LEFT = range(4)
GOALS = np.array([(2, 2), (5, 5), (8, 2), (1, 8)])


def move_towards_goal(observations):
    is_observed = observations.shape[1] > 7
    goals = observations[:, 7:] if is_observed else GOALS[observations[:, 2].astype(int)]
    rows, columns = (goals - observations[:, :2]).T
    return np.select([rows < 0, rows > 0, columns > 0], [UP, DOWN, RIGHT], LEFT)


def move_randomly(observations, rng=np.random.default_rng(0)):  # noqa: B008
    return rng.integers(4, size=len(observations))


@pytest.mark.parametrize(
    ("policy", "count", "mean", "deviation", "steps", "rates"),
    [
        (move_towards_goal, 65_536, 393.7, 27.2, 30.69, (1.0, 0.840, 0.337)),
        (lambda observations: UP, 20_000, -390.6, 194, 200, (0, 0.802, 0)),
        (move_randomly, 20_000, -214.8, 124, 199.7, (0.007, 0.999, 0)),
    ],
)
def test_fixed_policies_match_reference_scores(policy, count, mean, deviation, steps, rates):
    returns, lengths, events = play_episodes(GridWorld(), policy, count, seed=1)
    metrics = GridWorld().compute_metrics(lengths, events)
    success = np.mean(events & SUCCESS)
    # Three standard errors of a difference between two samples, and the reference's rounding.
    tolerance = 3 * np.sqrt(2 / count)
    assert returns.mean() == pytest.approx(mean, abs=tolerance * deviation + 0.05)
    assert returns.std() == pytest.approx(deviation, rel=0.04)
    assert lengths.mean() == pytest.approx(steps, abs=tolerance * lengths.std() + 0.05)
    for actual, rate in zip(
        (success, metrics["collision_rate"], metrics["optimal_rate"]), rates, strict=True
    ):
        assert actual == pytest.approx(rate, abs=tolerance * np.sqrt(rate * (1 - rate)) + 0.0005)


def test_shortest_route_without_obstacles_returns_425():
    env = gymnasium.make("tabdeep:tabdeep/GridWorld-v0", obstacles=0)
    observation, _ = env.reset(seed=0)
    assert observation.tolist() == [0, 0, 0, 1, 0, 0, 1]
    rewards, terminated = [], False
    while not terminated:
        observation, reward, terminated, _, info = env.step(move_towards_goal(observation[None])[0])
        rewards.append(reward)
    assert (len(rewards), sum(rewards), rewards[-1]) == (29, 425, 150)
    assert observation[2] == 4 and info["is_success"]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_collision_penalties_add_up():
    envs, batch = start_envs(GridWorld(obstacles=1), 200)
    envs.states[:, FIRST_OBSTACLE:] = (0, 1)
    batch.action[:] = RIGHT
    envs.step(batch, 0)
    hit = (envs.states[:, FIRST_OBSTACLE:] == 0).all(1)
    assert 0 < hit.sum() < 200 and (batch.next_observation[..., :2] == 0).all()
    assert (batch.reward[:, 0] == np.where(hit, -20, -10)).all() and (
        batch.events & COLLISION
    ).all()


def test_metrics_match_hand_computed_values():
    lengths, events = np.array([29, 58, 200, 200]), np.array([SUCCESS, SUCCESS | COLLISION, 0, 0])
    assert GridWorld().compute_metrics(lengths, events) == {
        "collision_rate": 0.25,
        "spl": (1 + 0.5) / 4,
        "optimal_rate": 0.25,
        "steps_success": 43.5,
    }


def test_gymnasium_form_passes_check_env():
    check_env(gymnasium.make("tabdeep:tabdeep/GridWorld-v0").unwrapped, skip_render_check=True)


def test_defaults_scale_with_grid_size():
    task = GridWorld(20)
    assert task.goals == [(4, 4), (10, 10), (16, 4), (2, 16)]
    assert (task.obstacles, task.max_steps, task.shortest_path_length) == (20, 400, 58)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"goals": [(10, 0)]}, "outside"),
        ({"goals": []}, "at least one"),
        ({"goals": [(0, 0)]}, "from the start"),
        ({"goals": [(1, 1), (1, 1)]}, "differ"),
        ({"obstacles": 96}, "95 free cells"),
        ({"grid_size": 1}, "goals"),
        ({"grid_size": 5, "grid_map": "SG\n"}, "omit grid_size"),
    ],
)
def test_invalid_layout_is_rejected(layout, message):
    with pytest.raises(InputError, match=message):
        make_test_task("gridworld", **layout)


# The detour around the wall takes 8 steps.
MAZE = "S.#.1\n..#..\n.....\n"


def test_map_walls_block_agent_and_set_sensors():
    env = gymnasium.make("tabdeep/GridWorld-v0", grid_map=MAZE)
    env.reset(seed=0)
    observations = [env.step(action)[0].tolist() for action in (RIGHT, RIGHT, DOWN, DOWN, RIGHT)]
    assert observations[0] == observations[1] == [0, 1, 0, 1, 1, 0, 0]
    assert observations[-1] == [2, 2, 0, 1, 0, 1, 0]


def test_shortest_path_and_bound_respect_walls():
    task = GridWorld(grid_map="S.#.1\n..#..\n.2...\n")
    assert task.shortest_path_length == 8 + 5
    assert task.compute_return_bound(task.max_steps) == 2 * 100 + 50 - (13 - 2)
    assert task.compute_return_bound(7) == -7


def test_stored_run_does_not_need_map_file(tmp_path):
    (tmp_path / "maze.txt").write_text(MAZE)
    run = tabdeep.train(**make_small_settings("qlearning", grid_map="maze.txt"), quiet=True)
    (tmp_path / "maze.txt").unlink()
    assert tabdeep.evaluate(run.path, quiet=True)["optimum"]["value"] == 150 - 7
    resumed = tabdeep.train(resume=run.path, frames=2560, quiet=True)
    assert tabdeep.load(resumed.path).settings["grid_map"] == MAZE


def test_random_goals_are_uniform_over_free_cells():
    task = GridWorld(grid_map=MAZE, random_goals=True)
    goals = start_envs(task, 12_000)[0].observation[:, 7:]
    cells, counts = np.unique(goals, axis=0, return_counts=True)
    assert cells.tolist() == np.argwhere(~task.is_wall)[1:].tolist()
    assert stats.chisquare(counts).pvalue > 0.01


def test_random_goal_bound_equals_mean_return_of_shortest_paths():
    task = GridWorld(obstacles=0, random_goals=True)
    returns, _, _ = play_episodes(task, move_towards_goal, 40_000)
    standard_error = returns.std() / 200
    assert task.compute_return_bound(200) == pytest.approx(returns.mean(), abs=3 * standard_error)
    assert task.compute_return_bound(50) is None


@st.composite
def draw_tasks(draw):
    """A random map whose first row and column are floor, so that its goals can be reached."""
    height, width = draw(st.integers(2, 6)), draw(st.integers(2, 6))
    tiles = draw(arrays("U1", (height, width), elements=st.sampled_from("..#")))
    tiles[0], tiles[:, 0] = ".", "."
    edge = [(0, column) for column in range(width)] + [(row, 0) for row in range(1, height)]
    markers = draw(st.lists(st.sampled_from(edge), min_size=2, max_size=5, unique=True))
    for cell, marker in zip(markers, "S1234", strict=False):
        tiles[cell] = marker
    grid_map = "".join("".join(row) + "\n" for row in tiles)
    obstacles = draw(st.integers(0, len(edge) - len(markers)))
    return GridWorld(obstacles=obstacles, grid_map=grid_map, random_goals=draw(st.booleans()))


@given(draw_tasks())
def test_invariants_hold_for_any_layout(task):
    envs, batch = start_envs(task, 4)
    floor = set(map(tuple, np.argwhere(~task.is_wall).tolist()))
    for _ in range(50):
        for env_index, observation in enumerate(envs.observation.astype(int).tolist()):
            cells = list(
                map(tuple, envs.states[env_index, FIRST_OBSTACLE:].reshape(-1, 2).tolist())
            )
            obstacles, goals = cells[: task.obstacles], cells[task.obstacles :] or task.goals
            row, column, goal_index = observation[:3]
            assert {(row, column), *goals} <= floor and set(obstacles) <= floor - set(goals)
            if envs.episode_steps[env_index] == 0:
                assert len({task.start, *obstacles, *goals}) == 1 + len(obstacles) + len(goals)
            neighbors = [(row - 1, column), (row, column + 1), (row + 1, column), (row, column - 1)]
            assert observation[3:7] == [
                cell in obstacles or cell not in floor for cell in neighbors
            ]
            assert observation[7:] == (list(goals[goal_index]) if task.random_goals else [])
        batch.action[:, 0] = move_randomly(envs.observation)
        envs.step(batch, 0)
        change = batch.next_observation - batch.observation
        assert (abs(change[..., :2]).sum(-1) <= 1).all()
        assert (change[..., 2] == (batch.reward > 0)).all()
        assert (batch.terminated == (batch.next_observation[..., 2] == len(task.goals))).all()
