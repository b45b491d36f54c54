"""Arithmetic, comparisons and logic."""

import math
from typing import Any

import torch
from torch import Tensor

from tabdeep.acceleration.kernels.formulas import Opcode
from tabdeep.acceleration.native.builder import Builder, Operand, require
from tabdeep.acceleration.native.rules.indexing import add_sparse_rows
from tabdeep.acceleration.native.rules.registry import register_rule

_UNARY = {
    "abs": Opcode.ABS,
    "sqrt": Opcode.SQRT,
    "exp": Opcode.EXP,
    "expm1": Opcode.EXPM1,
    "log": Opcode.LOG,
    "log1p": Opcode.LOG1P,
    "sin": Opcode.SIN,
    "cos": Opcode.COS,
    "sigmoid": Opcode.SIGMOID,
    "floor": Opcode.FLOOR,
    "ceil": Opcode.CEIL,
    "round": Opcode.ROUND,
    "trunc": Opcode.TRUNC,
}
_BINARY = {
    "floor_divide": Opcode.FLOOR_DIVIDE,
    "remainder": Opcode.REMAINDER,
    "bitwise_and": Opcode.BITWISE_AND,
    "bitwise_or": Opcode.BITWISE_OR,
    "bitwise_xor": Opcode.BITWISE_XOR,
    "tanh_backward": Opcode.TANH_BACKWARD,
}
# The opcode, and whether the operands are swapped.
_COMPARISONS = {
    "eq": (Opcode.EQUAL, False),
    "ne": (Opcode.NOT_EQUAL, False),
    "lt": (Opcode.LESS, False),
    "le": (Opcode.LESS_EQUAL, False),
    "gt": (Opcode.LESS, True),
    "ge": (Opcode.LESS_EQUAL, True),
    "logical_and": (Opcode.LOGICAL_AND, False),
}


def _map_binary(builder: Builder, opcode: Opcode, out: Tensor, *inputs: Any) -> None:
    # An in-place operation may compute in a wider dtype than its result's.
    dtype = torch.promote_types(out.dtype, torch.result_type(*inputs[:2]))
    builder.map(opcode, *inputs, out=out, dtype=dtype)


def _register_unary(name: str, opcode: Opcode) -> None:
    @register_rule(name)
    def lower_unary(builder: Builder, out: Tensor, x: Tensor) -> None:
        builder.map(opcode, x, out=out)


def _register_binary(name: str, opcode: Opcode) -> None:
    @register_rule(name)
    def lower_binary(builder: Builder, out: Tensor, x: Operand, y: Operand) -> None:
        _map_binary(builder, opcode, out, x, y)


def _register_comparison(name: str, opcode: Opcode, is_swapped: bool) -> None:
    @register_rule(name)
    def lower_comparison(builder: Builder, out: Tensor, x: Tensor, y: Any) -> None:
        dtype = torch.result_type(x, y)
        # float32 holds booleans exactly, and has the vectorised kernel.
        dtype = torch.float32 if dtype == torch.bool else dtype
        builder.map(opcode, *((y, x) if is_swapped else (x, y)), out=out, dtype=dtype)


for _name, _opcode in _UNARY.items():
    _register_unary(_name, _opcode)
for _name, _opcode in _BINARY.items():
    _register_binary(_name, _opcode)
for _name, (_opcode, _is_swapped) in _COMPARISONS.items():
    _register_comparison(_name, _opcode, _is_swapped)


@register_rule("add")
def lower_add(builder: Builder, out: Tensor, x: Operand, y: Operand, alpha: float = 1) -> None:
    require(not out.is_sparse)
    if isinstance(y, Tensor) and y.is_sparse:
        add_sparse_rows(builder, out, y, alpha)
    elif alpha in (1, -1):
        _map_binary(builder, Opcode.ADD if alpha == 1 else Opcode.SUBTRACT, out, x, y)
    else:
        _map_binary(builder, Opcode.ADD_PRODUCT, out, x, y, alpha)


@register_rule("sub")
def lower_subtract(builder: Builder, out: Tensor, x: Operand, y: Operand, alpha: float = 1) -> None:
    lower_add(builder, out, x, y, -alpha)


@register_rule("rsub")
def lower_reverse_subtract(
    builder: Builder, out: Tensor, x: Tensor, y: Operand, alpha: float = 1
) -> None:
    lower_add(builder, out, y, x, -alpha)


@register_rule("mul")
def lower_multiply(builder: Builder, out: Tensor, x: Operand, y: Operand) -> None:
    if not isinstance(y, Tensor) and y == 1:  # such as a default scale; most copies are removed
        builder.copy(x, out)
    else:
        _map_binary(builder, Opcode.MULTIPLY, out, x, y)


@register_rule("neg")
def lower_negate(builder: Builder, out: Tensor, x: Tensor) -> None:
    builder.map(Opcode.MULTIPLY, x, -1, out=out)


@register_rule("div")
def lower_divide(
    builder: Builder, out: Tensor, x: Operand, y: Operand, *, rounding_mode: str | None = None
) -> None:
    _map_binary(
        builder, Opcode.FLOOR_DIVIDE if rounding_mode == "floor" else Opcode.DIVIDE, out, x, y
    )
    if rounding_mode == "trunc":
        builder.map(Opcode.TRUNC, out, out=out)


@register_rule("reciprocal")
def lower_reciprocal(builder: Builder, out: Tensor, x: Tensor) -> None:
    builder.map(Opcode.DIVIDE, 1, x, out=out)


@register_rule("rsqrt")
def lower_reciprocal_root(builder: Builder, out: Tensor, x: Tensor) -> None:
    lower_reciprocal(builder, out, builder.map(Opcode.SQRT, x, dtype=out.dtype))


@register_rule("pow")
def lower_power(builder: Builder, out: Tensor, x: Any, exponent: Operand) -> None:
    constant = None if isinstance(exponent, Tensor) else exponent
    if constant == 1:
        builder.copy(x, out)
    elif constant == 2:
        builder.map(Opcode.MULTIPLY, x, x, out=out)
    elif constant == 0.5:
        builder.map(Opcode.SQRT, x, out=out)
    elif constant == -0.5:
        lower_reciprocal_root(builder, out, x)
    else:
        _map_binary(builder, Opcode.POWER, out, x, exponent)


@register_rule("addcmul")
def lower_add_product(
    builder: Builder, out: Tensor, x: Tensor, y: Tensor, z: Tensor, value: float = 1
) -> None:
    scaled = builder.map(Opcode.MULTIPLY, y, value, dtype=out.dtype)
    builder.map(Opcode.ADD_PRODUCT, x, scaled, z, out=out)


@register_rule("lerp")
def lower_lerp(builder: Builder, out: Tensor, start: Tensor, end: Tensor, weight: Operand) -> None:
    builder.map(Opcode.LERP, start, end, weight, out=out)


@register_rule("clamp", "clamp_min", "maximum")
def lower_clamp(
    builder: Builder,
    out: Tensor,
    x: Tensor,
    low: Operand | None = None,
    high: Operand | None = None,
) -> None:
    limit = math.inf if out.dtype.is_floating_point else 2**63 - 1
    low, high = -limit - 1 if low is None else low, limit if high is None else high
    builder.map(Opcode.CLAMP, x, low, high, out=out)


@register_rule("clamp_max", "minimum")
def lower_minimum(builder: Builder, out: Tensor, x: Tensor, high: Operand) -> None:
    lower_clamp(builder, out, x, None, high)


@register_rule("where")
def lower_where(builder: Builder, out: Tensor, condition: Tensor, x: Operand, y: Operand) -> None:
    builder.map(Opcode.WHERE, condition, x, y, out=out)


@register_rule("masked_fill")
def lower_masked_fill(builder: Builder, out: Tensor, x: Tensor, mask: Tensor, value: Any) -> None:
    value = builder.cast(value, out.dtype) if isinstance(value, Tensor) else value
    builder.map(Opcode.WHERE, mask, value, x, out=out)


@register_rule("sign", "sgn")
def lower_sign(builder: Builder, out: Tensor, x: Tensor) -> None:
    is_positive, is_negative = builder.map(Opcode.LESS, 0, x), builder.map(Opcode.LESS, x, 0)
    builder.map(Opcode.SUBTRACT, is_positive, is_negative, out=out)


@register_rule("isnan")
def lower_is_nan(builder: Builder, out: Tensor, x: Tensor) -> None:
    builder.map(Opcode.NOT_EQUAL, x, x, out=out, dtype=x.dtype)


@register_rule("isinf")
def lower_is_infinite(builder: Builder, out: Tensor, x: Tensor) -> None:
    magnitude = builder.map(Opcode.ABS, x, dtype=torch.float64)
    builder.map(Opcode.EQUAL, magnitude, math.inf, out=out, dtype=torch.float64)


@register_rule("isneginf")
def lower_is_negative_infinity(builder: Builder, out: Tensor, x: Tensor) -> None:
    builder.map(Opcode.EQUAL, x, -math.inf, out=out, dtype=torch.float64)


@register_rule("nan_to_num")
def lower_replace_non_finite(
    builder: Builder,
    out: Tensor,
    x: Tensor,
    nan: float | None = None,
    positive: float | None = None,
    negative: float | None = None,
) -> None:
    require(x.dtype.is_floating_point)
    limit, result = torch.finfo(x.dtype).max, x
    for infinity, value in ((math.inf, positive), (-math.inf, negative)):
        value = math.copysign(limit, infinity) if value is None else value
        result = builder.map(Opcode.WHERE, builder.map(Opcode.EQUAL, x, infinity), value, result)
    builder.map(Opcode.WHERE, builder.map(Opcode.EQUAL, x, x), result, nan or 0, out=out)


@register_rule("logical_not")
def lower_logical_not(builder: Builder, out: Tensor, x: Tensor) -> None:
    dtype = torch.float32 if x.dtype == torch.bool else x.dtype
    builder.map(Opcode.EQUAL, x, 0, out=out, dtype=dtype)


@register_rule("logical_or")
def lower_logical_or(builder: Builder, out: Tensor, x: Tensor, y: Tensor) -> None:
    builder.map(
        Opcode.BITWISE_OR, builder.cast(x, torch.bool), builder.cast(y, torch.bool), out=out
    )


@register_rule("bitwise_not")
def lower_bitwise_not(builder: Builder, out: Tensor, x: Tensor) -> None:
    if x.dtype == torch.bool:
        lower_logical_not(builder, out, x)
    else:
        builder.map(Opcode.BITWISE_XOR, x, -1, out=out)
