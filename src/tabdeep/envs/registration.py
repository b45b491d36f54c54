"""Constructing the task that the settings select."""

from typing import Any

import gymnasium

from tabdeep.config import TaskSettings
from tabdeep.config.task_registry import (
    COMPILED_GYMNASIUM_IDS,
    TASK_REGISTRY,
    get_inapplicable_settings,
)
from tabdeep.envs.compiled import CompiledTask
from tabdeep.envs.gymnasium_adapter import GymnasiumTask
from tabdeep.envs.gymnasium_form import make_wrapped_task
from tabdeep.envs.task import Task
from tabdeep.errors import InputError, format_suggestion
from tabdeep.utils.construction_seed import seed_construction
from tabdeep.utils.user_code import wrap_user_errors
from tabdeep.utils.user_modules import import_user_class


def make_task(settings: TaskSettings, seed: int | None = None) -> Task:
    """Construct a built-in task, a user's compiled task or a Gymnasium task.

    Args:
        settings: An `env` of the form `module:Name` is imported, so it must come from the caller
            and not from a stored file.
        seed: Seeds what a constructor draws at random. The default is `settings.seed`, or 0.
    """
    construction_seed = getattr(settings, "seed", 0) if seed is None else seed
    _reject_inapplicable_settings(settings)
    if settings.env in TASK_REGISTRY:
        task = _make_builtin_task(settings)
    elif task_class := import_user_class(settings.env, CompiledTask):
        task = _make_user_task(settings, task_class, construction_seed)
    else:
        return _make_gymnasium_task(settings, construction_seed)
    if _needs_gymnasium_form(settings):
        return make_wrapped_task(task, settings, construction_seed)
    if settings.action_mask == "auto" and task.has_action_masks():
        task.spaces = task.spaces.replace(masked=True)
    return task


def _needs_gymnasium_form(settings: TaskSettings) -> bool:
    return bool(settings.wrappers or settings.train_wrappers or settings.info_metrics)


def _reject_inapplicable_settings(settings: TaskSettings) -> None:
    for name in sorted(get_inapplicable_settings(settings.env)):
        if getattr(settings, name) != TaskSettings.model_fields[name].default:
            owners = ", ".join(env for env, spec in TASK_REGISTRY.items() if name in spec.arguments)
            raise InputError(f"{name} is a setting of {owners}, and not of {settings.env}.")


def _reject_gymnasium_settings(settings: TaskSettings, accepted: tuple[str, ...] = ()) -> None:
    if settings.env_kwargs and "env_kwargs" not in accepted:
        raise InputError(f"env_kwargs is for Gymnasium tasks, and {settings.env} takes none.")
    if settings.env_backend != "auto":
        raise InputError(f"env_backend is for Gymnasium ids, and {settings.env} is not one.")


def _make_builtin_task(settings: TaskSettings) -> CompiledTask:
    spec = TASK_REGISTRY[settings.env]
    _reject_gymnasium_settings(settings, spec.arguments)
    return spec.import_class()(**{name: getattr(settings, name) for name in spec.arguments})


def _make_user_task(settings: TaskSettings, task_class: Any, seed: int) -> CompiledTask:
    _reject_gymnasium_settings(settings)
    with (
        wrap_user_errors(f"Your environment {settings.env} could not be made"),
        seed_construction(seed),
    ):
        return task_class()


def _make_gymnasium_task(settings: TaskSettings, seed: int) -> Task:
    """Return the compiled version of the environment if that is exact, and else the adapter."""
    env = settings.env
    if env not in gymnasium.registry and (
        hint := format_suggestion(env, TASK_REGISTRY, cutoff=0.85)
    ):
        raise InputError(f"There is no env {env}.{hint}")
    spec = COMPILED_GYMNASIUM_IDS.get(env)
    if spec and settings.env_backend == "auto" and not _needs_gymnasium_form(settings):
        task = GymnasiumTask(env, settings.env_kwargs, seed)
        if task.builtin_id and {*task.spec.kwargs, *task.arguments} <= set(spec.arguments):
            if any(dimension.bounds is None for dimension in task.spaces.dimensions):
                # Only a task that is given the settings probes its ranges.
                task = GymnasiumTask(env, settings.env_kwargs, seed, settings)
            return spec.import_class()(task)
    return GymnasiumTask(env, settings.env_kwargs, seed, settings)
