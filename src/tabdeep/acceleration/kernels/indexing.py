"""Gather and scatter. Every index is checked before it is used.

The operands are the indexed tensor, the indices and the values. The parameters are the size and
the stride of the indexed dimension, which the first operand's own strides leave out.
"""

import numpy as np

from tabdeep.acceleration.kernels import operands as at
from tabdeep.acceleration.kernels.compilation import Kernel, inline
from tabdeep.acceleration.kernels.intrinsics import as_pointer
from tabdeep.acceleration.kernels.operands import get_address, load_value, store_value

GATHER, SCATTER, SCATTER_ADD = range(3)


@inline()
def _move_element(opcode: int, dtype: int, indexed: int, value: int) -> None:
    source, target = (indexed, value) if opcode == GATHER else (value, indexed)
    if dtype == at.FLOAT32:
        single = as_pointer(source, np.float32)[0]
        if opcode == SCATTER_ADD:
            single += as_pointer(target, np.float32)[0]
        as_pointer(target, np.float32)[0] = single
    elif dtype == at.FLOAT64:
        double = as_pointer(source, np.float64)[0]
        if opcode == SCATTER_ADD:
            double += as_pointer(target, np.float64)[0]
        as_pointer(target, np.float64)[0] = double
    else:
        integer = load_value(source, dtype, np.int64(0))
        if opcode == SCATTER_ADD:
            integer += load_value(target, dtype, np.int64(0))
        store_value(target, dtype, integer)


@inline()
def _move_float32_row(opcode: int, length: int, indexed: int, values: int) -> None:
    source = as_pointer(indexed if opcode == GATHER else values, np.float32)
    target = as_pointer(values if opcode == GATHER else indexed, np.float32)
    for column in range(length):
        target[column] = (
            source[column] + target[column] if opcode == SCATTER_ADD else source[column]
        )


@Kernel
def move_indexed(address: int) -> int:
    fields = as_pointer(address, np.int64)
    opcode, length, dtype = fields[at.OPCODE], fields[at.COLUMN_COUNT], fields[at.FIRST + at.DTYPE]
    size, stride = fields[at.PARAMETERS], fields[at.PARAMETERS + 1]
    moves_whole_rows = (
        dtype == at.FLOAT32
        and fields[at.SECOND + at.COLUMN_STRIDE] == 0
        and fields[at.FIRST + at.COLUMN_STRIDE] == fields[at.THIRD + at.COLUMN_STRIDE] == 4
    )
    for row in range(fields[at.ROW_COUNT]):
        for column in range(1 if moves_whole_rows else length):
            index = as_pointer(get_address(fields, np.int64(at.SECOND), row, column), np.int64)[0]
            if not 0 <= index < size:
                return at.INDEX_ERROR
            indexed = get_address(fields, np.int64(at.FIRST), row, column) + index * stride
            value = get_address(fields, np.int64(at.THIRD), row, column)
            if moves_whole_rows:
                _move_float32_row(opcode, length, indexed, value)
            else:
                _move_element(opcode, dtype, indexed, value)
    return at.SUCCESS
