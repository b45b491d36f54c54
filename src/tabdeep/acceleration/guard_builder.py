"""Finding the Python values that a call could read, to guard them.

The values are found by following, from the function, each name that appears in the code that ran.
That covers aliases without interpreting the code, at the price of guarding a little too much.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache, partial
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np
import torch
from numba.extending import is_jitted

from tabdeep.acceleration.call_trace import TENSOR_LIBRARIES, CallTrace, is_trusted_module
from tabdeep.acceleration.guard import Guard
from tabdeep.acceleration.purity import (
    IMPURE_FUNCTIONS,
    UnguardableError,
    is_library,
    require_pure,
    require_pure_module,
)
from tabdeep.jit import Kernel

# Past this, checking costs more than a replay saves.
MAX_ENTRIES = 4_096

_IMMUTABLE = (
    *(type(None), type(...), int, float, complex, str, bytes, range, slice, frozenset, Enum),
    *(np.generic, np.dtype, np.ufunc, torch.dtype, torch.device, torch.layout, torch.finfo),
    *(torch.memory_format, torch.Generator, Kernel, type(threading.RLock())),
)
_REFLECTION = {"getattr", "setattr", "hasattr", "vars", "__dict__", "attrgetter"}
# The other private attributes of library objects are caches.
_PRIVATE_STATE = {"_tensordict", "_param_td"}
# A module changes the contents of these dictionaries, and never replaces them.
_MODULE_STATE = ("_parameters", "_buffers", "_modules")
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
# Their objects change at every call, and report to the active tracer when they are called.
_CAPTURE_MODULES = {f"{__package__}.{name}" for name in ("capture", "compilation", "loop")}
_WRAPPED_ATTRIBUTES = {
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


def build_guard(
    function: Callable[..., Any], trace: CallTrace, opaque_objects: Iterable[Any] = ()
) -> Guard | None:
    """Return None if the traced call used something with hidden state, such as a file or an RNG.

    Args:
        opaque_objects: Those whose methods a replay calls in Python. They may change freely, but
            must keep their arrays.
    """
    if not trace.is_replayable():
        return None
    builder = _GuardBuilder(trace)
    builder.opaque_ids.update(map(id, opaque_objects))
    builder.add_reachable(function)
    # Code that was not reached, such as a global hook, has read values that are not guarded.
    is_complete = builder.is_complete and trace.checked_code <= builder.reached_code
    return builder.guard if is_complete else None


def build_static_guard(function: Callable[..., Any]) -> Guard:
    """A guard on all that `function` might use, to find the side effects of its first call."""
    trace, overrides = CallTrace(), {"__call__"}
    while True:
        builder = _GuardBuilder(trace)
        builder.names |= overrides
        builder.library_names |= builder.names
        builder.add_reachable(function)
        functions = (value for value in builder.visited.values() if type(value) is FunctionType)
        modules = {value.__code__: value.__globals__.get("__name__", "") for value in functions}
        found = [
            code
            for code, module in modules.items()
            if not is_library(module) and not is_trusted_module(module)
        ]
        classes = (value for value in builder.visited.values() if isinstance(value, type))
        overrides = overrides.union(*map(_get_overrides, classes))
        if trace.checked_code.issuperset(found) and overrides <= builder.names:
            return builder.guard
        trace.checked_code.update(*map(_get_nested_code, found))


class _GuardBuilder:
    """A value is `strict` if checked code may use it. What only a library uses may be opaque."""

    def __init__(self, trace: CallTrace) -> None:
        self.guard, self.checked_code = Guard(), trace.checked_code
        self.names = trace.get_checked_names()
        public = {name for name in trace.get_library_names() if not name.startswith("_")}
        self.library_names = public | _PRIVATE_STATE
        self.uses_reflection = bool(self.names & _REFLECTION)
        self.is_complete = True
        self.opaque_ids: set[int] = set()
        self.reached_code: set[CodeType] = set()
        self.pending: deque[tuple[Any, bool]] = deque()
        self.visited: dict[tuple[int, bool], Any] = {}
        self.guarded: set[tuple[int, Any]] = set()

    def add_reachable(self, root: Any) -> None:
        self.pending.append((root, True))
        while self.pending:
            value, strict = self.pending.popleft()
            if not isinstance(value, _IMMUTABLE) and (id(value), strict) not in self.visited:
                self.visited[id(value), strict] = value
                try:
                    self._add_value(value, strict)
                except UnguardableError:
                    self.is_complete = False
            if len(self.guard.values) > MAX_ENTRIES:
                self.is_complete = False
                return

    def _add_value(self, value: Any, strict: bool) -> None:
        if isinstance(value, torch.Tensor):
            self._add_tensor(value)
        elif id(value) in self.opaque_ids:
            names = [name for name, item in vars(value).items() if isinstance(item, np.ndarray)]
            self._add_entries(vars(value), names, strict)
        elif isinstance(value, np.ndarray | set):
            self._add_content(value)
        elif isinstance(value, dict | list | deque | tuple):
            self._add_container(value, strict)
        elif type(value) in _WRAPPED_ATTRIBUTES:
            self._follow(
                (getattr(value, name) for name in _WRAPPED_ATTRIBUTES[type(value)]), strict
            )
        elif isinstance(value, FunctionType | BuiltinFunctionType):
            self._add_function(value, strict)
        elif isinstance(value, ModuleType):
            self._add_module(value)
        elif isinstance(value, type):
            self._add_class(value, strict)
        else:
            self._add_instance(value, strict)

    def _follow(self, values: Iterable[Any], strict: bool) -> None:
        self.pending.extend((value, strict) for value in values)

    def _add_entries(self, container: Any, keys: Iterable[Any], strict: bool) -> None:
        for key in keys:
            self.pending.append((container[key], strict))
            if (id(container), key) not in self.guarded:
                self.guarded.add((id(container), key))
                self.guard.containers.append(container)
                self.guard.keys.append(key)
                self.guard.values.append(container[key])

    def _add_length(self, container: Any) -> None:
        if (id(container), len) not in self.guarded:
            self.guarded.add((id(container), len))
            if container:
                self.guard.sized.append(container)
                self.guard.lengths.append(len(container))
            else:
                self.guard.empty.append(container)

    def _add_attribute(self, owner: Any, name: str, strict: bool) -> None:
        value = getattr(owner, name, None)
        self.guard.checks.append(lambda: getattr(owner, name, None) is value)
        self.pending.append((value, strict))

    def _add_tensor(self, tensor: torch.Tensor) -> None:
        """A replay reads its current values, from the memory that it had when it was traced."""
        if not tensor.is_sparse and (id(tensor), None) not in self.guarded:
            self.guarded.add((id(tensor), None))
            self.guard.tensors.append(tensor)
            self.guard.addresses.append(tensor.data_ptr())

    def _add_content(self, value: np.ndarray | set) -> None:
        if isinstance(value, set):
            content = value.copy()
            self._follow(content, strict=True)
            self.guard.checks.append(lambda: value == content)
        elif value.dtype == "O":
            raise UnguardableError
        else:
            self.guard.add_array(value)

    def _add_container(self, container: Any, strict: bool) -> None:
        if len(container) > MAX_ENTRIES:
            raise UnguardableError
        if isinstance(container, tuple):
            self._follow(container, strict)
        else:
            self._add_length(container)
            keys = list(container) if isinstance(container, dict) else range(len(container))
            self._add_entries(container, keys, strict)
        if not is_library(type(container).__module__):
            self._add_instance(container, strict=False)

    def _add_function(self, function: Any, strict: bool) -> None:
        if strict:
            require_pure(function)
        if isinstance(function, BuiltinFunctionType):
            self._follow([function.__self__], strict)
            return
        is_checked = function.__code__ in self.checked_code
        if is_checked:
            codes = _get_nested_code(function.__code__)
            self.reached_code.update(codes)
            names = {name for code in codes & self.checked_code for name in code.co_names}
            self._add_entries(function.__globals__, names & function.__globals__.keys(), True)
            self._add_entries(vars(function), self.names & vars(function).keys(), True)
            self._follow([function.__defaults__, function.__kwdefaults__], True)
        # A library's decorator keeps the function that it wraps in its closure.
        for cell in function.__closure__ or ():
            self._add_cell(cell, is_checked)

    def _add_cell(self, cell: CellType, is_checked: bool) -> None:
        with suppress(ValueError):  # an empty cell
            if is_checked:
                self._add_attribute(cell, "cell_contents", strict=True)
            elif isinstance(cell.cell_contents, FunctionType | MethodType):
                self._follow([cell.cell_contents], strict=False)

    def _add_module(self, module: ModuleType) -> None:
        namespace = vars(module)
        if module.__name__ == "numpy" and "random" in self.names:  # a lazy attribute
            raise UnguardableError
        if not is_library(module.__name__):
            self._add_namespace(namespace)
        elif module.__name__ != "builtins":
            require_pure_module(module.__name__)
            for name in self.names & namespace.keys() & IMPURE_FUNCTIONS:
                require_pure(namespace[name])

    def _add_namespace(self, namespace: Any) -> None:
        self._add_length(namespace)
        names = [
            name
            for name in namespace
            if name in self.names or (self.uses_reflection and not str(name).startswith("_"))
        ]
        self._add_entries(namespace, names, strict=True)

    def _add_class(self, cls: type, strict: bool) -> None:
        for base in cls.__mro__:
            if strict:
                require_pure_module(base.__module__)
            if not is_library(base.__module__) and (id(base), None) not in self.guarded:
                self.guarded.add((id(base), None))
                self._add_namespace(vars(base))

    def _add_instance(self, instance: Any, strict: bool) -> None:
        cls = type(instance)
        if cls.__module__ in _CAPTURE_MODULES or is_jitted(instance):
            return
        self._follow([cls], strict)
        for name in self.names & _get_slot_names(cls):  # type: ignore[arg-type]
            self._add_attribute(instance, name, strict)
        if not hasattr(instance, "__dict__"):
            # An iterator or another C object with hidden state, unless it is a slot's descriptor.
            has_slots = hasattr(cls, "__slots__") and not is_library(cls.__module__)
            if strict and not has_slots and not hasattr(cls, "__get__"):
                raise UnguardableError
            return
        namespace = vars(instance)
        self._add_namespace(namespace)
        if any(base.__module__.partition(".")[0] in TENSOR_LIBRARIES for base in cls.__mro__):
            self._add_entries(namespace, self.library_names & namespace.keys(), strict=False)
        if isinstance(instance, torch.nn.Module):
            for name in (*_MODULE_STATE, *_HOOKS):
                self._add_container(namespace.get(name, ()), strict=False)
        elif any(base.__module__ == "collections" for base in cls.__mro__):  # such as a UserDict
            self._add_entries(namespace, list(namespace), strict)


@lru_cache(maxsize=256)
def _get_slot_names(cls: type) -> set[str]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return {name for name, member in members if type(member) is MemberDescriptorType}


def _get_overrides(cls: type) -> set[str]:
    """The public methods of `cls` that a library may call in place of its own, as `forward`."""
    subclass_names: set[str] = set()
    library_names: set[str] = set()
    for base in cls.__mro__:
        (library_names if is_library(base.__module__) else subclass_names).update(vars(base))
    return {name for name in subclass_names & library_names if not name.startswith("_")}


def _get_nested_code(code: CodeType) -> set[CodeType]:
    nested = (_get_nested_code(value) for value in code.co_consts if isinstance(value, CodeType))
    return {code}.union(*nested)
