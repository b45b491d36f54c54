"""Resolving an env name to a Gymnasium `EnvSpec`.

Gymnasium's registry is global and the last registration of an id wins, so the registry alone does
not say which class `module:Id` means, nor whether a built-in id is still Gymnasium's.
"""

import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from tabdeep.utils.user_modules import get_registered_specs, import_user_class, import_user_module

GRIDWORLD_ID = "tabdeep/GridWorld-v0"
FROZEN_LAKE = "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv"
# Our compiled tasks use these directly, whatever a user has registered under the same ids.
CLIFF_WALKING_SPEC = EnvSpec(
    "CliffWalking-v1", "gymnasium.envs.toy_text.cliffwalking:CliffWalkingEnv"
)
MOUNTAIN_CAR_SPEC = EnvSpec(
    "MountainCar-v0", "gymnasium.envs.classic_control.mountain_car:MountainCarEnv"
)


def find_spec(env: str) -> EnvSpec | None:
    """Return the spec of `Id`, `module:Id` or `module:Class`, or None. Imports the module."""
    module_name, _, name = env.rpartition(":")
    if not module_name:
        return CLIFF_WALKING_SPEC if name == "cliffwalking" else _find_in_registry(name)
    module = import_user_module(module_name)
    env_class = import_user_class(env, gymnasium.Env)
    specs = _filter_by_name(gymnasium.registry, name)
    module_specs = [spec for spec in specs if _is_defined_in(spec, module, env_class)]
    module_specs += _filter_by_name(get_registered_specs(module), name)
    if specs and not module_specs and not env_class:
        # The id may have been registered again since the caller imported the module.
        module_specs = _filter_by_name(get_registered_specs(module, execute=True), name)
    if module_specs:
        return max(module_specs, key=lambda spec: spec.version or 0)
    # A class that was never registered has no step limit of its own.
    return EnvSpec(name, entry_point=env_class) if env_class else _find_in_registry(name)


def _filter_by_name(specs: Mapping[str, EnvSpec], name: str) -> list[EnvSpec]:
    return [
        spec
        for spec in specs.values()
        if name in (spec.id, get_env_id(spec.namespace, spec.name, None))
    ]


def _is_defined_in(spec: EnvSpec, module: ModuleType, env_class: type | None) -> bool:
    source, _, attribute = get_entry_point_name(spec).partition(":")
    candidates = (spec.entry_point, getattr(sys.modules.get(source), attribute, None))
    is_env_class = env_class is not None and env_class in candidates
    return is_env_class or f"{source}.".startswith(f"{module.__name__}.")


def _find_in_registry(name: str) -> EnvSpec | None:
    try:
        namespace, base_name, version = parse_env_id(name)
    except gymnasium.error.Error:
        return None
    if version is None:
        version = find_highest_version(namespace, base_name)
    return gymnasium.registry.get(get_env_id(namespace, base_name, version))


def get_entry_point_name(spec: EnvSpec) -> str:
    """Return `module:Name`, whether the entry point was registered as a string or as an object."""
    entry_point = getattr(spec.entry_point, "func", spec.entry_point)  # of a functools.partial
    if isinstance(entry_point, str):
        return entry_point
    return f"{getattr(entry_point, '__module__', '')}:{getattr(entry_point, '__qualname__', '')}"


def is_builtin_spec(spec: EnvSpec) -> bool:
    """Whether the id still stands for Gymnasium's class of that name, with no added wrapper."""
    module_name, _, class_name = str(spec.entry_point).partition(":")
    return (
        module_name.startswith("gymnasium.envs.")
        and spec.name.startswith(class_name.removesuffix("Env"))
        and not spec.additional_wrappers
    )


def is_user_registered(env: str) -> bool:
    """Whether `env` is a plain id that this process has registered with a user's class."""
    spec = None if ":" in env else find_spec(env)
    return spec is not None and not is_builtin_spec(spec) and spec.namespace != "tabdeep"


def pin_random_map(spec: EnvSpec | None, kwargs: dict[str, Any], seed: int) -> dict[str, Any]:
    """Add the `desc` drawn from `seed`, if FrozenLake would draw a new map for each instance."""
    if spec is None or get_entry_point_name(spec) != FROZEN_LAKE:
        return kwargs
    arguments = {"map_name": "4x4", "desc": None} | spec.kwargs | kwargs
    if arguments["map_name"] is not None or arguments["desc"] is not None:
        return kwargs
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    return kwargs | {"desc": generate_random_map(seed=seed)}
