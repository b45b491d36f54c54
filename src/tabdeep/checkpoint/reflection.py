"""Which of an object's attributes are state, and which classes a checkpoint may name."""

import functools
import io
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from tabdeep.utils.object_hashes import is_library_path

SCALAR_TYPES = (type(None), bool, int, float, str)
CONTAINER_TYPES = (dict, list, tuple, set, frozenset, deque)
# Their objects are configuration, caches or output channels, unless they have a `state_dict`.
STATELESS_PACKAGES = {
    "tabdeep", "torch", "torchrl", "tensordict", "numba", "logging", "threading", "_thread",
    "rich", "tqdm", "wandb", "tensorboard", "tensorboardX", "matplotlib", "_csv", "weakref",
}  # fmt: skip
TORCH_MODULE_PREFIXES = ("torch.nn.modules.", "torch.nn.functional", "torch.optim.")
STANDARD_TYPES = (
    *CONTAINER_TYPES, bool, int, float, str, Counter, OrderedDict, defaultdict,
    types.SimpleNamespace, types.CellType, np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM,
    np.random.Philox, np.random.SFC64,
)  # fmt: skip
# Their attributes lead to state, but cannot be assigned.
CALLABLE_TYPES = (types.FunctionType, types.MethodType, types.BuiltinMethodType, functools.partial)
DICT_VIEW_TYPES = (types.MappingProxyType, KeysView, ValuesView, ItemsView)


def get_package(definition: Any) -> str:
    return (definition.__module__ or "").partition(".")[0]


def get_qualified_name(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


def is_user_defined(definition: Any) -> bool:
    """Whether a class or function is from outside the standard library and our dependencies."""
    package = get_package(definition)
    return package not in sys.stdlib_module_names and package not in {*STATELESS_PACKAGES, "numpy"}


def is_built_in(value: Any) -> bool:
    """Whether `value` is an instance of one of tabdeep's classes."""
    return any(get_package(base) == "tabdeep" for base in type(value).__mro__)


def find_definition(name: str, user_packages: set[str]) -> Any:
    """The class or function that a checkpoint may refer to as `name`, or None.

    It is a standard container, one of torch's layers or optimizers, or the user's own code, in a
    module that is already imported. Nothing is imported here.
    """
    for standard_type in STANDARD_TYPES:
        if get_qualified_name(standard_type) == name:
            return standard_type
    module_name, _, qualified_name = name.partition(":")
    if (module := sys.modules.get(module_name)) is None:
        return None
    definition: Any = module
    for part in qualified_name.split("."):
        definition = getattr(definition, "__dict__", {}).get(part)
    if (
        not isinstance(definition, type | types.FunctionType)
        or get_qualified_name(definition) != name
    ):
        return None
    is_installed = is_library_path(Path(vars(module).get("__file__") or ""))
    is_user_code = is_user_defined(definition) and (
        get_package(definition) in user_packages or not is_installed
    )
    return definition if is_user_code or module_name.startswith(TORCH_MODULE_PREFIXES) else None


def get_nested_code(function: Any) -> list[types.CodeType]:
    """The code of every lambda and function that is defined inside `function`."""
    code_objects = [function.__code__] if isinstance(function, types.FunctionType) else []
    for code in code_objects:
        code_objects.extend(item for item in code.co_consts if isinstance(item, types.CodeType))
    return code_objects[1:]


@functools.lru_cache(maxsize=256)
def _is_plain_torch_class(object_class: type) -> bool:
    return issubclass(object_class, nn.Module | Optimizer | LRScheduler) and not any(
        get_package(base) in ("tabdeep", "torchrl", "tensordict") for base in object_class.__mro__
    )


def uses_state_dict(value: Any) -> bool:
    """Plain torch objects are stored by attribute instead, as `state_dict` leaves some out."""
    has_methods = hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict")
    return has_methods and not _is_plain_torch_class(type(value))  # type: ignore[arg-type]


def is_configuration(value: Any) -> bool:
    """Whether `value` holds no training state, so that `__init__` rebuilds it identically."""
    if (
        isinstance(value, (type, types.ModuleType, PurePath, *DICT_VIEW_TYPES))
        or type(value) is object
    ):
        return True
    if isinstance(value, io.IOBase):
        return value.closed or not value.readable()
    if isinstance(value, CALLABLE_TYPES):
        return not get_attributes(value)
    if isinstance(value, Iterator) or uses_state_dict(value):
        return False
    if _is_plain_torch_class(type(value)):  # type: ignore[arg-type]
        return False
    if get_package(type(value)) in STATELESS_PACKAGES:
        return True
    if hasattr(type(value), "model_fields") and is_built_in(value):  # a user's Settings
        return True
    is_immutable = type(value).__hash__ not in (None, object.__hash__)
    return not has_attributes(value) and (callable(value) or is_immutable)


def has_attributes(value: Any) -> bool:
    """Whether all of the state of `value` is in its `__dict__` and `__slots__`."""
    if isinstance(value, types.CellType | types.SimpleNamespace):
        return True
    # A class that is written in Python can be changed; one that is written in C cannot.
    immutable_type_flag = 1 << 8
    bases = [base for base in type(value).__mro__ if base not in (object, *STANDARD_TYPES)]
    is_python = not any(base.__flags__ & immutable_type_flag for base in bases if _has_data(base))
    return bool(bases) and is_python and (hasattr(value, "__dict__") or bool(_get_slots(value)))


def _has_data(base: type) -> bool:
    return base.__basicsize__ > object.__basicsize__


def _get_slots(value: Any) -> list[str]:
    return [
        name
        for base in type(value).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]


def get_instance_attributes(value: Any) -> dict[str, Any]:
    slots = {name: getattr(value, name) for name in _get_slots(value) if hasattr(value, name)}
    return slots | dict(getattr(value, "__dict__", {}))


def get_attributes(value: Any) -> dict[str, Any]:
    """The attributes of `value` that may hold state."""
    if isinstance(value, CALLABLE_TYPES):
        return _get_bound_values(value)
    if isinstance(value, types.CellType):
        return {} if value == types.CellType() else {"cell_contents": value.cell_contents}
    attributes = get_instance_attributes(value)
    if uses_state_dict(value):
        if not (isinstance(value, nn.Module) and is_user_defined(type(value))):
            return {}
        internal = vars(nn.Module()).keys() - {"training"}
        user_attributes = {name: item for name, item in attributes.items() if name not in internal}
        return user_attributes | {
            name: child
            for name, child in value.named_children()
            if is_user_defined(type(child))  # its plain attributes are not in the state_dict
        }
    if isinstance(value, nn.Module | Optimizer):
        # Hooks are configuration, and so is the `step` that a scheduler gives its optimizer.
        return {
            name: item
            for name, item in attributes.items()
            if not (name.startswith("_") and "hook" in name)
            and name != "_flat_weight_refs"  # a recurrent layer's cache
            and not (name == "step" and callable(item))
        }
    return attributes


def _get_bound_values(function: Any) -> dict[str, Any]:
    """What a callable keeps alive: a closure's cells, a partial's arguments, a method's owner."""
    if isinstance(function, functools.partial):
        return {"func": function.func, "args": function.args, "keywords": function.keywords}
    if isinstance(function, types.FunctionType):
        if not is_user_defined(function) or hasattr(function, "__wrapped__"):
            return {}
        return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    owner = function.__self__
    is_library_object = get_package(type(owner)) in STATELESS_PACKAGES
    if owner is None or isinstance(owner, type | types.ModuleType):
        return {}
    return {} if is_library_object and not isinstance(owner, torch.Tensor) else {"__self__": owner}
