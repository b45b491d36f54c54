"""Small Gymnasium environments, written as a user would, for `--env mock_envs:Name-v0`."""

import itertools

import gymnasium
import numpy as np
from gymnasium import spaces


class Scripted(gymnasium.Env):
    """Two states and two actions. `outcome` returns (state, reward, terminated)."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)
    random_start = False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2)) if self.random_start else 0
        return self.state, {}

    def step(self, action):
        self.state, reward, terminated = self.outcome(action)
        return self.state, reward, terminated, False, {}


class ConstantValue(Scripted):
    def outcome(self, action):
        return 0, 1.0, True


class ValueByObservation(Scripted):
    random_start = True

    def outcome(self, action):
        return 0, 1.0 if self.state else -1.0, True


class DelayedReward(Scripted):
    def outcome(self, action):
        return 1, float(self.state), self.state == 1


class BestAction(Scripted):
    def outcome(self, action):
        return 0, float(action == 1), True


class ActionByObservation(Scripted):
    random_start = True

    def outcome(self, action):
        return 0, float(action != self.state), True


class Endless(Scripted):
    def outcome(self, action):
        return 0, 1.0, False


class CoinLength(Scripted):
    """Half its episodes last 1 step, and half last 20. Every reward is 1."""

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.remaining_steps = 1 if self.np_random.random() < 0.5 else 20
        return result

    def step(self, action):
        self.remaining_steps -= 1
        return 0, 1.0, self.remaining_steps == 0, False, {"is_success": action == 1}


class Counter(gymnasium.Env):
    """Counts up from 0 in one array that it reuses. At `fail_at` steps in all, it fails."""

    action_space = spaces.Discrete(2)

    def __init__(self, fail_at=None, failure=None):
        self.observation_space = spaces.Box(0, 10, (1,))
        self.count, self.total = np.zeros(1, np.float32), 0
        self.fail_at, self.failure = fail_at, failure

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        self.total += 1
        failure = self.failure if self.total == self.fail_at else None
        if failure == "exception":
            raise ZeroDivisionError("the maze collapsed")
        observation = self.count * np.nan if failure == "observation" else self.count
        reward = {"reward": np.inf, "loss": 1e38}.get(failure, 1.0)
        return observation, reward, False, False, {}


class Unrepeatable(Counter):
    starts = itertools.count()

    def reset(self, *, seed=None, options=None):
        self.count[:] = next(self.starts) / 1000
        return self.count, {}


SPACES = {
    "discrete": spaces.Discrete(3, start=-1),
    "multi": spaces.MultiDiscrete([2, 3], start=[1, 5]),
    "binary": spaces.MultiBinary(3),
    "box": spaces.Box(-1, 1, (2,), np.float64),
    "board": spaces.Box(0, 1, (2, 1, 2), np.int8),
    "integers": spaces.Box(0, 3, (2,), np.int64),
    "tuple": spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
    "dict": spaces.Dict(
        position=spaces.MultiDiscrete([2, 2]), rest=spaces.Tuple([spaces.Discrete(2)] * 2)
    ),
}
REFUSED_SPACES = {
    "image": spaces.Box(0, 255, (84, 84, 3), np.uint8),
    "text": spaces.Text(5),
    "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
    "huge": spaces.Box(-3.4e38, 3.4e38, (1,)),
    "wide": spaces.Box(0, 1, (40,)),
}


class AnySpace(gymnasium.Env):
    """Observes noise, or else `stray`. Its actions are 5 and 6, and 6 has reward 1."""

    action_space = spaces.Discrete(2, start=5)

    def __init__(self, space, stray=None):
        self.observation_space, self.stray = (SPACES | REFUSED_SPACES)[space], stray

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in (5, 6)
        observation = self.observation_space.sample() if self.stray is None else self.stray
        return observation, float(action == 6), True, False, {}


class Corridor(gymnasium.Env):
    """Five cells, and no step limit. Action 1 moves right, so the optimal return is -4."""

    observation_space = spaces.Box(0, 4, (1,))
    action_space = spaces.Discrete(2)

    def get_observation(self):
        return np.array([self.position], np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.get_observation(), {}

    def step(self, action):
        self.position = max(0, self.position + (1 if action == 1 else -1))
        return self.get_observation(), -1.0, self.position == 4, False, {}


class Items(gymnasium.Env):
    """Item i is worth i + 1 and can be taken once, so every legal episode has return 10."""

    observation_space = spaces.MultiBinary(4)
    action_space = spaces.Discrete(4)

    def __init__(self, length=4):
        self.length = length

    def get_info(self):
        return {"action_mask": self.available.copy()}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.available = np.ones(4, np.int8)
        return self.available.copy(), self.get_info()

    def step(self, action):
        assert self.available[action], f"action {action} is masked"
        self.available[action] = 0
        terminated = 4 - self.available.sum() == self.length
        return self.available.copy(), action + 1.0, terminated, False, self.get_info()


class ItemsWithMethod(Items):
    def get_info(self):
        return {}

    def action_masks(self):
        return [bool(flag) for flag in self.available]


for env_class in (*Scripted.__subclasses__(), AnySpace):
    gymnasium.register(f"{env_class.__name__}-v0", env_class)
for env_class in (Counter, Unrepeatable):
    gymnasium.register(f"{env_class.__name__}-v0", env_class, max_episode_steps=3)
