"""The squared and Huber losses, and the backward operations that autograd calls for them."""

from torch import Tensor

from tabdeep.acceleration.kernels.formulas import Opcode
from tabdeep.acceleration.kernels.reduction import MEAN, SUM
from tabdeep.acceleration.native.builder import Builder, require
from tabdeep.acceleration.native.rules.reduction import reduce_dimensions
from tabdeep.acceleration.native.rules.registry import register_rule

# ATen's codes for a loss's `reduction`.
_NO_REDUCTION, _MEAN_REDUCTION = 0, 1


def _reduce_losses(builder: Builder, out: Tensor, losses: Tensor, reduction: int) -> None:
    if reduction == _NO_REDUCTION:
        builder.copy(losses, out)
    else:
        reduce_dimensions(builder, MEAN if reduction == _MEAN_REDUCTION else SUM, losses, None, out)


def _get_weight(x: Tensor, reduction: int) -> float:
    return 1 / max(x.numel(), 1) if reduction == _MEAN_REDUCTION else 1.0


@register_rule("mse_loss")
def lower_squared_loss(
    builder: Builder, out: Tensor, x: Tensor, target: Tensor, reduction: int = _MEAN_REDUCTION
) -> None:
    error = builder.map(Opcode.SUBTRACT, x, target, dtype=out.dtype)
    _reduce_losses(builder, out, builder.map(Opcode.MULTIPLY, error, error), reduction)


@register_rule("mse_loss_backward")
def lower_squared_loss_backward(
    builder: Builder, out: Tensor, gradient: Tensor, x: Tensor, target: Tensor, reduction: int
) -> None:
    factor = 2 * _get_weight(x, reduction)
    slope = builder.map(Opcode.SCALE_DIFFERENCE, x, target, factor, dtype=out.dtype)
    builder.map(Opcode.MULTIPLY, slope, gradient, out=out)


@register_rule("smooth_l1_loss")
def lower_huber_loss(
    builder: Builder,
    out: Tensor,
    x: Tensor,
    target: Tensor,
    reduction: int = _MEAN_REDUCTION,
    beta: float = 1.0,
) -> None:
    require(beta > 0)
    distance = builder.map(Opcode.ABS, builder.map(Opcode.SUBTRACT, x, target, dtype=out.dtype))
    square = builder.map(Opcode.MULTIPLY, distance, distance)
    quadratic = builder.map(Opcode.DIVIDE, square, 2 * beta)
    linear = builder.map(Opcode.SUBTRACT, distance, beta / 2)
    losses = builder.map(Opcode.WHERE, builder.map(Opcode.LESS, distance, beta), quadratic, linear)
    _reduce_losses(builder, out, losses, reduction)


@register_rule("smooth_l1_loss_backward")
def lower_huber_loss_backward(
    builder: Builder,
    out: Tensor,
    gradient: Tensor,
    x: Tensor,
    target: Tensor,
    reduction: int,
    beta: float,
) -> None:
    require(beta > 0)
    weight = _get_weight(x, reduction)
    slope = builder.map(Opcode.SCALE_DIFFERENCE, x, target, weight / beta, dtype=out.dtype)
    builder.map(
        Opcode.MULTIPLY, builder.map(Opcode.CLAMP, slope, -weight, weight), gradient, out=out
    )
