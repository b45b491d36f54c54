"""Finding the rule for an operation."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from tabdeep.acceleration.native.builder import Builder, UnsupportedOperation, require

Rule = TypeVar("Rule", bound=Callable[..., Any])
_FOREACH = "aten::_foreach_"
_rules: dict[str, Callable[..., Any]] = {}
_get_signature = cache(inspect.signature)


def register_rule(*names: str) -> Callable[[Rule], Rule]:
    """Decorate `rule(builder, result, *args, **kwargs)`, which emits what computes `result`.

    A name is "add", or "namespace::name" outside ATen. It covers the in-place and `_foreach_`
    forms, and each overload whose arguments fit the rule's signature.
    """

    def register(rule: Rule) -> Rule:
        _rules.update({name if "::" in name else f"aten::{name}": rule for name in names})
        return rule

    return register


def apply_rule(builder: Builder, function: Any, args: Any, kwargs: Any, result: Any) -> None:
    require(not any(argument.is_out for argument in function._schema.arguments))
    name = function._schema.name.removesuffix("_")
    if not name.startswith(_FOREACH):
        _call_rule(name, builder, result, *args, **kwargs)
        return
    # `_foreach_max` and `_foreach_norm` are reductions, and their rules take other arguments.
    require(name.removeprefix(_FOREACH) not in ("max", "norm"))
    for index, out in enumerate(result or args[0]):
        arguments = [value[index] if isinstance(value, list | tuple) else value for value in args]
        _call_rule(name.replace(_FOREACH, "aten::"), builder, out, *arguments, **kwargs)


def _call_rule(name: str, /, *args: Any, **kwargs: Any) -> None:
    require(name in _rules)
    try:
        _get_signature(_rules[name]).bind(*args, **kwargs)
    except TypeError as error:
        raise UnsupportedOperation from error
    _rules[name](*args, **kwargs)
