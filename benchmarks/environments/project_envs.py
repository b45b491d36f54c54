"""More environments with exact reference returns, each in a form that course projects use."""

from functools import cache

import numpy as np
from finite_env import FiniteEnv
from gymnasium import spaces

MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]


class ScaledMaze(FiniteEnv):
    """A maze with a sparse reward, whose coordinates are divided by its side."""

    horizon, action_space = 150, spaces.Discrete(4)
    observation_space = spaces.Box(0, 1, (2,))
    grid = (
        "....#......",
        ".##.#.####.",
        ".#..#....#.",
        ".#.####..#.",
        ".#....#..#.",
        ".####.#.##.",
        "......#....",
        "#.#####.###",
        "#.......#..",
        "#.#####.#..",
        "......#...G",
    )

    def get_start_states(self):
        return [(0, 0)]

    @cache
    def get_outcomes(self, state, action):
        row, column = np.clip(np.add(state, MOVES[action]), 0, 10).tolist()
        tile = self.grid[row][column]
        return [
            (
                1.0,
                state if tile == "#" else (row, column),
                1.0 if tile == "G" else -0.01,
                tile == "G",
            )
        ]

    def get_observation(self, state):
        return np.array(state, np.float32) / 10


class Battery(FiniteEnv):
    """Trades energy at a price that follows a random walk. The observation is a Dict."""

    horizon, action_space = 24, spaces.Discrete(3)
    observation_space = spaces.Dict(
        charge=spaces.Box(0, 100, (1,)), price=spaces.Box(0, np.inf, (1,)), hour=spaces.Discrete(25)
    )
    prices = (12.5, 19.0, 31.25, 44.0, 80.0)

    def get_start_states(self):
        return [(0, price_index, 0) for price_index in range(5)]

    @cache
    def get_outcomes(self, state, action):
        charge, price_index, hour = state
        next_charge = min(max(charge + action - 1, 0), 5)
        sold = charge - next_charge
        reward = sold * self.prices[price_index] - 2.0 * abs(sold)
        indices = [min(max(price_index + step, 0), 4) for step in (-2, -1, 0, 1, 2)]
        return [(0.2, (next_charge, index, hour + 1), reward, hour == 23) for index in indices]

    def get_observation(self, state):
        charge, price_index, hour = state
        return {"charge": [20.0 * charge], "price": [self.prices[price_index]], "hour": hour}


class Nim(FiniteEnv):
    """Three heaps against a random opponent. The mask is in `info`, and the last stone wins."""

    horizon, action_space = 10, spaces.Discrete(15)
    observation_space = spaces.Box(0, 7, (3,), np.int64)

    def get_start_states(self):
        return [(3, 5, 7), (4, 5, 6), (2, 6, 7)]

    @cache
    def get_legal_actions(self, state):
        return [action for action in range(15) if state[action // 5] > action % 5]

    def remove_stones(self, state, action):
        heap, count = action // 5, action % 5 + 1
        return (*state[:heap], state[heap] - count, *state[heap + 1 :])

    @cache
    def get_outcomes(self, state, action):
        heaps = self.remove_stones(state, action)
        if not any(heaps):
            return [(1.0, heaps, 1.0, True)]
        replies = [self.remove_stones(heaps, reply) for reply in self.get_legal_actions(heaps)]
        return [(1 / len(replies), r, -float(not any(r)), not any(r)) for r in replies]

    def get_observation(self, state):
        return np.array(state)

    def get_info(self):
        return {"action_mask": self.get_action_mask(self.state)}


class Catch(FiniteEnv):
    """A paddle catches a falling ball. The observation is a 10 x 7 image."""

    horizon, action_space = 10, spaces.Discrete(3)
    observation_space = spaces.Box(0, 255, (10, 7), np.uint8)

    def get_start_states(self):
        return [(0, column, 3) for column in range(7)]

    def get_outcomes(self, state, action):
        row, column, paddle = state[0] + 1, state[1], min(max(state[2] + action - 1, 0), 6)
        reward = 0.0 if row < 9 else 1.0 if paddle == column else -1.0
        return [(1.0, (row, column, paddle), reward, row == 9)]

    def get_observation(self, state):
        image = np.zeros((10, 7), np.uint8)
        image[state[0], state[1]] = image[9, state[2]] = 255
        return image


class MachineRepair(FiniteEnv):
    """Two machines wear out, and rewards are in thousands. Episodes end only by truncation."""

    horizon, action_space = 60, spaces.Discrete(3)
    observation_space = spaces.MultiDiscrete([8, 8])

    def get_start_states(self):
        return [(0, 0)]

    @cache
    def get_outcomes(self, state, action):
        wear = [0 if action == index + 1 else level for index, level in enumerate(state)]
        reward = sum(1000.0 - 30.0 * level**2 for level in wear) - 2500.0 * (action > 0)
        return [
            (0.25, (min(wear[0] + first, 7), min(wear[1] + second, 7)), reward, False)
            for first, second in np.ndindex(2, 2)
        ]

    def get_observation(self, state):
        return np.array(state)


class Courier(FiniteEnv):
    """Collects three parcels on an 8 x 8 grid, in any order, and returns to the depot."""

    horizon, action_space = 80, spaces.Discrete(4)
    observation_space = spaces.Box(-np.inf, np.inf, (5,))
    parcels = ((1, 6), (6, 6), (5, 1))

    def get_start_states(self):
        return [(0, 0, 0, 0, 0)]

    @cache
    def get_outcomes(self, state, action):
        cell = tuple(np.clip(np.add(state[:2], MOVES[action]), 0, 7).tolist())
        collected = [
            int(flag or cell == p) for flag, p in zip(state[2:], self.parcels, strict=True)
        ]
        finished = all(collected) and cell == (0, 0)
        reward = 10.0 * (sum(collected) - sum(state[2:])) + 20.0 * finished - 1
        return [(1.0, (*cell, *collected), reward, finished)]

    def get_observation(self, state):
        return np.array(state, np.float32)


ENV_CLASSES = (ScaledMaze, Battery, Nim, Catch, MachineRepair, Courier)
