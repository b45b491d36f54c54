"""The user's code that the caller has named or passed in this process, which is all that may run.

Settings hold only names. An object that the caller passes is registered in this process under a
name, and lookups consult that registry before they import anything.
"""

import copy
import dataclasses
import functools
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from tabdeep.errors import InputError, UserCodeError
from tabdeep.utils.object_hashes import compute_object_hash, is_library_module
from tabdeep.utils.shell import format_command

# The settings that can name a user's code, which a stored file must never make us import.
CODE_SETTINGS = ("env", "algo", "model", "wrappers", "train_wrappers")
ENTRY_POINT_PREFIX = "registered id:"


@dataclasses.dataclass
class RegisteredObject:
    load: Callable[[], Any]
    hash: str  # of its code and data when the caller passed it
    is_from_parent: bool = False  # sent to this worker, which must not look its name up again


registered_objects: dict[str, RegisteredObject] = {}
trusted_names: set[str] = set()  # what the caller has named in this process
# A run may change an object's data, such as a counter, which is not an edit: hash after -> before.
_hashes_before_use: dict[str, str] = {}


@contextmanager
def wrap_user_errors(message: str) -> Iterator[None]:
    """Raise UserCodeError for any exception in the block. `sys.exit(0)` is a failure too."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise UserCodeError(f"{message}: {error!r}.") from error


def get_code_names(settings: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the names in each of `CODE_SETTINGS` that is set, built-in names included."""
    values = {key: settings[key] for key in CODE_SETTINGS if settings.get(key)}
    return {
        key: list(map(str, value if isinstance(value, list | tuple) else [value]))
        for key, value in values.items()
    }


def name_user_objects(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a call's keywords with each class, function or instance replaced by its name."""
    return {
        key: _name_value(key, value) if key in CODE_SETTINGS else value
        for key, value in settings.items()
    }


def _name_value(key: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_name_value(key, item) for item in value]
    if isinstance(value, str):
        trusted_names.add(value)
        if _is_from_parent(value) or _is_from_parent(ENTRY_POINT_PREFIX + value):
            return value
        # The name means its current definition, and a worker has another `__main__`.
        if value.startswith("__main__:") or value in registered_objects:
            module_name, _, attribute = value.rpartition(":")
            if (current := getattr(sys.modules.get(module_name), attribute, None)) is not None:
                _store_object(value, _take_snapshot(current), _get_stable_hash(current))
        if key == "env":
            register_entry_point(value)
        return value
    # Any other value is left for the settings' validation to refuse.
    return register_object(value) if callable(value) or isinstance(value, gymnasium.Env) else value


def _is_from_parent(name: str) -> bool:
    return name in registered_objects and registered_objects[name].is_from_parent


def register_object(value: Any) -> str:
    """Register a class, function or environment instance, and return the name for settings.

    The name is `module:Name` if the module holds the object under that name. Otherwise, as for an
    instance or a lambda, it ends with a hash that tells such objects apart.
    """
    source: Any = value.func if isinstance(value, functools.partial) else value
    if isinstance(source, gymnasium.Env):
        source = source.unwrapped
    source = source if hasattr(source, "__qualname__") else type(source)
    snapshot = _take_snapshot(value)
    object_hash = _get_stable_hash(snapshot)
    name = f"{source.__module__}:{re.sub('[<>]', '', source.__name__)}"
    if getattr(sys.modules.get(source.__module__), source.__name__, None) is not value:
        name += f"-{object_hash[:8]}"
    _store_object(name, snapshot, object_hash)
    return name


def register_entry_point(env: str) -> None:
    """Register the spec of the id `env` if it stands for a class of the caller's."""
    registered_objects.pop(ENTRY_POINT_PREFIX + env, None)
    if not (specs := list_specs(env.removeprefix("__main__:"))):
        return
    spec = dataclasses.replace(max(specs, key=lambda spec: spec.version or 0))  # a copy
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        name = spec.entry_point.partition(":")[2]
        spec.entry_point = getattr(sys.modules["__main__"], name, None)
    module_name = get_entry_point_module(spec)
    # A `functools.partial` may hold the caller's code or arguments.
    is_library = module_name != "functools" and is_library_module(module_name)
    if not (is_library or module_name.startswith("gymnasium.")):
        _store_object(ENTRY_POINT_PREFIX + env, spec, _get_stable_hash(spec))


def list_specs(env_id: str) -> list[EnvSpec]:
    """Return the registered specs of `env_id`, which may lack a version."""
    return [spec for spec in gymnasium.registry.values() if env_id in (spec.id, spec.name)]


def get_entry_point_module(spec: EnvSpec) -> str:
    if isinstance(spec.entry_point, str):
        return spec.entry_point.partition(":")[0]
    return getattr(spec.entry_point, "__module__", "")


def _take_snapshot(value: Any) -> Any:
    """Copy an instance, so that neither we nor the caller can change the other's."""
    if not isinstance(value, gymnasium.Env):
        return value
    try:
        return copy.deepcopy(value)
    except Exception as error:
        raise InputError(
            f"env: this {type(value.unwrapped).__name__} instance cannot be copied ({error}). "
            "Pass its class, or a function that creates it."
        ) from None


def _get_stable_hash(value: Any) -> str:
    object_hash = compute_object_hash(value)
    return _hashes_before_use.get(object_hash, object_hash)


def _store_object(name: str, value: Any, object_hash: str) -> None:
    registered_objects[name] = RegisteredObject(lambda: value, object_hash)
    trusted_names.add(name)


def record_object_use(name: str) -> None:
    """Record that what a run has changed in a registered object's data is not an edit."""
    if entry := registered_objects.get(name) or registered_objects.get(ENTRY_POINT_PREFIX + name):
        _hashes_before_use[compute_object_hash(entry.load())] = entry.hash


def check_trusted(key: str, stored: str | list[str], source: str) -> None:
    """Raise InputError unless the stored value of the setting `key` may be imported."""
    names = [stored] if isinstance(stored, str) else stored
    if all(":" not in name or name in trusted_names for name in names):
        return
    flag = f"--{key.replace('_', '-')}"
    if any(name.startswith("__main__:") for name in names):
        raise InputError(
            f"{source} needs the {key} {stored!r}, which a script or notebook defined. "
            f"Pass it as {key}= there. To evaluate, {flag} FILE.py:Name also works."
        )
    raise InputError(
        f"{source} needs the {key} {stored!r}, which means importing that module. "
        f"If you trust it, add {format_command([flag, *names])} (in Python, pass {key}=)."
    )
