"""Stepping instances of a Gymnasium environment, one after another.

The environment's `step` takes a few microseconds, as does a single NumPy call on a small array.
So this module stores scalars through memoryviews, and has no per-step context manager.
"""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from tabdeep.envs.episode_info import EpisodeInfo
from tabdeep.envs.seeding import seed_in_place
from tabdeep.envs.spaces import list_leaves
from tabdeep.envs.task import SUCCESS, SUCCESS_DEFINED
from tabdeep.envs.vector import TransitionBuffer, VectorEnv
from tabdeep.envs.wrappers import MASK_KEY, convert_reward
from tabdeep.errors import RunError, UserCodeError
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.streams import draw_uint64
from tabdeep.utils.object_hashes import hash_plain_attributes

if TYPE_CHECKING:
    from tabdeep.envs.gymnasium_adapter import GymnasiumTask

SCALAR_FIELDS = ("action", "reward", "task_reward", "terminated", "truncated", "done", "events")
ARRAY_FIELDS = ("observation", "next_observation", "action_mask", "next_action_mask")


@compiled
def _draw_seed(rng_states: np.ndarray, env_index: int) -> int:
    # Some simulators take only 32-bit seeds, and some of those only signed ones.
    return int(draw_uint64(rng_states[env_index]) >> np.uint64(33))


@compiled
def _is_within_bounds(rows: np.ndarray, env_index: int, bounds: np.ndarray) -> bool:
    for column in range(rows.shape[1]):
        value = rows[env_index, column]
        if value < bounds[0, column] or value > bounds[1, column]:
            return False
    return True


class GymnasiumVectorEnv(VectorEnv):
    """Each episode has a seed, so its seed and actions stand in for the simulator's state.

    Args:
        instances: With Discrete actions, and with any masks in `info`.
        release: Called with the instances by `close`.
    """

    checkpoint_fields = {**VectorEnv.checkpoint_fields, "seeds": "seeds"}

    def __init__(
        self,
        task: "GymnasiumTask",
        instances: list[gymnasium.Env],
        max_steps: int,
        release: Callable[[list[gymnasium.Env]], None],
    ) -> None:
        super().__init__(task.spaces, len(instances), max_steps)
        self.task, self.instances, self._release = task, instances, release
        self.seeds = np.zeros(self.num_envs, np.int64)
        self.episode_actions: list[list[int]] = [[] for _ in instances]
        self.reward_sources: list[Callable[[], float]] = []  # of the reward below train_wrappers
        self._first_action, self._is_masked = self.spaces.first_action, self.spaces.masked
        self._has_offsets = bool(self.spaces.offsets.any())
        self._bounds = self.spaces.enforced_bounds
        self._has_bounds = bool(np.isfinite(self._bounds).any())
        self._is_within_bounds = get_cached_kernel(_is_within_bounds).dispatcher  # never traced
        self._raw = np.zeros(self.observation.shape) if self._has_offsets else self.observation
        paths, sizes = zip(*list_leaves(self.spaces.structure), strict=True)
        splits = np.cumsum(sizes)[:-1]
        self._leaves = [list(zip(paths, np.split(row, splits), strict=True)) for row in self._raw]
        self._masks, self._observations = list(self.action_mask), self.observation.data
        is_one_integer = self.spaces.structure == 1 and self._has_bounds and not self._has_offsets
        low, high = self._bounds[:, 0] if is_one_integer else (0, -1)
        self._valid_integers = range(int(low), int(high) + 1)  # of a Discrete observation
        self._active, self._episode_steps = self.active.data, self.episode_steps.data
        self._is_self_truncated = [False] * self.num_envs  # at the last step of `max_steps`
        self._batch: TransitionBuffer | None = None

    def reset(self, reset_mask: np.ndarray) -> None:
        for env_index in reset_mask.nonzero()[0].tolist():
            self._reset_env(env_index)

    def _reset_env(self, env_index: int) -> None:
        self.seeds[env_index] = get_cached_kernel(_draw_seed)(self.rng_states, env_index)
        self._begin_episode(env_index)

    def _begin_episode(self, env_index: int) -> None:
        env, seed = self.instances[env_index], int(self.seeds[env_index])
        try:
            if self.task.draws_only_from_np_random:
                seed_in_place(env.unwrapped.np_random, seed)
                observation, info = env.reset()
            else:
                observation, info = env.reset(seed=seed)
        except (Exception, SystemExit) as error:
            raise self._make_call_error("reset", error) from error
        self._episode_steps[env_index], self.episode_actions[env_index] = 0, []
        if self.reward_sources:
            self.reward_sources[env_index]()  # a wrapper's `reset` may have taken steps
        self._store_observation(env_index, observation)
        if self._is_masked:
            self._store_mask(env_index, info, is_live=True)

    def step(self, batch: TransitionBuffer, step: int) -> None:
        if batch is not self._batch:
            self._bind_batch(batch)
        actions, rewards, task_rewards, terminations, truncations, dones, events = self._scalars
        observations, next_observations, masks, next_masks = self._arrays_by_step
        observations[step] = self.observation
        if self._is_masked:
            masks[step] = self.action_mask
        completed = []
        for env_index in range(self.num_envs):
            if self._active[env_index]:
                index = env_index, step
                action = actions[index] + self._first_action
                reward, terminated, truncated, info = self._step_env(env_index, action)
                rewards[index] = reward
                task_rewards[index] = (
                    self.reward_sources[env_index]() if self.reward_sources else reward
                )
                terminations[index], truncations[index] = terminated, truncated
                dones[index], events[index] = terminated or truncated, 0
                if terminated or truncated:
                    events[index] = self._get_success_events(task_rewards[index], terminated, info)
                    completed.append(env_index)
        next_observations[step] = self.observation
        if self._is_masked:
            next_masks[step] = self.action_mask
        for env_index in completed:
            self._end_episode(env_index)

    def _bind_batch(self, batch: TransitionBuffer) -> None:
        self._batch = batch
        self._scalars = [getattr(batch, name).data for name in SCALAR_FIELDS]
        self._arrays_by_step = [getattr(batch, name).swapaxes(0, 1) for name in ARRAY_FIELDS]

    def _step_env(self, env_index: int, action: int) -> tuple[float, bool, bool, Any]:
        """Step one instance, and return its reward, `terminated`, `truncated` and `info`."""
        try:
            observation, reward, terminated, truncated, info = self.instances[env_index].step(
                action
            )
            reward = reward if type(reward) is float else convert_reward(reward)
            terminated, truncated = bool(terminated), bool(truncated)
        except (Exception, SystemExit) as error:
            raise self._make_call_error("step", error) from error
        self.episode_actions[env_index].append(action)
        self._episode_steps[env_index] = episode_step = self._episode_steps[env_index] + 1
        self._store_observation(env_index, observation)
        if episode_step >= self.max_steps:
            self._is_self_truncated[env_index], truncated = truncated, True
        if self._is_masked:
            self._store_mask(env_index, None if terminated else info, is_live=not truncated)
        return reward, terminated, truncated, info

    def is_self_truncated(self, env_index: int) -> bool:
        return self._is_self_truncated[env_index]

    def _end_episode(self, env_index: int) -> None:
        self._reset_env(env_index)

    def _get_success_events(self, reward: float, terminated: bool, info: Any) -> int:
        success = self.task.is_success(reward, terminated, info or {})
        return 0 if success is None else SUCCESS_DEFINED | (SUCCESS if success else 0)

    def _store_observation(self, env_index: int, observation: Any) -> None:
        if type(observation) is int and observation in self._valid_integers:
            self._observations[env_index, 0] = observation
            return
        try:
            for path, target in self._leaves[env_index]:
                value = observation
                for key in path:
                    value = value[key]
                if type(value) is np.ndarray:
                    value = value if value.shape == target.shape else value.reshape(len(target))
                elif len(target) > 1 and len(value) != len(target):
                    raise ValueError  # assigning it would broadcast
                target[...] = value
        except (ValueError, TypeError, LookupError):  # nested lists, or else a wrong shape
            self._raw[env_index] = self._check(self.spaces.flatten_raw, [observation])[0]
        if self._has_offsets:
            self.observation[env_index] = self._raw[env_index] - self.spaces.offsets
        if self._has_bounds and not self._is_within_bounds(
            self.observation, env_index, self._bounds
        ):
            self._check(self.spaces.check_bounds, self.observation[env_index : env_index + 1])

    def _store_mask(self, env_index: int, info: Any, is_live: bool) -> None:
        target, mask = self._masks[env_index], info.get(MASK_KEY) if info else None
        is_flat = type(mask) is np.ndarray and mask.shape == target.shape
        if mask is not None and not (is_flat and self.spaces.action_sizes is None):
            mask = self._check(self.spaces.flatten_mask, mask)
        target[...] = True if mask is None else mask
        if 1 not in target.tobytes():
            if is_live:
                raise RunError(
                    f"In your environment {self.task.name}, the action mask has no legal action "
                    f"at step {self.episode_steps[env_index]:,} of an episode that has not ended "
                    f"(reset seed {self.seeds[env_index]})."
                )
            target[...] = True

    def _check(self, function: Callable[[Any], Any], value: Any) -> Any:
        try:
            return function(value)
        except ValueError as error:
            raise RunError(f"In your environment {self.task.name}, {error}.") from None

    def _make_call_error(self, method: str, error: BaseException) -> UserCodeError:
        return UserCodeError(f"Your environment {self.task.name} failed in {method}(): {error!r}.")

    def state_dict(self) -> dict[str, Any]:
        actions = [action for episode in self.episode_actions for action in episode]
        state = super().state_dict() | {"actions": np.array(actions, np.int64)}
        if not self.task.is_trusted:
            state["attribute_hashes"] = hash_plain_attributes(self.instances[0].unwrapped)
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        episodes = np.split(state["actions"], np.cumsum(self.episode_steps)[:-1])
        self.episode_actions = [actions.tolist() for actions in episodes]
        hashes = state.get("attribute_hashes", {})
        if not (self.restore_episodes() and self.task.probe_result.is_repeatable):
            reason = "does not repeat itself from a seed"
        elif changed := [
            name
            for name, value in hash_plain_attributes(self.instances[0].unwrapped).items()
            if hashes.get(name, value) != value
        ]:
            reason = f"keeps state across episodes (in {', '.join(changed)}), which is not stored"
        else:
            return
        warnings.warn(
            f"{self.task.name} {reason}, so this resume is not exact: the run may differ from "
            "one that was never stopped.",
            stacklevel=1,
        )

    def restore_episodes(self) -> bool:
        """Replay the open episodes, restart those that diverge, and return whether none did."""
        diverged = np.array([not self._replay_episode(index) for index in range(self.num_envs)])
        self.reset(diverged)
        return not diverged.any()

    def _replay_episode(self, env_index: int) -> bool:
        expected, actions = self.observation[env_index].copy(), self.episode_actions[env_index]
        self._begin_episode(env_index)
        for action in actions:
            if self._is_masked and not self._masks[env_index][action - self._first_action]:
                return False
            _, terminated, truncated, _ = self._step_env(env_index, action)
            if terminated or truncated:
                return False
        if self.reward_sources:
            self.reward_sources[env_index]()  # these rewards are counted already
        return np.array_equal(self.observation[env_index], expected)

    def close(self) -> None:
        instances, self.instances = self.instances, []
        self._release(instances)


class GymnasiumEvaluationEnv(GymnasiumVectorEnv):
    """Collects `info` metrics, and resets only in `restart`: a reset may consume a data record."""

    def reset(self, reset_mask: np.ndarray) -> None:
        self._infos = [EpisodeInfo(self.task.settings.info_metrics) for _ in self.instances]
        super().reset(reset_mask)

    def _step_env(self, env_index: int, action: int) -> tuple[float, bool, bool, Any]:
        _, terminated, truncated, info = result = super()._step_env(env_index, action)
        if terminated or truncated or self._infos[env_index].reductions:
            self._infos[env_index].add_step(info or {}, terminated or truncated)
        return result

    def _end_episode(self, env_index: int) -> None:
        pass

    def list_episode_infos(self) -> list[dict[str, float]]:
        return [info.metrics for info in self._infos]
