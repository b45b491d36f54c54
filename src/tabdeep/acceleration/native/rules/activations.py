"""Activation functions, softmax, and the backward operations that autograd calls for them."""

import math

import torch
from torch import Tensor

from tabdeep.acceleration.kernels import operands as at
from tabdeep.acceleration.kernels.elementwise import map_float32
from tabdeep.acceleration.kernels.formulas import Opcode
from tabdeep.acceleration.kernels.reduction import MAXIMUM, SUM
from tabdeep.acceleration.native.builder import Builder, require
from tabdeep.acceleration.native.rules.reduction import reduce_dimensions
from tabdeep.acceleration.native.rules.registry import register_rule


def _activate(builder: Builder, opcode: Opcode, out: Tensor, x: Tensor) -> None:
    """An in-place activation joins the addition of the bias before it, as one pass."""
    region = builder.get_region(out)
    previous = builder.instructions[-1] if builder.instructions else None
    if (
        previous
        and previous.kernel is map_float32
        and previous.fields[at.OPCODE] == Opcode.ADD
        and previous.writes == [region] == [builder.get_region(x)]
    ):
        previous.fields[at.OPCODE] = int(opcode)
    else:
        builder.map(opcode, x, -0.0, out=out)


@register_rule("relu")
def lower_relu(builder: Builder, out: Tensor, x: Tensor) -> None:
    _activate(builder, Opcode.ADD_RELU, out, x)
    builder.rectified.add(out.untyped_storage().data_ptr())


@register_rule("tanh")
def lower_tanh(builder: Builder, out: Tensor, x: Tensor) -> None:
    _activate(builder, Opcode.ADD_TANH, out, x)


@register_rule("threshold_backward")
def lower_relu_backward(
    builder: Builder, out: Tensor, gradient: Tensor, x: Tensor, threshold: float
) -> None:
    builder.map(Opcode.THRESHOLD_BACKWARD, gradient, x, threshold, out=out)
    builder.rectified.add(out.untyped_storage().data_ptr())


@register_rule("leaky_relu")
def lower_leaky_relu(builder: Builder, out: Tensor, x: Tensor, slope: float = 0.01) -> None:
    lower_leaky_relu_backward(builder, out, x, x, slope, False)


@register_rule("leaky_relu_backward")
def lower_leaky_relu_backward(
    builder: Builder, out: Tensor, gradient: Tensor, x: Tensor, slope: float, _is_result: bool
) -> None:
    scaled = builder.map(Opcode.MULTIPLY, gradient, slope)
    builder.map(Opcode.WHERE, builder.map(Opcode.LESS, 0, x), gradient, scaled, out=out)


@register_rule("elu")
def lower_elu(builder: Builder, out: Tensor, x: Tensor, alpha: float = 1) -> None:
    builder.map(Opcode.ELU, x, alpha, out=out)


@register_rule("elu_backward")
def lower_elu_backward(
    builder: Builder,
    out: Tensor,
    gradient: Tensor,
    alpha: float,
    scale: float,
    input_scale: float,
    is_result: bool,
    x: Tensor,
) -> None:
    require(scale == input_scale == 1)
    if is_result:
        slope = builder.map(Opcode.ADD, x, alpha)
    else:
        slope = builder.map(Opcode.MULTIPLY, builder.map(Opcode.EXP, x), alpha)
    slope = builder.map(Opcode.WHERE, builder.map(Opcode.LESS_EQUAL, x, 0), slope, 1)
    builder.map(Opcode.MULTIPLY, slope, gradient, out=out)


@register_rule("silu")
def lower_silu(builder: Builder, out: Tensor, x: Tensor) -> None:
    builder.map(Opcode.MULTIPLY, builder.map(Opcode.SIGMOID, x), x, out=out)


@register_rule("silu_backward")
def lower_silu_backward(builder: Builder, out: Tensor, gradient: Tensor, x: Tensor) -> None:
    sigmoid = builder.map(Opcode.SIGMOID, x)
    factor = builder.map(Opcode.ADD, builder.map(Opcode.SCALE_DIFFERENCE, 1, sigmoid, x), 1)
    builder.map(Opcode.MULTIPLY, builder.map(Opcode.MULTIPLY, gradient, sigmoid), factor, out=out)


@register_rule("sigmoid_backward")
def lower_sigmoid_backward(builder: Builder, out: Tensor, gradient: Tensor, y: Tensor) -> None:
    builder.map(Opcode.MULTIPLY, builder.map(Opcode.SCALE_DIFFERENCE, 1, y, gradient), y, out=out)


def _subtract_maximum(builder: Builder, x: Tensor, dim: int) -> Tensor:
    return builder.map(Opcode.SUBTRACT, x, reduce_dimensions(builder, MAXIMUM, x, dim))


def _compute_log_sum_exp(builder: Builder, x: Tensor, dims: int | list[int]) -> Tensor:
    return builder.map(
        Opcode.LOG, reduce_dimensions(builder, SUM, builder.map(Opcode.EXP, x), dims)
    )


@register_rule("_softmax")
def lower_softmax(builder: Builder, out: Tensor, x: Tensor, dim: int, _widen: bool) -> None:
    weights = builder.map(Opcode.EXP, _subtract_maximum(builder, x, dim))
    builder.map(Opcode.DIVIDE, weights, reduce_dimensions(builder, SUM, weights, dim), out=out)


@register_rule("_log_softmax")
def lower_log_softmax(builder: Builder, out: Tensor, x: Tensor, dim: int, _widen: bool) -> None:
    shifted = _subtract_maximum(builder, x, dim)
    builder.map(Opcode.SUBTRACT, shifted, _compute_log_sum_exp(builder, shifted, dim), out=out)


@register_rule("logsumexp")
def lower_log_sum_exp(
    builder: Builder, out: Tensor, x: Tensor, dims: list[int], _keepdim: bool = False
) -> None:
    x = builder.cast(x, out.dtype)
    shift = reduce_dimensions(builder, MAXIMUM, x, dims)
    is_infinite = builder.map(Opcode.EQUAL, builder.map(Opcode.ABS, shift), math.inf)
    shift = builder.map(Opcode.WHERE, is_infinite, 0, shift)
    total = _compute_log_sum_exp(builder, builder.map(Opcode.SUBTRACT, x, shift), dims)
    builder.map(Opcode.ADD, total, shift, out=out.view(shift.shape))


@register_rule("_softmax_backward_data")
def lower_softmax_backward(
    builder: Builder, out: Tensor, gradient: Tensor, y: Tensor, dim: int, _dtype: torch.dtype
) -> None:
    total = reduce_dimensions(builder, SUM, builder.map(Opcode.MULTIPLY, gradient, y), dim)
    builder.map(Opcode.SCALE_DIFFERENCE, gradient, total, y, out=out)


@register_rule("_log_softmax_backward_data")
def lower_log_softmax_backward(
    builder: Builder, out: Tensor, gradient: Tensor, y: Tensor, dim: int, _dtype: torch.dtype
) -> None:
    total = reduce_dimensions(builder, SUM, gradient, dim)
    expected = builder.map(Opcode.MULTIPLY, builder.map(Opcode.EXP, y), total)
    builder.map(Opcode.SUBTRACT, gradient, expected, out=out)
