"""Wrappers that give every environment one form: Discrete actions, and masks in `info`."""

from typing import Any

import gymnasium
import numpy as np

from tabdeep.envs.spaces import Spaces

MASK_KEY = "action_mask"


def get_method_mask(action_masks: Any) -> Any:
    """Read an environment's `action_masks`, which may be a method or an array."""
    return action_masks() if callable(action_masks) else action_masks


def convert_reward(reward: Any) -> float:
    """Convert a number, or an array or list that holds one."""
    return float(np.asarray(reward).item() if isinstance(reward, np.ndarray | list) else reward)


class TransparentWrapper(gymnasium.Wrapper):
    """Passes `reset` only the keywords that it was given, as an environment may lack `options`."""

    def reset(self, **kwargs: Any) -> Any:
        return self.env.reset(**kwargs)


class IndexedActions(TransparentWrapper):
    """Presents a MultiDiscrete action space as Discrete, with an index for each combination.

    The environment gets each action as an array, or with `as_tuple` as a tuple.
    """

    def __init__(self, env: gymnasium.Env, spaces: Spaces, as_tuple: bool) -> None:
        super().__init__(env)
        actions = spaces.decode_actions(np.arange(spaces.actions))
        self.actions, self.as_tuple = actions.astype(env.action_space.dtype), as_tuple
        self.action_space = gymnasium.spaces.Discrete(spaces.actions)

    def step(self, action: Any) -> Any:
        values = self.actions[action]
        return self.env.step(tuple(values.tolist()) if self.as_tuple else values.copy())


class MaskInInfo(TransparentWrapper):
    """Adds the result of `action_masks()` to `info`, except after a termination."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.mask_owner: Any = env
        while "action_masks" not in dir(self.mask_owner) and hasattr(self.mask_owner, "env"):
            self.mask_owner = self.mask_owner.env

    def reset(self, **kwargs: Any) -> Any:
        observation, info = self.env.reset(**kwargs)
        return observation, self._add_mask(info)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = info if terminated else self._add_mask(info)
        return observation, reward, terminated, truncated, info

    def _add_mask(self, info: dict[str, Any] | None) -> dict[str, Any]:
        return {**(info or {}), MASK_KEY: get_method_mask(self.mask_owner.action_masks)}


class TaskRewardRecorder(TransparentWrapper):
    """Sums the rewards below `train_wrappers`, which may take several steps for one action."""

    task_reward = 0.0

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.task_reward += convert_reward(result[1])
        return result

    def pop_task_reward(self) -> float:
        """Return the sum of the rewards since the last call."""
        reward, self.task_reward = self.task_reward, 0.0
        return reward
