"""Applying the `env` and `env_kwargs` of `evaluate` to the task settings of a stored run."""

from typing import Any

from gymnasium.envs.registration import EnvSpec

from tabdeep.config.env_specs import FROZEN_LAKE, GRIDWORLD_ID, find_spec, get_entry_point_name
from tabdeep.config.fields import validate_settings
from tabdeep.config.task import TaskSettings, normalize_task_name
from tabdeep.config.task_registry import TASK_REGISTRY


def apply_task_overrides(
    stored: TaskSettings, env: str | None, env_kwargs: dict[str, Any]
) -> TaskSettings:
    """Any name of the stored task keeps its arguments. Another task starts from its defaults."""
    values = (
        stored.model_dump() if env is None else _get_base_values(stored, normalize_task_name(env))
    )
    base_kwargs = dict(values.get("env_kwargs", {}))
    if env_kwargs.get("map_name") is not None and _is_frozen_lake(values["env"]):
        base_kwargs.pop("desc", None)  # it would take precedence over the requested map
    return validate_settings(TaskSettings, values | {"env_kwargs": base_kwargs | env_kwargs})


def _get_base_values(stored: TaskSettings, env: str) -> dict[str, Any]:
    if env == stored.env or (env == "gridworld" and stored.env.endswith(GRIDWORLD_ID)):
        return stored.model_dump()
    if stored.env == "gridworld" and env.endswith(GRIDWORLD_ID):
        layout = stored.model_dump(mode="json", include=set(TASK_REGISTRY["gridworld"].arguments))
        return {"env": env, "env_kwargs": layout}
    if (spec := find_spec(env)) is None:
        return {"env": env}
    # The stored module is looked into only if the caller's env has led to it.
    named_modules = ("", env.rpartition(":")[0], get_entry_point_name(spec).partition(":")[0])
    stored_spec = find_spec(stored.env) if stored.env.rpartition(":")[0] in named_modules else None
    if stored_spec is None or not _is_same_task(stored_spec, spec):
        return {"env": env}
    return stored.model_dump()


def _is_same_task(first: EnvSpec, second: EnvSpec) -> bool:
    """The same registration, or a class and a registration of it that adds no arguments."""
    if get_entry_point_name(first) != get_entry_point_name(second):
        return False
    class_name = get_entry_point_name(first).partition(":")[2]
    is_plain = not any(spec.kwargs or spec.additional_wrappers for spec in (first, second))
    return first.id == second.id or (is_plain and class_name in (first.id, second.id))


def _is_frozen_lake(env: str) -> bool:
    spec = find_spec(env)
    return spec is not None and get_entry_point_name(spec) == FROZEN_LAKE
