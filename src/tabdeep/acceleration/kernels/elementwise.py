"""Elementwise kernels. The operands are the result, x, y and z; the parameter is the arity."""

from typing import Any

import numpy as np

from tabdeep.acceleration.kernels import operands as at
from tabdeep.acceleration.kernels.compilation import Kernel, inline
from tabdeep.acceleration.kernels.formulas import (
    VECTORIZED_COUNT,
    Opcode,
    apply_float32,
    apply_float64,
    apply_int64,
)
from tabdeep.acceleration.kernels.intrinsics import (
    allocate_stack,
    as_pointer,
    call_specialized,
    load_input,
    store_output,
)
from tabdeep.acceleration.kernels.operands import get_address, load_value, store_value

CHUNK_LENGTH = 512
_CHUNK_BYTES = 4 * CHUNK_LENGTH
_SCRATCH_BYTES = 4 * _CHUNK_BYTES


@inline()
def _load_operand(fields: Any, operand: int, row: int, column: int, zero: Any) -> Any:
    return load_value(get_address(fields, operand, row, column), fields[operand + at.DTYPE], zero)


@inline()
def _load_inputs(fields: Any, row: int, column: int, zero: Any) -> tuple[Any, Any, Any]:
    arity = fields[at.PARAMETERS]
    x = _load_operand(fields, np.int64(at.SECOND), row, column, zero)
    y = _load_operand(fields, np.int64(at.THIRD), row, column, zero) if arity > 1 else zero
    z = _load_operand(fields, np.int64(at.FOURTH), row, column, zero) if arity > 2 else zero
    return x, y, z


@inline()
def _store_result(fields: Any, row: int, column: int, value: Any) -> None:
    address = get_address(fields, np.int64(at.FIRST), row, column)
    store_value(address, fields[at.FIRST + at.DTYPE], value)


@inline()
def _map_element(fields: Any, row: int, column: int) -> None:
    x, y, z = _load_inputs(fields, row, column, 0.0)
    _store_result(fields, row, column, apply_float64(fields[at.OPCODE], x, y, z))


@Kernel
def map_scalar(address: int) -> int:
    """`map_float64` for one element, without the cost of setting up its loops."""
    _map_element(as_pointer(address, np.int64), np.int64(0), np.int64(0))
    return at.SUCCESS


@Kernel
def copy_bytes(address: int) -> int:
    """The fields are the addresses of the result and the source, and their size in bytes."""
    fields = as_pointer(address, np.int64)
    if fields[2] == 8:
        as_pointer(fields[0], np.int64)[0] = as_pointer(fields[1], np.int64)[0]
    elif fields[2] == 4:
        as_pointer(fields[0], np.int32)[0] = as_pointer(fields[1], np.int32)[0]
    else:
        result, source = as_pointer(fields[0], np.uint8), as_pointer(fields[1], np.uint8)
        for index in range(fields[2]):
            store_output(result, index, load_input(source, index))
    return at.SUCCESS


@Kernel
def map_float64(address: int) -> int:
    """One element at a time. It serves float32 too, for tiny tensors and the rarer opcodes."""
    fields = as_pointer(address, np.int64)
    for row in range(fields[at.ROW_COUNT]):
        for column in range(fields[at.COLUMN_COUNT]):
            _map_element(fields, row, column)
    return at.SUCCESS


@Kernel
def map_int64(address: int) -> int:
    fields = as_pointer(address, np.int64)
    opcode = fields[at.OPCODE]
    for row in range(fields[at.ROW_COUNT]):
        for column in range(fields[at.COLUMN_COUNT]):
            x, y, z = _load_inputs(fields, row, column, np.int64(0))
            if opcode == Opcode.CHECK_INDEX and not -y <= x < y:
                return at.INDEX_ERROR
            if Opcode.FLOOR_DIVIDE <= opcode <= Opcode.REMAINDER and y == 0:
                return at.ZERO_DIVISION
            _store_result(fields, row, column, apply_int64(opcode, x, y, z))
    return at.SUCCESS


@inline()
def _read_chunk(fields: Any, operand: int, row: int, start: int, length: int, scratch: int) -> int:
    """The address of `length` contiguous float32 values: the operand's own, or `scratch`."""
    address = get_address(fields, operand, row, start)
    stride, dtype = fields[operand + at.COLUMN_STRIDE], fields[operand + at.DTYPE]
    if dtype == at.FLOAT32 and stride == 4:
        return address
    chunk = as_pointer(scratch, np.float32)
    if stride == 0:
        # A scalar stays in `scratch` from the first chunk, which is the longest.
        if start == 0 and (row == 0 or fields[operand + at.ROW_STRIDE] != 0):
            value = load_value(address, dtype, np.float32(0))
            for index in range(length):
                chunk[index] = value
    elif dtype == at.FLOAT32:
        for index in range(length):
            chunk[index] = as_pointer(address + index * stride, np.float32)[0]
    elif dtype == at.BOOL and stride == 1:
        for index in range(length):
            chunk[index] = as_pointer(address, np.uint8)[index]
    else:
        for index in range(length):
            chunk[index] = load_value(address + index * stride, dtype, np.float32(0))
    return scratch


@inline()
def _write_chunk(address: int, stride: int, dtype: int, length: int, scratch: int) -> None:
    chunk = as_pointer(scratch, np.float32)
    if dtype == at.FLOAT32:
        for index in range(length):
            as_pointer(address + index * stride, np.float32)[0] = chunk[index]
    elif dtype == at.BOOL and stride == 1:
        for index in range(length):
            as_pointer(address, np.uint8)[index] = chunk[index] != np.float32(0)
    else:
        for index in range(length):
            store_value(address + index * stride, dtype, chunk[index])


@inline()
def _map_block(opcode: int, row_count: int, length: int, block: Any) -> None:
    """`block` holds the addresses of the four operands, and then their row strides."""
    for row in range(row_count):
        result = as_pointer(block[0] + row * block[4], np.float32)
        first = as_pointer(block[1] + row * block[5], np.float32)
        second = as_pointer(block[2] + row * block[6], np.float32)
        third = as_pointer(block[3] + row * block[7], np.float32)
        for index in range(length):
            x, y, z = load_input(first, index), load_input(second, index), load_input(third, index)
            store_output(result, index, apply_float32(opcode, x, y, z))


@inline()
def _is_contiguous_float32(fields: Any, operand: int) -> bool:
    return (fields[operand + at.DTYPE] == at.FLOAT32) & (fields[operand + at.COLUMN_STRIDE] == 4)


@Kernel
def map_float32(address: int) -> int:
    """Vectorised. An operand that is not contiguous float32 passes through the stack."""
    fields = as_pointer(address, np.int64)
    opcode, arity, column_count = fields[at.OPCODE], fields[at.PARAMETERS], fields[at.COLUMN_COUNT]
    scratch, block = allocate_stack(_SCRATCH_BYTES), as_pointer(allocate_stack(64), np.int64)
    block_rows = fields[at.ROW_COUNT] if column_count <= CHUNK_LENGTH else 1
    for index in range(arity + 1):
        operand = at.FIRST + index * at.OPERAND_WORDS
        block[4 + index] = fields[operand + at.ROW_STRIDE]
        if block[4 + index] and not _is_contiguous_float32(fields, operand):
            block_rows = 1  # the stack holds one row
    stride, dtype = fields[at.FIRST + at.COLUMN_STRIDE], fields[at.FIRST + at.DTYPE]
    is_direct = _is_contiguous_float32(fields, np.int64(at.FIRST))
    for row in range(0, fields[at.ROW_COUNT], block_rows):
        for start in range(0, column_count, CHUNK_LENGTH):
            length = min(CHUNK_LENGTH, column_count - start)
            for index in range(1, arity + 1):
                operand, chunk = at.FIRST + index * at.OPERAND_WORDS, scratch + index * _CHUNK_BYTES
                block[index] = _read_chunk(fields, operand, row, start, length, chunk)
            result = get_address(fields, np.int64(at.FIRST), row, start)
            block[0] = result if is_direct else scratch
            call_specialized(_map_block, opcode, VECTORIZED_COUNT, (block_rows, length, block))
            if not is_direct:
                _write_chunk(result, stride, dtype, length, scratch)
    return at.SUCCESS
