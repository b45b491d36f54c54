"""Reductions along each row. The operands are the source, the result and the result's index."""

from typing import Any

import numpy as np

from tabdeep.acceleration.kernels import operands as at
from tabdeep.acceleration.kernels.compilation import Kernel, inline
from tabdeep.acceleration.kernels.intrinsics import as_pointer
from tabdeep.acceleration.kernels.operands import get_address, load_value, store_value

SUM, MEAN, CUMULATIVE_SUM, MAXIMUM, MINIMUM = range(5)


@inline()
def _reduce_row(fields: Any, row: int, zero: Any) -> None:
    opcode, length, start = fields[at.OPCODE], fields[at.COLUMN_COUNT], np.int64(0)
    source = get_address(fields, np.int64(at.FIRST), row, start)
    stride, dtype = fields[at.FIRST + at.COLUMN_STRIDE], fields[at.FIRST + at.DTYPE]
    result = get_address(fields, np.int64(at.SECOND), row, start)
    result_stride, result_dtype = fields[at.SECOND + at.COLUMN_STRIDE], fields[at.SECOND + at.DTYPE]
    if opcode >= MAXIMUM:
        best, best_column = load_value(source, dtype, zero), 0
        for column in range(1, length):
            value = load_value(source + column * stride, dtype, zero)
            # As in PyTorch, the first NaN wins, and otherwise the first extreme value.
            is_worse = value <= best if opcode == MAXIMUM else value >= best
            is_kept = is_worse | (best != best)
            best_column = best_column if is_kept else column
            best = best if is_kept else value
        store_value(result, result_dtype, best)
        as_pointer(get_address(fields, np.int64(at.THIRD), row, start), np.int64)[0] = best_column
        return
    total = zero
    for column in range(length):
        total += load_value(source + column * stride, dtype, zero)
        if opcode == CUMULATIVE_SUM:
            store_value(result + column * result_stride, result_dtype, total)
    if opcode == MEAN:
        store_value(result, result_dtype, total / length)
    elif opcode == SUM:
        store_value(result, result_dtype, total)


@Kernel
def reduce_rows(address: int) -> int:
    fields = as_pointer(address, np.int64)
    dtype = fields[at.SECOND + at.DTYPE]
    for row in range(fields[at.ROW_COUNT]):
        if dtype == at.FLOAT32 or dtype == at.FLOAT64:
            _reduce_row(fields, row, 0.0)
        else:
            _reduce_row(fields, row, np.int64(0))
    return at.SUCCESS
