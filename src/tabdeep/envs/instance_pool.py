"""Constructing, reusing and closing the instances of a Gymnasium task."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

import gymnasium

from tabdeep.config import limits
from tabdeep.utils.object_hashes import hash_plain_attributes

if TYPE_CHECKING:
    from tabdeep.envs.gymnasium_adapter import GymnasiumTask


class InstancePool:
    """Keeps the instances that outlive a vector environment.

    Those are the last evaluation's, since constructing one may be slow, or else the only instance
    of a task whose instances would share state.
    """

    def __init__(self, task: "GymnasiumTask") -> None:
        self.task = task
        self._shared_instance: gymnasium.Env | None = None
        self._idle_instances: list[gymnasium.Env] = []
        self._idle_max_steps = 0
        self._initial_attributes: dict[str, str] | None = None

    def acquire(self, count: int, max_steps: int) -> list[gymnasium.Env]:
        """Return new results of `task.make_instance`, or else the shared one."""
        task = self.task
        if task.probe_result.is_independent:
            limit, advice = limits.MAX_GYMNASIUM_NUM_ENVS, "Lower it."
            limits.check_limit("num_envs on a Gymnasium task", count, limit, advice)
            return [task.make_instance(None, max_steps) for _ in range(count)]
        limits.check_limit("num_envs", count, 1, f"Instances of {task.name} share state.")
        if self._shared_instance is None:
            self._shared_instance = task.make_instance(None, max(max_steps, task.max_steps))
        return [self._shared_instance]

    def acquire_for_evaluation(self, count: int, max_steps: int) -> list[gymnasium.Env]:
        """Return results of `task.prepare_instance`: idle ones first, and then new ones."""
        idle, self._idle_instances = self._idle_instances, []
        if idle and max_steps != self._idle_max_steps:
            self.release(idle)
            idle = []
        self._idle_max_steps = max_steps
        instances, self._idle_instances = idle[:count], idle[count:]
        if len(instances) < count:
            new_instances = self.acquire(count - len(instances), max_steps)
            instances += map(self.task.prepare_instance, new_instances)
        if self._initial_attributes is None:
            self._initial_attributes = self._hash_reset_attributes(instances[0])
        return instances

    def recycle(self, instances: list[gymnasium.Env]) -> None:
        """Keep an evaluation's instances for the next one, unless they remember their episodes."""
        attributes = self._hash_reset_attributes(instances[0]) if instances else {}
        is_unchanged = (self._initial_attributes or {}).items() <= attributes.items()
        if self.task.probe_result.is_repeatable and is_unchanged:
            self._idle_instances += instances
        else:
            self.release(instances)

    def _hash_reset_attributes(self, env: gymnasium.Env) -> dict[str, str]:
        """Describe what `env` carries into its next episode, such as a curriculum's level."""
        if self.task.is_trusted or self.task.eval_num_envs == 1:
            return {}
        with self.task.wrap_errors("reset"):
            env.reset(seed=0)
        return hash_plain_attributes(env.unwrapped)

    def release(self, instances: list[gymnasium.Env]) -> None:
        """Close each of `instances` except the shared one, even if one of them fails to."""
        shared = None if self._shared_instance is None else self._shared_instance.unwrapped
        with self.task.wrap_errors("close"), ExitStack() as stack:
            for env in instances:
                if env.unwrapped is not shared:
                    stack.callback(env.close)

    def close(self) -> None:
        shared = [] if self._shared_instance is None else [self._shared_instance]
        instances, self._idle_instances = self._idle_instances + shared, []
        self._shared_instance = None
        self.release(instances)
