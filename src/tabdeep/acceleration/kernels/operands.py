"""The fields of a strided instruction, and access to elements of any supported dtype.

A strided instruction works on rows and columns. Its fields are an opcode, the two counts, three
parameters, and four words for each operand: address, row stride, column stride and dtype.
Strides are in bytes, and a broadcast has stride 0.
"""

from typing import Any

import numpy as np

from tabdeep.acceleration.kernels.compilation import inline
from tabdeep.acceleration.kernels.intrinsics import as_pointer

WORD_BYTES = 8
OPCODE, ROW_COUNT, COLUMN_COUNT, PARAMETERS = 0, 1, 2, 3
PARAMETER_COUNT, OPERAND_WORDS = 3, 4
# The index of each operand's first word, and the offsets of its other words.
FIRST, SECOND, THIRD, FOURTH = 6, 10, 14, 18
ROW_STRIDE, COLUMN_STRIDE, DTYPE = 1, 2, 3

FLOAT32, INT64, BOOL, FLOAT64, INT32, UINT8 = range(6)

# What a kernel returns. The interpreter adds the address of the instruction that failed.
SUCCESS, INDEX_ERROR, ZERO_DIVISION, CALL_ERROR = range(4)


@inline()
def get_address(fields: Any, operand: int, row: int, column: int) -> int:
    offset = row * fields[operand + ROW_STRIDE] + column * fields[operand + COLUMN_STRIDE]
    return fields[operand] + offset


@inline()
def load_value(address: int, dtype: int, zero: Any) -> Any:
    """The element at `address`, converted to the type of `zero`."""
    convert = type(zero)
    if dtype == FLOAT32:
        return convert(as_pointer(address, np.float32)[0])
    if dtype == INT64:
        return convert(as_pointer(address, np.int64)[0])
    if dtype == FLOAT64:
        return convert(as_pointer(address, np.float64)[0])
    if dtype == INT32:
        return convert(as_pointer(address, np.int32)[0])
    return convert(as_pointer(address, np.uint8)[0])


@inline()
def store_value(address: int, dtype: int, value: Any) -> None:
    if dtype == FLOAT32:
        as_pointer(address, np.float32)[0] = value
    elif dtype == INT64:
        as_pointer(address, np.int64)[0] = value
    elif dtype == BOOL:
        as_pointer(address, np.uint8)[0] = value != 0
    elif dtype == FLOAT64:
        as_pointer(address, np.float64)[0] = value
    elif dtype == INT32:
        as_pointer(address, np.int32)[0] = np.int64(value)
    else:
        as_pointer(address, np.uint8)[0] = np.int64(value)
