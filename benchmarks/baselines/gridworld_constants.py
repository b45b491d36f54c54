"""The constants of the 10 x 10 GridWorld, for baselines that implement it themselves."""

from itertools import product

SIZE = 10
START = (0, 0)
GOALS = ((2, 2), (5, 5), (8, 2), (1, 8))
OBSTACLES = 5
OBSTACLE_STARTS = [cell for cell in product(range(SIZE), repeat=2) if cell not in (START, *GOALS)]
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
OBSTACLE_MOVES = (*MOVES, (0, 0))
STEP_LIMIT = 200
STEP_REWARD, CONTACT_REWARD, GOAL_REWARD, FINISH_BONUS = -1.0, -10.0, 100.0, 50.0
