"""A BLAS product that leaves out its operands' zero columns.

Many ReLU units of a trained network are inactive on a whole minibatch, so their outputs and their
gradients are zero. The other columns are gathered into smaller matrices for BLAS.

The fields are those of `multiply_with_blas`, that kernel's address, an index list for each of the
three dimensions, and a descriptor for each matrix as it is stored: row-major. A dimension or a
matrix is named by the index of its BLAS field. Floats are moved and tested as int32.
"""

from typing import Any

import numpy as np

from tabdeep.acceleration.kernels.compilation import Kernel, inline
from tabdeep.acceleration.kernels.intrinsics import (
    VECTOR_LENGTH,
    allocate_stack,
    as_pointer,
    call_address,
    copy_permuted,
    load_input,
    store_output,
)
from tabdeep.acceleration.kernels.operands import SUCCESS, WORD_BYTES

COLUMNS, ROWS, DEPTH = 2, 3, 4  # these fields hold the sizes
RIGHT, LEFT, OUT = 6, 8, 11  # these hold the addresses, and the next ones the row strides
_BLAS_KERNEL, _INDEX_LISTS, _DESCRIPTORS = 15, 16, 19
# A descriptor's words. The columns are pruned if at most _MAX_COLUMNS of them remain.
_MATRIX, _ROW_DIMENSION, _COLUMN_DIMENSION, _MAX_COLUMNS, _SCRATCH, _DESCRIPTOR_WORDS = range(6)
_MAGNITUDE_BITS, _INFINITY_BITS = 0x7FFFFFFF, 0x7F800000
# A matrix with too few zero columns is usually recognized from this many rows.
_PROBE_ROWS = 32
# BLAS is slower on a result whose width is not a multiple of this.
_WIDTH_MULTIPLE = 16


@inline()
def _get_descriptor(address: int, index: int) -> Any:
    """The descriptors are those of the left operand, the right one and the result."""
    return as_pointer(address + WORD_BYTES * (_DESCRIPTORS + index * _DESCRIPTOR_WORDS), np.int64)


@inline()
def _get_row(fields: Any, matrix: int, row: int) -> Any:
    return as_pointer(fields[matrix] + 4 * row * fields[matrix + 1], np.int32)


@inline()
def _get_index_list(fields: Any, dimension: int) -> Any:
    """It holds the indices that remain, and from the full size on, each index's rank among them."""
    return as_pointer(fields[_INDEX_LISTS + dimension - COLUMNS], np.int32)


@inline()
def _count_nonzero_columns(fields: Any, descriptor: Any) -> int:
    """Leave the OR of each column's magnitudes in the scratch. Stops early if too many are set."""
    matrix, column_count = descriptor[_MATRIX], fields[descriptor[_COLUMN_DIMENSION]]
    last_row, count = fields[descriptor[_ROW_DIMENSION]] - 1, 0
    bits = as_pointer(descriptor[_SCRATCH], np.int32)
    for column in range(column_count):
        bits[column] = 0
    for row in range(0, last_row + 1, 2):
        first = _get_row(fields, matrix, row)
        second = _get_row(fields, matrix, min(row + 1, last_row))
        for column in range(column_count):
            both = load_input(first, column) | load_input(second, column)
            store_output(bits, column, bits[column] | both & _MAGNITUDE_BITS)
        if row == _PROBE_ROWS or row + 1 >= last_row:
            count = 0
            for column in range(column_count):
                count += bits[column] != 0
            if count > descriptor[_MAX_COLUMNS]:
                break
    return count


@inline()
def _list_columns(fields: Any, descriptor: Any, nonzero_count: int) -> int:
    """List the nonzero columns, with as many zero ones as BLAS needs. Return their number."""
    dimension, bits = descriptor[_COLUMN_DIMENSION], as_pointer(descriptor[_SCRATCH], np.int32)
    indices, column_count, count = _get_index_list(fields, dimension), fields[dimension], 0
    padding = -nonzero_count % _WIDTH_MULTIPLE if dimension == COLUMNS else 0
    padding = padding if nonzero_count else 1
    for column in range(column_count):
        indices[count], indices[column_count + column] = column, count
        count += (bits[column] != 0) | (padding > 0)
        padding -= bits[column] == 0
    return count


@inline()
def _is_finite(fields: Any, descriptor: Any) -> bool:
    largest = np.int32(0)
    for row in range(fields[descriptor[_ROW_DIMENSION]]):
        values = _get_row(fields, descriptor[_MATRIX], row)
        for column in range(fields[descriptor[_COLUMN_DIMENSION]]):
            largest = max(largest, np.int32(values[column] & _MAGNITUDE_BITS))
    return bool(largest < _INFINITY_BITS)


@inline()
def _gather(fields: Any, pruned: Any, matrix: int, rows: int, columns: int) -> None:
    """A vector's surplus elements are overwritten by the next, or lie beyond the pruned matrix."""
    row_indices, indices = _get_index_list(fields, rows), _get_index_list(fields, columns)
    column_count = fields[columns]
    for row in range(pruned[rows]):
        source = _get_row(fields, matrix, row_indices[row] if pruned[rows] < fields[rows] else row)
        target = _get_row(pruned, matrix, row)
        if pruned[columns] < column_count:
            for start in range(0, column_count, VECTOR_LENGTH):
                copy_permuted(target, source, indices, indices[column_count + start], start)
        else:
            for column in range(column_count):
                store_output(target, column, load_input(source, column))


@inline()
def _scatter_result(fields: Any, pruned: Any) -> None:
    out, rows, columns = np.int64(OUT), np.int64(ROWS), np.int64(COLUMNS)
    result = _get_row(fields, out, np.int64(0))
    for index in range(fields[ROWS] * fields[COLUMNS]):
        result[index] = 0
    row_indices, column_indices = _get_index_list(fields, rows), _get_index_list(fields, columns)
    for row in range(pruned[ROWS]):
        source = _get_row(pruned, out, row)
        target = _get_row(fields, out, row_indices[row] if pruned[ROWS] < fields[ROWS] else row)
        if pruned[COLUMNS] < fields[COLUMNS]:
            for column in range(pruned[COLUMNS]):
                target[column_indices[column]] = source[column]
        else:
            for column in range(pruned[COLUMNS]):
                store_output(target, column, load_input(source, column))


@Kernel
def multiply_nonzero_columns(address: int) -> int:
    """The size of a dimension that may be pruned is a multiple of VECTOR_LENGTH."""
    fields, pruned_address = as_pointer(address, np.int64), allocate_stack(128)
    pruned = as_pointer(pruned_address, np.int64)  # the BLAS fields of the smaller product
    for index in range(_BLAS_KERNEL):
        pruned[index] = fields[index]
    for index in range(2):
        descriptor, other = _get_descriptor(address, index), _get_descriptor(address, 1 - index)
        if descriptor[_MAX_COLUMNS]:
            count = _count_nonzero_columns(fields, descriptor)
            # Zero times infinity is NaN, which pruning would lose.
            if count <= descriptor[_MAX_COLUMNS] and _is_finite(fields, other):
                pruned[descriptor[_COLUMN_DIMENSION]] = _list_columns(fields, descriptor, count)
    for index in range(3):
        descriptor = _get_descriptor(address, index)
        rows, columns = descriptor[_ROW_DIMENSION], descriptor[_COLUMN_DIMENSION]
        if pruned[rows] < fields[rows] or pruned[columns] < fields[columns]:
            matrix = descriptor[_MATRIX]
            pruned[matrix], pruned[matrix + 1] = descriptor[_SCRATCH], pruned[columns]
            if matrix != OUT:
                _gather(fields, pruned, matrix, rows, columns)
    call_address(fields[_BLAS_KERNEL], (pruned_address,))
    if pruned[OUT] != fields[OUT]:
        _scatter_result(fields, pruned)
    return SUCCESS
