"""Matrix products: choosing the kernel, and describing the operands to it."""

import struct

import torch
from torch import Tensor

from tabdeep.acceleration.kernels import pruning
from tabdeep.acceleration.kernels.compilation import Kernel
from tabdeep.acceleration.kernels.formulas import Opcode
from tabdeep.acceleration.kernels.intrinsics import VECTOR_LENGTH
from tabdeep.acceleration.kernels.matrix import (
    multiply_by_dots,
    multiply_by_rows,
    multiply_with_blas,
)
from tabdeep.acceleration.native.blas import find_blas
from tabdeep.acceleration.native.builder import Builder, Operand, require
from tabdeep.acceleration.native.layout import MIN_ROW_LENGTH
from tabdeep.acceleration.native.rules.registry import register_rule

# With a dimension this small, BLAS spends longer packing its operands than multiplying them.
MAX_SKINNY_SIZE = 4
# A taller product is split by rows, which threads can share. The split never depends on them.
MIN_BLOCK_ROWS, MAX_BLOCK_COUNT = 1024, 8
# A shorter one is halved if it has this many rows and multiplications, which costs about 3%.
MIN_HALVED_ROWS, MIN_HALVED_PRODUCT = 129, 2**23
# A weight gradient, whose left operand is transposed, already runs beside the input's gradient.
MIN_HALVED_GRADIENT = 2**24
# In a smaller product, or with more of the columns left, gathering costs more than it saves.
MIN_PRUNED_SIZE, MIN_PRUNED_PRODUCT, MAX_NONZERO_FRACTION = 32, 2**20, 0.8
MULTIPLICATIONS_PER_NANOSECOND = 45
_FLOAT32_ONE = struct.unpack("i", struct.pack("f", 1.0))[0]


def _has_contiguous_rows(matrix: Tensor) -> bool:
    return matrix.shape[1] == 1 or matrix.stride(1) == 1


def multiply_matrices(builder: Builder, out: Tensor, left: Tensor, right: Tensor) -> None:
    require(out.dtype == left.dtype == right.dtype == torch.float32 and out.is_contiguous())
    (row_count, depth), column_count = left.shape, right.shape[1]
    require(out.shape == (row_count, column_count) and len(right) == depth)
    if not out.numel() or not depth:
        builder.copy(0, out)
    elif min(row_count, column_count, depth) > MAX_SKINNY_SIZE:
        require(max(*left.shape, *right.shape, *left.stride(), *right.stride()) < 2**31)
        min_product = MIN_HALVED_PRODUCT if _is_row_major(left) else MIN_HALVED_GRADIENT
        is_halved = row_count >= MIN_HALVED_ROWS and out.numel() * depth >= min_product
        block_count = min(max(row_count // MIN_BLOCK_ROWS, 1 + is_halved), MAX_BLOCK_COUNT)
        right = _prepare_for_blas(builder, right)
        left_blocks = _prepare_for_blas(builder, left).chunk(block_count)
        for out_block, left_block in zip(out.chunk(block_count), left_blocks, strict=True):
            _emit_blas(builder, out_block, left_block, right)
    else:
        _multiply_skinny(builder, out, left, right)


def _multiply_skinny(builder: Builder, out: Tensor, left: Tensor, right: Tensor) -> None:
    """Choose the loop whose innermost dimension is long and, if possible, already contiguous."""
    (row_count, depth), column_count = left.shape, right.shape[1]
    if column_count >= MIN_ROW_LENGTH and (_has_contiguous_rows(right) or depth < MIN_ROW_LENGTH):
        if not _has_contiguous_rows(right):
            right = builder.make_contiguous(right)
        _emit_loop(builder, multiply_by_rows, out, left, right)
    elif row_count >= MIN_ROW_LENGTH and left.stride(0) == 1 and not _has_contiguous_rows(left):
        transposed = builder.create_temporary(out.T.shape, out.dtype)
        _emit_loop(builder, multiply_by_rows, transposed, right.T, left.T)
        builder.copy(transposed.T, out)
    else:
        left, right = (
            matrix if _has_contiguous_rows(matrix) else builder.make_contiguous(matrix)
            for matrix in (left, right.T)
        )
        if row_count < column_count:  # the kernel takes four rows at a time
            out, left, right = out.T, right, left
        _emit_loop(builder, multiply_by_dots, out, left, right.T)


def _emit_loop(builder: Builder, kernel: Kernel, out: Tensor, left: Tensor, right: Tensor) -> None:
    fields: list[Operand] = [*out.shape, left.shape[1]]
    for matrix in (left, right, out):
        fields += matrix, matrix.stride(0) * matrix.itemsize, matrix.stride(1) * matrix.itemsize
    cost = 3 * out.numel() * left.shape[1] / MULTIPLICATIONS_PER_NANOSECOND
    builder.emit(kernel, fields, [left, right], [out], cost)


def _is_row_major(matrix: Tensor) -> bool:
    return matrix.stride(1) == 1 and matrix.stride(0) >= matrix.shape[1]


def _prepare_for_blas(builder: Builder, matrix: Tensor) -> Tensor:
    is_usable = _is_row_major(matrix) or _is_row_major(matrix.T)
    return matrix if is_usable else builder.make_contiguous(matrix)


def _emit_blas(builder: Builder, out: Tensor, left: Tensor, right: Tensor) -> None:
    """BLAS is column-major, so it is asked for outᵀ = rightᵀ leftᵀ."""
    (row_count, depth), column_count = left.shape, right.shape[1]
    fields: list[Operand] = [ord("N" if _is_row_major(matrix) else "T") for matrix in (right, left)]
    fields += column_count, row_count, depth, _FLOAT32_ONE
    fields += right, max(right.stride()), left, max(left.stride()), 0, out, column_count
    fields += find_blas()
    cost = out.numel() * depth / MULTIPLICATIONS_PER_NANOSECOND
    is_large = (
        min(*out.shape, depth) >= MIN_PRUNED_SIZE and out.numel() * depth >= MIN_PRUNED_PRODUCT
    )
    if is_large and _is_rectified(builder, left):
        pruning_fields = _describe_pruning(builder, out, left, right)
        writes = [out, *(field for field in pruning_fields if isinstance(field, Tensor))]
        kernel = pruning.multiply_nonzero_columns
        builder.emit(kernel, fields + pruning_fields, [left, right], writes, cost)
    else:
        builder.emit(multiply_with_blas, fields, [left, right], [out], cost)


def _is_rectified(builder: Builder, matrix: Tensor) -> bool:
    return matrix.untyped_storage().data_ptr() in builder.rectified


def _describe_pruning(builder: Builder, out: Tensor, left: Tensor, right: Tensor) -> list[Operand]:
    """The fields that `multiply_nonzero_columns` adds. Their tensors are scratch memory."""
    rows, depth, columns = pruning.ROWS, pruning.DEPTH, pruning.COLUMNS
    sizes = {columns: right.shape[1], rows: len(left), depth: len(right)}
    fields: list[Operand] = [multiply_with_blas.address]
    fields += [builder.create_temporary([2 * size], torch.int32) for size in sizes.values()]
    # Only `left` prunes the depth, as a dimension has one index list.
    is_right_pruned = _is_row_major(right) and _is_rectified(builder, right)
    for field, matrix, dimensions, is_pruned in (
        (pruning.LEFT, left, (rows, depth), True),
        (pruning.RIGHT, right, (depth, columns), is_right_pruned),
        (pruning.OUT, out, (rows, columns), False),
    ):
        stored = dimensions if _is_row_major(matrix) else dimensions[::-1]
        is_pruned &= sizes[stored[1]] % VECTOR_LENGTH == 0
        max_columns = int(MAX_NONZERO_FRACTION * sizes[stored[1]]) if is_pruned else 0
        fields += field, *stored, max_columns, builder.create_temporary(matrix.shape, matrix.dtype)
    return fields


register_rule("mm")(multiply_matrices)


@register_rule("addmm")
def lower_linear(builder: Builder, out: Tensor, bias: Tensor, left: Tensor, right: Tensor) -> None:
    is_in_place = out.data_ptr() == bias.data_ptr()
    product = builder.create_temporary(out.shape, out.dtype) if is_in_place else out
    multiply_matrices(builder, product, left, right)
    builder.map(Opcode.ADD, product, bias, out=out)


@register_rule("mv", "dot")
def lower_vector_product(builder: Builder, out: Tensor, left: Tensor, vector: Tensor) -> None:
    matrix = left if left.dim() == 2 else left[None]
    multiply_matrices(builder, out.view(len(matrix), 1), matrix, vector[:, None])
