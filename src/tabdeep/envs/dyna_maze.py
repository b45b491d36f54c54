"""The Dyna maze: example 8.1 of Sutton and Barto (2018). The only reward is 1, at the goal."""

import numpy as np

from tabdeep.envs.grid import COLUMN, MOVES, ROW, Cell, DeterministicGridTask
from tabdeep.envs.task import SUCCESS
from tabdeep.jit import compiled

HEIGHT, WIDTH = 6, 9
START, GOAL = (2, 0), (0, 8)
IS_WALL = np.zeros((HEIGHT, WIDTH), np.bool_)
IS_WALL[1:4, 2] = IS_WALL[0:3, 7] = IS_WALL[4, 5] = True


@compiled
def step(
    state: np.ndarray, action: int, start: Cell, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    row, column = state[ROW] + MOVES[action, ROW], state[COLUMN] + MOVES[action, COLUMN]
    if 0 <= row < HEIGHT and 0 <= column < WIDTH and not IS_WALL[row, column]:
        state[ROW], state[COLUMN] = row, column
    reached_goal = (state[ROW], state[COLUMN]) == GOAL
    return 1.0 if reached_goal else 0.0, reached_goal, SUCCESS if reached_goal else 0


class DynaMaze(DeterministicGridTask):
    name = "dyna-maze"
    is_wall = IS_WALL
    start, goal = START, GOAL
