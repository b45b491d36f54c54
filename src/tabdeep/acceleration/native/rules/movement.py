"""Copies, casts, fills and concatenation."""

from typing import Any

import torch
from torch import Tensor

from tabdeep.acceleration.native.builder import Builder, Operand, require
from tabdeep.acceleration.native.rules.registry import register_rule

# The keyword `options` here (dtype, device, memory format) are already evident in `out`.


@register_rule("clone", "_to_copy", "lift_fresh_copy")
def lower_clone(builder: Builder, out: Tensor, x: Tensor, **options: Any) -> None:
    builder.copy(x, out)


@register_rule("copy")
def lower_copy(builder: Builder, out: Tensor, _: Any, x: Tensor, _async: bool = False) -> None:
    builder.copy(x, out)


@register_rule("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
def lower_empty(builder: Builder, out: Tensor, *_: Any, **options: Any) -> None:
    """The memory exists already."""


@register_rule("squeeze", "unsqueeze", "t", "transpose", "detach")
def lower_view(builder: Builder, out: Tensor, *_: Any) -> None:
    """The in-place forms look like writes to a tracer, but change only a tensor's shape."""


@register_rule("zero", "zeros", "zeros_like", "new_zeros")
def lower_zeros(builder: Builder, out: Tensor, *_: Any, **options: Any) -> None:
    builder.copy(0, out)


@register_rule("ones", "ones_like", "new_ones")
def lower_ones(builder: Builder, out: Tensor, *_: Any, **options: Any) -> None:
    builder.copy(1, out)


@register_rule("fill", "full", "full_like", "new_full", "scalar_tensor")
def lower_fill(builder: Builder, out: Tensor, *arguments: Operand, **options: Any) -> None:
    builder.copy(arguments[-1], out)


@register_rule("arange")
def lower_range(builder: Builder, out: Tensor, *bounds: float, **options: Any) -> None:
    builder.copy(torch.ops.aten.arange(*bounds, **options), out)


@register_rule("cat")
def lower_concatenate(builder: Builder, out: Tensor, parts: list[Tensor], dim: int = 0) -> None:
    start = 0
    for part in parts:
        if part.numel():
            builder.copy(part, out.narrow(dim, start, part.shape[dim]))
            start += part.shape[dim]


@register_rule("stack")
def lower_stack(builder: Builder, out: Tensor, parts: list[Tensor], dim: int = 0) -> None:
    for index, part in enumerate(parts):
        builder.copy(part, out.select(dim, index))


@register_rule("repeat")
def lower_repeat(builder: Builder, out: Tensor, x: Tensor, counts: list[int]) -> None:
    require(out.is_contiguous() and out.numel())
    x = x[(None,) * (len(counts) - x.dim())]
    shape = [size for pair in zip(counts, x.shape, strict=True) for size in pair]
    builder.copy(x[(None, slice(None)) * x.dim()], out.view(shape))


@register_rule("slice_backward")
def lower_slice_backward(
    builder: Builder, out: Tensor, gradient: Tensor, _shape: list[int], *dim_and_bounds: int
) -> None:
    builder.copy(0, out)
    builder.copy(gradient, torch.ops.aten.slice(out, *dim_and_bounds))


@register_rule("select_backward")
def lower_select_backward(
    builder: Builder, out: Tensor, gradient: Tensor, _shape: list[int], dim: int, index: int
) -> None:
    builder.copy(0, out)
    builder.copy(gradient, out.select(dim, index))
