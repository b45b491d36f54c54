"""Running a compiled task through its Gymnasium form."""

from collections.abc import Callable
from typing import Any

from gymnasium.envs.registration import EnvSpec

from tabdeep.config import TaskSettings, limits
from tabdeep.envs.compiled import CompiledTask
from tabdeep.envs.compiled_vector import FUNCTION_NAMES
from tabdeep.envs.gymnasium_adapter import GymnasiumTask
from tabdeep.errors import InputError


def make_wrapped_task(task: CompiledTask, settings: TaskSettings, seed: int) -> GymnasiumTask:
    """Return the Gymnasium form of a compiled task, which wrappers and `info_metrics` need."""
    if _is_form_outdated(task) or (env := task.make_gymnasium_env()) is None:
        raise InputError(
            f"wrappers, train_wrappers and info_metrics need a Gymnasium environment, and "
            f"{settings.env} has no such form."
        )
    env.close()

    def make_env(render_mode: str | None = None, **kwargs: Any) -> Any:
        env: Any = task.make_gymnasium_env(render_mode)
        if hasattr(env.unwrapped, "has_default_limit"):  # GridWorld truncates episodes itself
            env.unwrapped.max_steps = limits.MAX_EPISODE_STEPS
        return env

    spec = EnvSpec("Compiled", make_env, max_episode_steps=task.max_steps)
    wrapped = GymnasiumTask(settings.env, {}, seed, settings, spec)
    wrapped.success_id = task.builtin_id
    return wrapped


def _is_form_outdated(task: CompiledTask) -> bool:
    """Whether `task` inherits a built-in task's Gymnasium form, but not all of its dynamics."""
    functions = [getattr(task.dynamics, name) for name in FUNCTION_NAMES]
    return _is_built_in(task.make_gymnasium_env) and not all(map(_is_built_in, functions))


def _is_built_in(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("tabdeep.")
