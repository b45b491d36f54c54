"""Copies of compiled functions that own the values they read, identified by a digest of both."""

import hashlib
import os
import sys
import threading
import uuid
from collections.abc import Iterator
from enum import Enum, EnumMeta
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from tabdeep.jit.callee import CALLEE_OPTIONS

# The digest of a value with no stable description starts with this, and is never cached on disk.
VOLATILE_PREFIX = "volatile"
_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names}
_SCALARS = (type(None), type(...), int, float, complex, str, bytes, slice, np.generic, np.dtype)
_PROCESS_ID = uuid.uuid4().hex

_copies: dict[str, Any] = {}  # by digest
_lock = threading.RLock()


def compile_function(function: Any, options: dict[str, Any]) -> Any:
    options = options | {"nopython": True}
    dispatcher = numba.jit(**options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT=1
        vars(function).update(py_func=function, targetoptions=options)
    return dispatcher


def is_compiled(value: Any) -> bool:
    return isinstance(getattr(value, "py_func", None), FunctionType)


class Snapshotter:
    """Follows globals, module attributes, closures and default arguments through all callees."""

    def __init__(self, dynamics: ModuleType | None = None, boundscheck: bool = False) -> None:
        self.dynamics = dynamics
        self.options = {"boundscheck": True} if boundscheck else {}

    def compute_digest(self, value: Any) -> str:
        parts = [os.environ.get("NUMBA_BOUNDSCHECK"), self.options, *self._describe(value, (), [])]
        text = repr(parts)
        prefix = VOLATILE_PREFIX if _PROCESS_ID in text or f"'{VOLATILE_PREFIX}" in text else ""
        return prefix + hashlib.sha256(text.encode()).hexdigest()[:20]

    def copy_function(self, dispatcher: Any) -> Any:
        if hasattr(dispatcher.py_func, "digest"):
            return dispatcher
        digest = self.compute_digest(dispatcher)
        with _lock:
            if digest not in _copies:
                self._add_copy(dispatcher, digest)
            return _copies[digest]

    def _add_copy(self, dispatcher: Any, digest: str) -> None:
        source, names = dispatcher.py_func, _get_names(dispatcher.py_func.__code__)
        scope, cells = dict(source.__globals__), tuple(CellType() for _ in source.__closure__ or ())
        defaults = self._copy(source.__defaults__, names)
        function = FunctionType(source.__code__, scope, None, defaults, cells)
        function.__kwdefaults__ = source.__kwdefaults__
        function.__qualname__ += f"_{digest}"  # numba links and caches by name
        vars(function)["digest"] = digest
        options = dispatcher.targetoptions | {"locals": getattr(dispatcher, "locals", {})}
        # Registered before its callees are copied, because one of them may be itself.
        _copies[digest] = compile_function(function, options | self.options | CALLEE_OPTIONS)
        scope.update({name: self._copy(value, names) for name, value in self._get_globals(source)})
        for cell, original in zip(cells, source.__closure__ or (), strict=True):
            cell.cell_contents = self._copy(original.cell_contents, names)

    def _get_globals(self, function: Any) -> Iterator[tuple[str, Any]]:
        for name, value in _select(function.__globals__, _get_names(function.__code__)):
            yield name, self.dynamics if name == "dynamics" and value is None else value

    def _copy(self, value: Any, names: tuple[str, ...]) -> Any:
        if isinstance(value, ModuleType):
            if _is_library(value):
                return value
            module = ModuleType(value.__name__)
            for name, attribute in _select(vars(value), names):
                other_names = tuple(other for other in names if other != name)  # ends import cycles
                setattr(module, name, self._copy(attribute, other_names))
            return module
        if isinstance(value, np.ndarray):
            return value.copy(order="K")
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(self._copy(item, names) for item in value)
        return self.copy_function(value) if is_compiled(value) else value

    def _describe(self, value: Any, names: tuple[str, ...], visited: list[Any]) -> Iterator[Any]:
        """Plain values that change whenever `value` would compile differently."""
        yield type(value).__name__
        if isinstance(value, (*_SCALARS, Enum)):
            yield repr(value)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        elif isinstance(value, tuple | frozenset):
            yield len(value), getattr(value, "_fields", None)
            for item in value if isinstance(value, tuple) else sorted(value, key=repr):
                yield from self._describe(item, names, visited)
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names, value.co_varnames, value.co_freevars
            yield from self._describe(value.co_consts, names, visited)
        elif _is_library(value) and not is_compiled(value):
            yield getattr(value, "__module__", None), value.__name__
        elif isinstance(value, ModuleType):
            for name, attribute in _select(vars(value), names):
                other_names = tuple(other for other in names if other != name)
                yield from self._describe((name, attribute), other_names, visited)
        elif is_compiled(value):
            yield from self._describe_function(value, visited)
        else:
            yield from self._describe(_get_definition(value), names, visited)

    def _describe_function(self, dispatcher: Any, visited: list[Any]) -> Iterator[Any]:
        function = dispatcher.py_func
        if hasattr(function, "digest"):
            yield function.digest
        elif function in visited:
            yield visited.index(function)
        else:
            visited.append(function)
            yield function.__module__, function.__qualname__, function.__kwdefaults__
            yield sorted(dispatcher.targetoptions.items()), getattr(dispatcher, "locals", None)
            closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
            parts = function.__code__, function.__defaults__, closure, *self._get_globals(function)
            yield from self._describe(parts, _get_names(function.__code__), visited)


def _get_definition(value: Any) -> tuple:
    if isinstance(value, type) and issubclass(value, BaseException):
        return value.__module__, value.__qualname__
    if isinstance(value, EnumMeta):
        return tuple(value.__members__.items())
    if isinstance(value, type) and hasattr(value, "_field_defaults"):  # a named tuple's class
        return value.__name__, value._fields, tuple(value._field_defaults.items())  # type: ignore[attr-defined]
    return _PROCESS_ID, id(value)  # the copy's globals keep it alive, so the id stays unique


def _is_library(value: Any) -> bool:
    if isinstance(value, np.ufunc):
        return True
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return hasattr(value, "__name__") and str(module).partition(".")[0] in _LIBRARIES


def _get_names(code: CodeType) -> tuple[str, ...]:
    """The global and attribute names in `code` and in the functions nested in it."""
    nested = (_get_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return tuple(sorted(set(code.co_names).union(*nested)))


def _select(namespace: dict[str, Any], names: tuple[str, ...]) -> list[tuple[str, Any]]:
    return [(name, namespace[name]) for name in names if name in namespace]
