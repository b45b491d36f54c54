"""Hashes of classes, functions and instances in memory, which have no source file to hash."""

import dis
import functools
import hashlib
import pickle
import random
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

SCALAR_TYPES = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    Path,
    np.generic,
    np.dtype,
)
MAX_DEPTH = 40
# Prefixes of attributes that hold caches or random state, or describe where code was defined.
IGNORED_ATTRIBUTES = (
    *("_np_random", "_cached_spec", "_abc_", "__pydantic", "__signature__", "__slotnames__"),
    *("__dict__", "__weakref__", "__module__", "__doc__", "__annotations__", "__firstlineno__"),
)


def is_library_module(name: str | None) -> bool:
    """Whether the module belongs to Python, tabdeep or an installed package."""
    if str(name).partition(".")[0] in ("tabdeep", *sys.builtin_module_names):
        return True
    file = getattr(sys.modules.get(str(name)), "__file__", None)
    return name != "__main__" and file is not None and is_library_path(Path(file))


def is_library_path(path: Path) -> bool:
    is_installed = bool({"site-packages", "dist-packages"} & set(path.parts))
    return is_installed or path.is_relative_to(sysconfig.get_path("stdlib"))


def compute_object_hash(value: Any) -> str:
    """Hash the code of `value` and the data that it refers to, the same in every process.

    Comments and line numbers do not count, and library code counts only by its name.
    """
    digest = hashlib.sha256()
    for token in _iterate_tokens(value, {}, MAX_DEPTH):
        digest.update(token.encode(errors="backslashreplace") + b"\0")
    return digest.hexdigest()


def hash_plain_attributes(value: Any) -> dict[str, str]:
    """Hash each attribute that is a number, string or array, and the length of each container."""
    hashes = {}
    for name, attribute in _list_attributes(value):
        if isinstance(attribute, list | dict | set | deque):
            hashes[name] = str(len(attribute))
        elif isinstance(attribute, (*SCALAR_TYPES, np.ndarray, tuple)):
            hashes[name] = compute_object_hash(attribute)[:16]
    return hashes


def _iterate_tokens(value: Any, visited: dict[int, Any], depth: int) -> Iterator[str]:
    if isinstance(value, SCALAR_TYPES):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, set | frozenset):  # their order differs between processes
        yield from sorted("".join(_iterate_tokens(item, {}, depth - 1)) for item in value)
    elif depth > 0 and id(value) not in visited:
        if not isinstance(value, tuple):  # whether equal tuples are one object is arbitrary
            visited[id(value)] = value  # the reference keeps the id from being reused
        yield type(value).__name__
        for part in _list_parts(value):
            yield from _iterate_tokens(part, visited, depth - 1)
        yield "end"


def _list_parts(value: Any) -> list[Any]:
    if isinstance(value, type | FunctionType | CodeType | ModuleType):
        return _list_code_parts(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, np.ndarray):  # of objects
        return value.ravel().tolist()
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if callable(value) and hasattr(value, "__wrapped__"):  # functools.cache, staticmethod, numba
        return [value.__wrapped__]
    module_name = type(value).__module__
    is_env_part = module_name.startswith("gymnasium.") or hasattr(type(value), "unwrapped")
    if is_library_module(module_name) and not is_env_part:
        return [type(value), _get_library_content(value)]
    return [type(value), *_list_attributes(value)]


def _get_library_content(value: Any) -> Any:
    """Return the data of an object such as a DataFrame, or None for a generator, file or lock."""
    if isinstance(value, random.Random | np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, BuiltinFunctionType):  # it may be a method of a generator
        return value.__name__
    with suppress(Exception):
        return np.asarray(value) if hasattr(value, "__array__") else pickle.dumps(value)
    return None


def _list_code_parts(value: type | FunctionType | CodeType | ModuleType) -> list[Any]:
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if is_library_module(value.__module__):
        return [value.__module__, value.__qualname__]
    if isinstance(value, type):
        return [value.__bases__, *_list_attributes(value)]
    used_globals = [
        (name, value.__globals__[name])
        for name in _list_names(value.__code__)
        if name in value.__globals__
    ]
    closure = [cell.cell_contents for cell in value.__closure__ or () if not _is_empty(cell)]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used_globals]


def _is_empty(cell: CellType) -> bool:
    return cell == CellType()  # an empty cell compares without touching the other's content


def _list_names(code: CodeType) -> Iterator[str]:
    """The global names that `code` and its nested functions load."""
    yield from (item.argval for item in dis.get_instructions(code) if item.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_names(constant)


def _list_attributes(value: Any) -> list[tuple[str, Any]]:
    attributes = getattr(value, "__dict__", {})
    names = sorted(name for name in attributes if not name.startswith(IGNORED_ATTRIBUTES))
    return [(name, attributes[name]) for name in names]
