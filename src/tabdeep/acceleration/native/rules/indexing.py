"""Reading and writing at indices that are known only when the program runs."""

from typing import Any

import torch
from torch import Tensor

from tabdeep.acceleration.kernels.formulas import Opcode
from tabdeep.acceleration.kernels.indexing import GATHER, SCATTER, SCATTER_ADD, move_indexed
from tabdeep.acceleration.native.builder import Builder, Operand, require
from tabdeep.acceleration.native.layout import collapse_dimensions
from tabdeep.acceleration.native.rules.registry import register_rule


def _emit_move(
    builder: Builder,
    opcode: int,
    indexed: Tensor,
    dim: int,
    index: Tensor,
    values: Operand,
    span: int,
) -> None:
    """`index` has the shape of `values`, where `span` dimensions replace `dim` of `indexed`."""
    if not index.numel():
        return
    if not isinstance(values, Tensor):
        values = torch.tensor(values, dtype=indexed.dtype, device="cpu")
    values = builder.cast(values, indexed.dtype).expand(index.shape)
    strides = indexed.stride()
    base = indexed.as_strided(index.shape, (*strides[:dim], *[0] * span, *strides[dim + 1 :]))
    operands = [base, index, values]
    parameters = indexed.shape[dim], strides[dim] * indexed.itemsize
    dimensions = collapse_dimensions(operands, range(index.dim()))
    reads, written = ([indexed, index], values) if opcode == GATHER else ([index, values], indexed)
    instruction = builder.emit_strided(
        move_indexed, opcode, parameters, operands, dimensions, reads, [written]
    )
    if dimensions and dimensions[-1].strides == (4, 0, 4):  # whole rows move as vectors
        instruction.cost /= 10


def _move_elements(
    builder: Builder, opcode: int, indexed: Tensor, dim: int, index: Tensor, values: Operand
) -> None:
    """As `gather` and `scatter`: each element has its own index."""
    require(indexed.dim() == index.dim() > 0)
    if isinstance(values, Tensor):
        require(values.dim() == index.dim())
        values = values[tuple(map(slice, index.shape))]
    index = builder.cast(index, torch.int64)
    _emit_move(builder, opcode, indexed, dim % indexed.dim(), index, values, span=1)


def _move_slices(
    builder: Builder, opcode: int, indexed: Tensor, dim: int, index: Tensor, values: Operand
) -> None:
    """As `index_select` and `index_copy`: each index selects a whole slice."""
    require(indexed.dim())
    dim %= indexed.dim()
    before, after = indexed.shape[:dim], indexed.shape[dim + 1 :]
    expanded = builder.cast(index, torch.int64)[(..., *[None] * len(after))]
    expanded = expanded.expand(*before, *index.shape, *after) if indexed.dim() > 1 else expanded
    _emit_move(builder, opcode, indexed, dim, expanded, values, span=index.dim())


def _start_from(builder: Builder, out: Tensor, x: Tensor) -> None:
    if out.data_ptr() != x.data_ptr():
        builder.copy(x, out)


def _scale(builder: Builder, values: Tensor, alpha: float) -> Tensor:
    return values if alpha == 1 else builder.map(Opcode.MULTIPLY, values, alpha)


def _as_vector(index: Tensor) -> Tensor:
    return index if index.dim() else index[None]


@register_rule("gather")
def lower_gather(
    builder: Builder, out: Tensor, x: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False
) -> None:
    _move_elements(builder, GATHER, x, dim, index, out)


@register_rule("scatter")
def lower_scatter(
    builder: Builder, out: Tensor, x: Tensor, dim: int, index: Tensor, values: Operand
) -> None:
    _start_from(builder, out, x)
    _move_elements(builder, SCATTER, out, dim, index, values)


@register_rule("scatter_add")
def lower_scatter_add(
    builder: Builder, out: Tensor, x: Tensor, dim: int, index: Tensor, values: Tensor
) -> None:
    _start_from(builder, out, x)
    _move_elements(builder, SCATTER_ADD, out, dim, index, values)


@register_rule("index_select")
def lower_index_select(builder: Builder, out: Tensor, x: Tensor, dim: int, index: Tensor) -> None:
    _move_slices(builder, GATHER, x, dim, _as_vector(index), out)


@register_rule("index_copy")
def lower_index_copy(
    builder: Builder, out: Tensor, x: Tensor, dim: int, index: Tensor, values: Operand
) -> None:
    _start_from(builder, out, x)
    _move_slices(builder, SCATTER, out, dim, _as_vector(index), values)


@register_rule("index_fill")
def lower_index_fill(
    builder: Builder, out: Tensor, x: Tensor, dim: int, index: Tensor, value: Operand
) -> None:
    require(x.dim())
    lower_index_copy(builder, out, x, dim, _wrap_index(builder, index, x.shape[dim]), value)


@register_rule("index_add")
def lower_index_add(
    builder: Builder,
    out: Tensor,
    x: Tensor,
    dim: int,
    index: Tensor,
    values: Tensor,
    alpha: float = 1,
) -> None:
    _start_from(builder, out, x)
    _move_slices(builder, SCATTER_ADD, out, dim, _as_vector(index), _scale(builder, values, alpha))


@register_rule("embedding")
def lower_embedding(builder: Builder, out: Tensor, weight: Tensor, index: Tensor, *_: Any) -> None:
    _move_slices(builder, GATHER, weight, 0, index, out)


@register_rule("embedding_dense_backward")
def lower_embedding_backward(
    builder: Builder,
    out: Tensor,
    gradient: Tensor,
    index: Tensor,
    _row_count: int,
    padding_index: int,
    scale_by_frequency: bool,
) -> None:
    require(padding_index < 0 and not scale_by_frequency)
    builder.copy(0, out)
    _move_slices(builder, SCATTER_ADD, out, 0, index, gradient)


def add_sparse_rows(builder: Builder, dense: Tensor, sparse: Tensor, alpha: float) -> None:
    """In time proportional to the rows of `sparse`, whatever the size of `dense`."""
    values = sparse._values()
    require(sparse.sparse_dim() == 1)
    _move_slices(
        builder, SCATTER_ADD, dense, 0, sparse._indices()[0], _scale(builder, values, alpha)
    )


def _wrap_index(builder: Builder, index: Tensor, size: int) -> Tensor:
    """Check an index that may count from the end, and make it count from the start."""
    return builder.map(Opcode.CHECK_INDEX, index, size, dtype=torch.int64)


def _merge_indices(
    builder: Builder, x: Tensor, indices: list[Tensor | None]
) -> tuple[Tensor, int, Tensor]:
    """Restate x[:, i, j] as one index into a view, whose dimension `dim` spans those of i and j."""
    indexed = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    dim, last = indexed[0][0], indexed[-1][0]
    require(last - dim + 1 == len(indexed) and x.numel())
    require(all(index.dtype in (torch.int64, torch.int32) for _, index in indexed))
    if dim == last:
        return x, dim, _wrap_index(builder, indexed[0][1], x.shape[dim])
    offset: Any = 0
    for axis, index in indexed:
        wrapped = _wrap_index(builder, index, x.shape[axis])
        offset = builder.map(Opcode.ADD_PRODUCT, offset, wrapped, x.stride(axis))
    span = 1 + sum((x.shape[axis] - 1) * x.stride(axis) for axis, _ in indexed)
    shape = (*x.shape[:dim], span, *x.shape[last + 1 :])
    return x.as_strided(shape, (*x.stride()[:dim], 1, *x.stride()[last + 1 :])), dim, offset


@register_rule("index")
def lower_index(builder: Builder, out: Tensor, x: Tensor, indices: list[Tensor | None]) -> None:
    _move_slices(builder, GATHER, *_merge_indices(builder, x, indices), out)


@register_rule("index_put", "_index_put_impl")
def lower_index_put(
    builder: Builder,
    out: Tensor,
    x: Tensor,
    indices: list[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    _unsafe: bool = False,
) -> None:
    mask = indices[0]
    if len(indices) == 1 and mask is not None and mask.dtype == torch.bool:
        require(not values.dim() and not accumulate)
        mask = mask[(..., *[None] * (x.dim() - mask.dim()))]
        builder.map(Opcode.WHERE, mask, values, x, out=out)
        return
    _start_from(builder, out, x)
    opcode = SCATTER_ADD if accumulate else SCATTER
    _move_slices(builder, opcode, *_merge_indices(builder, out, indices), values)


@register_rule("roll")
def lower_roll(
    builder: Builder, out: Tensor, x: Tensor, shifts: list[int], dims: list[int]
) -> None:
    require(len(dims) == 1 and x.dim())
    order = torch.arange(x.shape[dims[0]], device="cpu").roll(shifts)
    _move_slices(builder, GATHER, x, dims[0], order, out)


@register_rule("flip")
def lower_flip(builder: Builder, out: Tensor, x: Tensor, dims: list[int]) -> None:
    require(len(dims) == 1 and x.dim())
    order = torch.arange(x.shape[dims[0]] - 1, -1, -1, device="cpu")
    _move_slices(builder, GATHER, x, dims[0], order, out)
