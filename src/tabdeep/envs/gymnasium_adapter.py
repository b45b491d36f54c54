"""Any Gymnasium environment with discrete actions, as a task that adapts to what a probe finds."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from tabdeep.config import TaskSettings, limits, validate_settings
from tabdeep.config.env_specs import GRIDWORLD_ID, is_builtin_spec, pin_random_map
from tabdeep.envs.api_check import Conventions, check_api
from tabdeep.envs.env_factory import (
    EnvFactory,
    find_step_limit,
    get_spaces,
    import_wrappers,
    reject_normalization,
    resolve_spec,
)
from tabdeep.envs.gymnasium_spaces import convert_spaces
from tabdeep.envs.gymnasium_vector import GymnasiumEvaluationEnv, GymnasiumVectorEnv
from tabdeep.envs.instance_pool import InstancePool
from tabdeep.envs.probe import FALLBACK_STEP_LIMIT, Probe, ProbeResult
from tabdeep.envs.seeding import SeededGenerators
from tabdeep.envs.spaces import Spaces
from tabdeep.envs.task import Task
from tabdeep.envs.wrappers import IndexedActions, MaskInInfo, TaskRewardRecorder
from tabdeep.errors import InputError
from tabdeep.utils.global_rng import preserve_global_rng_state
from tabdeep.utils.user_code import record_object_use, wrap_user_errors

EVAL_NUM_ENVS = 25

# Gymnasium's simplest environments, which use a seed for nothing but their `np_random`.
_PLAIN_PACKAGES = ("gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.")
_ENDS_ONLY_IN_SUCCESS = {"CliffWalking-v1", "CliffWalkingSlippery-v1", "MountainCar-v0", "Taxi-v4"}
_REWARDS_ONLY_SUCCESS = {"FrozenLake-v1", "FrozenLake8x8-v1"}


class GymnasiumTask(Task):
    """The probe runs at the first use of `spaces`, `max_steps` or anything else that it decides.

    Args:
        arguments: The encoded `env_kwargs`.
        seed: Seeds every call of the constructor.
        settings: Its wrappers, masks and probe. The default is none of these.
        spec: What to construct. The default is what `name` stands for.
    """

    def __init__(
        self,
        name: str,
        arguments: dict[str, Any],
        seed: int = 0,
        settings: TaskSettings | None = None,
        spec: EnvSpec | None = None,
    ) -> None:
        for key, instead in (("max_episode_steps", "max_steps"), ("render_mode", "--render")):
            if key in arguments:
                raise InputError(f"env_kwargs: leave out {key}, and use {instead}.")
        self.name, self.seed = name, seed
        self.settings = settings or TaskSettings(action_mask="off", probe_steps=0)
        self._wrappers = import_wrappers("wrappers", self.settings.wrappers)
        self._train_wrappers = import_wrappers("train_wrappers", self.settings.train_wrappers)
        self.spec = spec or resolve_spec(name)
        self.arguments = pin_random_map(self.spec, arguments, seed)
        self._factory = EnvFactory(name, self.spec, self.arguments, seed)
        self._is_wrapped = bool(self._wrappers or self._train_wrappers)
        self.success_id = self.spec.id if is_builtin_spec(self.spec) else None
        self.builtin_id = None if self._is_wrapped else self.success_id
        self.is_trusted = self.builtin_id is not None
        self.draws_only_from_np_random = (
            str(self.spec.entry_point).startswith(_PLAIN_PACKAGES)
            and not self.spec.additional_wrappers
            and not self._is_wrapped
        )
        self.step_limit = self.spec.max_episode_steps
        self._pool = InstancePool(self)
        self._training_env: GymnasiumVectorEnv | None = None
        self._inspect_instance()

    def _inspect_instance(self) -> None:
        """Read the declared spaces, the step limit and the source of masks from one instance."""
        env = self.make_instance()
        self._conventions = Conventions()
        try:
            reject_normalization(self.name, env)
            spaces = convert_spaces(*get_spaces(self.name, env))
            use_masks = self.settings.action_mask == "auto"
            if use_masks or self.settings.probe_steps:
                with preserve_global_rng_state():
                    self._conventions = check_api(self.name, env, spaces, use_masks)
                self.step_limit = self.step_limit or find_step_limit(self.spec, env)
        finally:
            self._pool.release([env])
        self.declared_spaces = spaces.replace(masked=self._conventions.mask_source is not None)

    @cached_property
    def probe_result(self) -> ProbeResult:
        if self.settings.probe_steps == 0:
            max_steps = self.step_limit or FALLBACK_STEP_LIMIT
            return ProbeResult(spaces=self.declared_spaces, max_steps=max_steps)
        return Probe(
            lambda: self._standardize(self.make_instance()),
            self.declared_spaces,
            self.step_limit,
            self.settings.probe_steps,
            self.is_trusted,
        ).run()

    def get_probe_result(self) -> dict[str, Any] | None:
        return self.probe_result.model_dump(mode="json") if self.settings.probe_steps else None

    def set_probe_result(self, result: dict[str, Any] | None) -> None:
        if result is not None:
            self.probe_result = validate_settings(ProbeResult, result)

    @cached_property
    def spaces(self) -> Spaces:  # type: ignore[override]
        return self.probe_result.spaces

    @cached_property
    def max_steps(self) -> int:  # type: ignore[override]
        return self.probe_result.max_steps

    @cached_property
    def has_step_limit(self) -> bool:  # type: ignore[override]
        return self.step_limit is not None or self.probe_result.ends_episodes

    @cached_property
    def eval_num_envs(self) -> int:  # type: ignore[override]
        result = self.probe_result
        return EVAL_NUM_ENVS if result.is_repeatable and result.is_independent else 1

    def is_fallback_limit(self, max_steps: int) -> bool:
        return self.step_limit is None and max_steps == self.max_steps

    def get_resolved_settings(self) -> dict[str, Any]:
        return {} if self.probe_result.is_independent else {"num_envs": 1}

    def get_notes(self) -> list[str]:
        notes = list(self.probe_result.notes)
        if self._conventions.mask_source:
            notes.append(f"Only actions that {self._conventions.mask_source} allows are taken.")
        if sizes := self.spaces.action_sizes:
            product = " x ".join(map(str, sizes))
            notes.append(f"Its actions are the {product} = {self.spaces.actions:,} combinations.")
        if self._conventions.takes_tuples:
            notes.append("Its step() fails on an array, so it gets each action as a tuple.")
        unseen_keys = self.settings.info_metrics.keys() - self.probe_result.info_keys
        if unseen_keys and self.settings.probe_steps:
            notes.append(f"info_metrics names {sorted(unseen_keys)}, which the probe never saw.")
        return notes

    def is_success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool | None:
        """Whether the episode that ended with this step was a success, or None if undefined."""
        if self.success_id in _ENDS_ONLY_IN_SUCCESS and not self._wrappers:
            return terminated
        if self.success_id in _REWARDS_ONLY_SUCCESS and not self._wrappers:
            return terminated and reward > 0
        return info.get("is_success")

    def wrap_errors(self, method: str) -> AbstractContextManager[None]:
        return wrap_user_errors(f"Your environment {self.name} failed in {method}()")

    def make_gymnasium_env(self, render_mode: str | None = None) -> gymnasium.Env:
        max_steps = None if self._is_wrapped else limits.MAX_EPISODE_STEPS
        return self.prepare_instance(self.make_instance(render_mode, max_steps))

    def make_instance(
        self, render_mode: str | None = None, max_steps: int | None = None
    ) -> gymnasium.Env:
        """Construct an instance with `wrappers`. The vector environment counts its steps."""
        # Wrappers may read or rescale the time limit, and GridWorld has one of its own to replace.
        needs_limit = self.step_limit is not None and (
            self._is_wrapped or self.spec.id == GRIDWORLD_ID
        )
        inner_limit = (max_steps or self.step_limit) if needs_limit else None
        env = self._factory.make_env(render_mode, inner_limit)
        return self._factory.apply_wrappers(env, self._wrappers)

    def _standardize(self, env: gymnasium.Env) -> gymnasium.Env:
        """Wrap `env` so that its actions are Discrete and its masks are in `info`."""
        if self._conventions.mask_source == "action_masks()":
            env = MaskInInfo(env)
        if self.declared_spaces.action_sizes:
            env = IndexedActions(env, self.declared_spaces, self._conventions.takes_tuples)
        return env

    def prepare_instance(self, env: gymnasium.Env) -> gymnasium.Env:
        """Wrap `env` for a vector environment: standardized, and with its generators seeded."""
        env = self._standardize(env)
        if self.is_trusted or self.settings.probe_steps == 0:
            return env
        return SeededGenerators(
            env, self.probe_result.reset_modules, self.probe_result.step_modules
        )

    def make_vector_env(self, num_envs: int, max_steps: int) -> GymnasiumVectorEnv:
        instances = list(map(self.prepare_instance, self._pool.acquire(num_envs, max_steps)))
        return GymnasiumVectorEnv(self, instances, max_steps, self._pool.release)

    def make_training_env(self, num_envs: int, max_steps: int) -> GymnasiumVectorEnv:
        instances, reward_sources = self._pool.acquire(num_envs, max_steps), []
        if self._train_wrappers:
            recorders = list(map(TaskRewardRecorder, instances))
            reward_sources = [recorder.pop_task_reward for recorder in recorders]
            instances = [
                self._factory.apply_wrappers(env, self._train_wrappers) for env in recorders
            ]
            self._check_train_wrappers(instances[0])
        envs = GymnasiumVectorEnv(
            self, list(map(self.prepare_instance, instances)), max_steps, self._end_training
        )
        envs.reward_sources, self._training_env = reward_sources, envs
        return envs

    def _check_train_wrappers(self, env: gymnasium.Env) -> None:
        reject_normalization(self.name, env)
        spaces = convert_spaces(env.observation_space, env.action_space)
        if spaces != self.declared_spaces.replace(masked=False):
            raise InputError(
                "train_wrappers must not change the observation or action space, since evaluation "
                "runs without them. Give such a wrapper in wrappers."
            )

    def _end_training(self, instances: list[gymnasium.Env]) -> None:
        self._training_env = None
        self._pool.release(instances)
        self.close()

    def make_evaluation_env(self, num_envs: int, max_steps: int) -> GymnasiumEvaluationEnv:
        instances = self._pool.acquire_for_evaluation(num_envs, max_steps)
        return GymnasiumEvaluationEnv(self, instances, max_steps, self._end_evaluation)

    def _end_evaluation(self, instances: list[gymnasium.Env]) -> None:
        if self.probe_result.is_independent:
            self._pool.recycle(instances)
        elif self._training_env is not None:  # evaluation has used training's only instance
            self._training_env.restore_episodes()

    def close(self) -> None:
        self._pool.close()
        for name in (self.name, *self.settings.wrappers, *self.settings.train_wrappers):
            record_object_use(name)
