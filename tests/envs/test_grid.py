"""The windy gridworld and the Dyna maze."""

import numpy as np
import pytest
from helpers import make_test_task
from task_helpers import start_envs

from tabdeep.envs.task import SUCCESS
from tabdeep.evaluation.optimal_return import compute_optimal_return

UP, RIGHT, DOWN, LEFT = range(4)


def follow_route(task, actions):
    """Return the cell, reward and termination flag after each action."""
    envs, batch = start_envs(task, 1)
    steps = []
    for action in actions:
        batch.action[:] = action
        envs.step(batch, 0)
        cell = tuple(batch.next_observation[0, 0].tolist())
        steps.append((cell, batch.reward.item(), batch.terminated.item()))
    return zip(*steps, strict=True)


def test_windy_route_of_book_reaches_goal():
    route = [RIGHT] * 9 + [DOWN] * 4 + [LEFT] * 2
    cells, rewards, terminated = follow_route(make_test_task("windy-gridworld"), route)
    assert [row for row, _ in cells] == [3, 3, 3, 2, 1, 0, 0, 0, 0, 1, 2, 3, 4, 4, 3]
    assert (cells[-1], set(rewards), terminated.index(True)) == ((3, 7), {-1}, 14)


def test_dyna_maze_walls_block_and_goal_pays_1():
    task = make_test_task("dyna-maze")
    walls = {(1, 2), (2, 2), (3, 2), (0, 7), (1, 7), (2, 7), (4, 5)}
    assert set(map(tuple, np.argwhere(task.is_wall).tolist())) == walls
    route = [LEFT, RIGHT, RIGHT, DOWN, DOWN, RIGHT, RIGHT, UP, *[RIGHT] * 5, UP, UP, UP]
    cells, rewards, terminated = follow_route(task, route)
    assert cells[:3] == ((2, 0), (2, 1), (2, 1)) and cells[-1] == (0, 8)
    assert rewards == terminated == (0,) * 15 + (1,)


@pytest.mark.parametrize(
    ("env", "length", "optimum", "optimum_one_step_short"),
    [("windy-gridworld", 15, -15, -14), ("dyna-maze", 14, 1, 0)],
)
def test_shortest_path_and_optimum_match_book(env, length, optimum, optimum_one_step_short):
    task = make_test_task(env)
    assert compute_optimal_return(task, task.max_steps) == (optimum, "exact")
    assert compute_optimal_return(task, length - 1).value == optimum_one_step_short
    metrics = task.compute_metrics(np.array([length, 2 * length]), np.array([SUCCESS, SUCCESS]))
    assert metrics == {"spl": 0.75, "optimal_rate": 0.5, "steps_success": 1.5 * length}
