"""Sums, extremes, norms and variances."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tabdeep.acceleration.kernels.formulas import Opcode
from tabdeep.acceleration.kernels.reduction import (
    CUMULATIVE_SUM,
    MAXIMUM,
    MEAN,
    MINIMUM,
    SUM,
    reduce_rows,
)
from tabdeep.acceleration.native.builder import Builder, require
from tabdeep.acceleration.native.layout import MIN_ROW_LENGTH, collapse_dimensions, get_dimension
from tabdeep.acceleration.native.rules.matrix import multiply_matrices
from tabdeep.acceleration.native.rules.registry import register_rule

Dims = int | Sequence[int] | None
# A product with ones is vectorised but accumulates in float32, which limits its length.
MIN_PRODUCT_ELEMENTS, MAX_PRODUCT_LENGTH = 64, 2**14
# Past this, PyTorch's binary search is quicker than comparing each value with every edge.
MAX_BUCKET_COMPARISONS = 2**15


def _get_axes(x: Tensor, dims: Dims) -> list[int]:
    dims = [dims] if isinstance(dims, int) else dims
    return sorted(dim % x.dim() for dim in dims) if dims and x.dim() else list(range(x.dim()))


def reduce_dimensions(
    builder: Builder,
    opcode: int,
    x: Tensor,
    dims: Dims,
    out: Tensor | None = None,
    indices: Tensor | None = None,
) -> Tensor:
    """Reduce `dims`, or all if there are none. Returns the result with those dimensions kept."""
    require(x.numel())
    axes = _get_axes(x, dims)
    kept_axes = [axis for axis in range(x.dim()) if axis not in axes]
    rows = builder.flatten(x.permute(kept_axes + axes), len(kept_axes))
    shape = (*rows.shape[:-1], 1)
    out = builder.create_temporary(shape, x.dtype) if out is None else out.view(shape)
    results = [out]
    if opcode in (MAXIMUM, MINIMUM):
        indices = builder.create_temporary(shape, torch.int64) if indices is None else indices
        results.append(indices.view(shape))
    if not (opcode in (SUM, MEAN) and _sum_by_product(builder, opcode, rows, out)):
        _emit_reduction(builder, opcode, rows, results)
    return out.view([1 if axis in axes else size for axis, size in enumerate(x.shape)])


def _emit_reduction(builder: Builder, opcode: int, rows: Tensor, results: list[Tensor]) -> None:
    operands = [rows, *(result.expand(rows.shape) for result in results)]
    dimensions = [
        *collapse_dimensions(operands, range(rows.dim() - 1)),
        get_dimension(operands, -1),
    ]
    builder.emit_strided(reduce_rows, opcode, [], operands, dimensions, [rows], results)


def _sum_by_product(builder: Builder, opcode: int, rows: Tensor, out: Tensor) -> bool:
    length = rows.shape[-1]
    is_matrix = len(collapse_dimensions([rows], range(rows.dim() - 1))) <= 1 and out.is_contiguous()
    if not is_matrix or rows.dtype != torch.float32 or out.dtype != torch.float32:
        return False
    matrix = rows.view(-1, length)
    sizes_and_strides = zip(matrix.shape, matrix.stride(), strict=True)
    has_long_rows = any(
        size >= MIN_ROW_LENGTH and stride == 1 for size, stride in sizes_and_strides
    )
    if not has_long_rows or matrix.numel() < MIN_PRODUCT_ELEMENTS or length > MAX_PRODUCT_LENGTH:
        return False
    ones = torch.ones(length, 1, dtype=torch.float32, device="cpu")
    multiply_matrices(builder, out.view(-1, 1), matrix, ones)
    if opcode == MEAN:
        builder.map(Opcode.DIVIDE, out, length, out=out)
    return True


def _register_reduction(name: str, opcode: int, is_logical: bool = False) -> None:
    @register_rule(name)
    def lower_reduction(
        builder: Builder,
        out: Tensor,
        x: Tensor,
        dims: Dims = None,
        _keepdim: bool = False,
        *,
        dtype: torch.dtype | None = None,
    ) -> None:
        require(not is_logical or dims != [])  # for `any` and `all`, this reduces nothing
        x = builder.cast(x, torch.bool if is_logical else dtype or x.dtype)
        reduce_dimensions(builder, opcode, x, dims, out)


def _register_extreme(name: str, opcode: int) -> None:
    _register_reduction(f"a{name}", opcode)

    @register_rule(name)
    def lower_extreme(
        builder: Builder, out: Any, x: Tensor, dim: Any = None, _keepdim: bool = False
    ) -> None:
        require(not isinstance(dim, Tensor))
        reduce_dimensions(builder, opcode, x, dim, *([out] if dim is None else out))

    @register_rule(f"arg{name}")
    def lower_extreme_index(
        builder: Builder, out: Tensor, x: Tensor, dim: int | None = None, _keepdim: bool = False
    ) -> None:
        reduce_dimensions(builder, opcode, x, dim, indices=out)


_register_reduction("sum", SUM)
_register_reduction("mean", MEAN)
_register_reduction("any", MAXIMUM, is_logical=True)
_register_reduction("all", MINIMUM, is_logical=True)
_register_extreme("max", MAXIMUM)
_register_extreme("min", MINIMUM)


@register_rule("cumsum")
def lower_cumulative_sum(
    builder: Builder, out: Tensor, x: Tensor, dim: int, *, dtype: torch.dtype | None = None
) -> None:
    require(x.numel() and x.dim())
    rows = builder.cast(x, dtype or x.dtype).movedim(dim, -1)
    _emit_reduction(builder, CUMULATIVE_SUM, rows, [out.movedim(dim, -1)])


@register_rule("bucketize")
def lower_bucketize(
    builder: Builder, out: Tensor, x: Tensor, edges: Tensor, *, right: bool = False
) -> None:
    """Counts the edges above each value, so NaN falls in the last bucket, as in PyTorch."""
    require(isinstance(x, Tensor) and x.numel() * len(edges) <= MAX_BUCKET_COMPARISONS)
    opcode, dtype = (
        Opcode.LESS if right else Opcode.LESS_EQUAL,
        torch.promote_types(x.dtype, edges.dtype),
    )
    is_above = builder.map(opcode, x[..., None], edges, dtype=dtype)
    above_count = reduce_dimensions(builder, SUM, is_above, -1).squeeze(-1)
    builder.map(Opcode.SUBTRACT, len(edges), above_count, out=out)


@register_rule("linalg_vector_norm")
def lower_norm(
    builder: Builder,
    out: Tensor,
    x: Tensor,
    order: float = 2,
    dims: Dims = None,
    _keepdim: bool = False,
) -> None:
    require(order == 2)
    if out.numel() == 1 and x.dtype == torch.float32:
        vector, total = builder.flatten(x, 0), builder.create_temporary((1, 1), x.dtype)
        multiply_matrices(builder, total, vector[None], vector[:, None])
    else:
        total = reduce_dimensions(builder, SUM, builder.map(Opcode.MULTIPLY, x, x), dims)
    builder.map(Opcode.SQRT, total, out=out.view(total.shape))


def _register_variance(name: str) -> None:
    @register_rule(name)
    def lower_variance(
        builder: Builder,
        out: Any,
        x: Tensor,
        dims: Dims = None,
        *,
        correction: float | None = None,
        keepdim: bool = False,
    ) -> None:
        require(not isinstance(dims, bool))  # the overload that takes `unbiased`
        spread, *mean_outputs = out if name.endswith("_mean") else [out]
        x = builder.cast(x, torch.float64)  # PyTorch accumulates in float64 too
        mean = reduce_dimensions(builder, MEAN, x, dims)
        deviation = builder.map(Opcode.SUBTRACT, x, mean)
        squares = builder.map(Opcode.MULTIPLY, deviation, deviation)
        count = math.prod(x.shape[axis] for axis in _get_axes(x, dims))
        divisor = max(count - (1 if correction is None else correction), 0)
        result = builder.map(Opcode.DIVIDE, reduce_dimensions(builder, SUM, squares, dims), divisor)
        if name.startswith("std"):
            result = builder.map(Opcode.SQRT, result)
        for source, target in zip((result, mean), (spread, *mean_outputs), strict=False):
            builder.copy(source, target.view(source.shape))


for _name in ("var", "std", "var_mean", "std_mean"):
    _register_variance(_name)
