"""The windy gridworld: example 6.5 of Sutton and Barto (2018).

Each move is shifted up by the wind of the column that the agent leaves. Every step costs 1.
"""

import numpy as np

from tabdeep.envs.grid import COLUMN, MOVES, ROW, Cell, DeterministicGridTask
from tabdeep.envs.task import SUCCESS
from tabdeep.jit import compiled

HEIGHT, WIDTH = 7, 10
START, GOAL = (3, 0), (3, 7)
WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)


@compiled
def step(
    state: np.ndarray, action: int, start: Cell, rng_state: np.ndarray
) -> tuple[float, bool, int]:
    row = state[ROW] + MOVES[action, ROW] - WIND[state[COLUMN]]
    column = state[COLUMN] + MOVES[action, COLUMN]
    state[ROW], state[COLUMN] = min(max(row, 0), HEIGHT - 1), min(max(column, 0), WIDTH - 1)
    reached_goal = (state[ROW], state[COLUMN]) == GOAL
    return -1.0, reached_goal, SUCCESS if reached_goal else 0


class WindyGridWorld(DeterministicGridTask):
    name = "windy-gridworld"
    is_wall = np.zeros((HEIGHT, WIDTH), np.bool_)
    start, goal = START, GOAL
    labels = {(HEIGHT - 1, column): "^" * wind for column, wind in enumerate(WIND) if wind}
