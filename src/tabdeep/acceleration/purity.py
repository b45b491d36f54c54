"""Which library modules and functions have no hidden state, and so may be captured."""

import sys
from types import BuiltinFunctionType
from typing import Any

from tabdeep.acceleration.call_trace import TENSOR_LIBRARIES

_PURE_PACKAGES = {
    *("abc", "builtins", "collections", "contextlib", "copy", "dataclasses", "enum", "functools"),
    *("itertools", "math", "numpy", "operator", "_operator", "_functools", "types", "typing"),
    "_collections",
    *TENSOR_LIBRARIES,
}
_IMPURE_MODULES = ("numpy.random", "numpy.lib._npyio")
IMPURE_FUNCTIONS = {"print", "open", "save", "savetxt", "load"}


class UnguardableError(Exception):
    pass


def is_library(module: str) -> bool:
    package = module.partition(".")[0]
    return package in _PURE_PACKAGES or package in sys.stdlib_module_names or package == "pydantic"


def require_pure_module(module: str) -> None:
    package = module.partition(".")[0]
    is_impure_standard = package in sys.stdlib_module_names and package not in _PURE_PACKAGES
    if is_impure_standard or module.startswith(_IMPURE_MODULES):
        raise UnguardableError


def require_pure(function: Any) -> None:
    module = function.__module__ or "builtins"
    require_pure_module(module)
    is_foreign_builtin = isinstance(function, BuiltinFunctionType) and not is_library(module)
    if is_foreign_builtin or (is_library(module) and function.__name__ in IMPURE_FUNCTIONS):
        raise UnguardableError
