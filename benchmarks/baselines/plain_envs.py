"""Python environments whose observations are rows of a table."""

import random

import gridworld_constants as constants
import gymnasium
import numpy as np
from workloads import MOUNTAINCAR, TILES, TILINGS

Cell = tuple[int, int]


def get_neighbor(cell: Cell, move: Cell) -> Cell:
    """The cell that `move` leads to, which at a wall is the same cell."""
    row, column = cell[0] + move[0], cell[1] + move[1]
    return (row, column) if 0 <= row < constants.SIZE and 0 <= column < constants.SIZE else cell


class GridWorld:
    states = constants.SIZE**2 * (len(constants.GOALS) + 1) * 2 ** len(constants.MOVES)

    def reset(self) -> int:
        self.agent, self.goal = constants.START, 0
        self.obstacles = random.sample(constants.OBSTACLE_STARTS, constants.OBSTACLES)
        return self.get_state()

    def step(self, action: int) -> tuple[int, float, bool]:
        target, reward = get_neighbor(self.agent, constants.MOVES[action]), constants.CONTACT_REWARD
        if target not in self.obstacles:
            self.agent, reward = target, constants.STEP_REWARD
        if self.agent == constants.GOALS[self.goal]:
            self.goal, reward = self.goal + 1, constants.GOAL_REWARD
        finished = self.goal == len(constants.GOALS)
        for index, obstacle in enumerate(self.obstacles):
            moved = get_neighbor(obstacle, random.choice(constants.OBSTACLE_MOVES))
            if moved not in constants.GOALS:
                self.obstacles[index] = moved
        if self.agent in self.obstacles:
            reward += constants.CONTACT_REWARD
        return self.get_state(), reward + constants.FINISH_BONUS * finished, finished

    def get_state(self) -> int:
        state = (self.goal * constants.SIZE + self.agent[0]) * constants.SIZE + self.agent[1]
        for move in constants.MOVES:
            cell = get_neighbor(self.agent, move)
            state = 2 * state + (cell == self.agent or cell in self.obstacles)
        return state


class MountainCar:
    """Gymnasium's, without its wrappers, and with position and velocity in bins."""

    bins = 20
    states = bins**2

    def __init__(self) -> None:
        self.env = gymnasium.make(MOUNTAINCAR.gymnasium_id).unwrapped
        self.env.reset(seed=random.getrandbits(32))
        self.scale = (self.bins - 1e-3) / (self.env.high - self.env.low)

    def reset(self) -> int:
        return self.get_state(self.env.reset()[0])

    def step(self, action: int) -> tuple[int, float, bool]:
        observation, reward, terminated, _, _ = self.env.step(action)
        return self.get_state(observation), reward, terminated

    def get_state(self, observation: np.ndarray) -> int:
        position, velocity = ((observation - self.env.low) * self.scale).tolist()
        return int(position) * self.bins + int(velocity)


class TiledMountainCar(MountainCar):
    """Its state is the active tile of each tiling."""

    states = TILINGS * (TILES + 1) ** 2
    offsets = np.arange(TILINGS)[:, None] * np.array([1, 3]) % TILINGS / TILINGS
    first_rows = np.arange(TILINGS) * (TILES + 1) ** 2

    def get_state(self, observation: np.ndarray) -> np.ndarray:
        position = (observation - self.env.low) * self.scale * (TILES / self.bins)
        tiles = (position + self.offsets).astype(int)
        return self.first_rows + tiles[:, 0] * (TILES + 1) + tiles[:, 1]
