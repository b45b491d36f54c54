"""Sending the caller's registered objects to worker processes, in memory and never in a file."""

import functools
import io
import pickle
import sys
from importlib.machinery import PathFinder
from typing import Any

import cloudpickle
import gymnasium

from tabdeep.errors import InputError
from tabdeep.utils.object_hashes import is_library_module
from tabdeep.utils.user_code import (
    ENTRY_POINT_PREFIX,
    RegisteredObject,
    register_entry_point,
    registered_objects,
    trusted_names,
)

CACHED_FUNCTION_TYPE = type(functools.cache(len))


class _Pickler(cloudpickle.Pickler):
    """Also pickles functools' caches, and modules that a worker could not import, by value."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools.cached_property):  # it holds a lock
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        module_name = getattr(value, "__module__", None) if callable(value) else None
        if module_name and not _is_importable(module_name):
            if isinstance(value, CACHED_FUNCTION_TYPE):
                return _make_cached_function, (value.__wrapped__, value.cache_parameters())
            if module_name in sys.modules and module_name != "__main__":
                cloudpickle.register_pickle_by_value(sys.modules[module_name])
        return super().reducer_override(value)


def _make_cached_function(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _is_importable(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    if package == "__main__":
        return False
    return is_library_module(module_name) or PathFinder.find_spec(package) is not None


def export_objects() -> bytes:
    """Serialise the registered objects, the ids that the caller registered, and `sys.path`."""
    for name in [name for name in registered_objects if name.startswith(ENTRY_POINT_PREFIX)]:
        register_entry_point(name.removeprefix(ENTRY_POINT_PREFIX))  # it may have been replaced
    objects = {
        name: (_dump(entry.load()), entry.hash) for name, entry in registered_objects.items()
    }
    return pickle.dumps((sys.path, objects))


def _dump(value: Any) -> bytes | str:
    """Return the pickle, or else the error, which matters only if a job needs the object."""
    buffer = io.BytesIO()
    try:
        _Pickler(buffer).dump(value)
    except Exception as error:
        return repr(error)
    return buffer.getvalue()


def import_objects(data: bytes) -> None:
    """Register in this process what `export_objects` serialised in the parent process."""
    import_roots, objects = pickle.loads(data)
    sys.path += [root for root in import_roots if root not in sys.path]
    for name, (payload, object_hash) in objects.items():
        load = functools.cache(functools.partial(_load, name, payload))
        registered_objects[name] = RegisteredObject(load, object_hash, is_from_parent=True)
        trusted_names.add(name)
        if name.startswith(ENTRY_POINT_PREFIX) and isinstance(payload, bytes):
            gymnasium.registry[load().id] = load()


def _load(name: str, payload: bytes | str) -> Any:
    if isinstance(payload, str):
        raise InputError(
            f"{name} cannot be sent to a worker process: {payload}. Create that resource inside "
            "the environment's constructor, or define the environment in a module."
        )
    return pickle.loads(payload)
