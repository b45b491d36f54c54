"""The interpreter, and the kernels that repeat instructions or call back into Python."""

import numpy as np

from tabdeep.acceleration.kernels.compilation import Kernel, inline
from tabdeep.acceleration.kernels.intrinsics import as_pointer, call_address
from tabdeep.acceleration.kernels.operands import CALL_ERROR, SUCCESS, WORD_BYTES

HEADER_BYTES = 2 * WORD_BYTES


@inline()
def _run_instructions(address: int) -> int:
    while True:
        header = as_pointer(address, np.int64)
        if header[0] == 0:
            return SUCCESS
        status = call_address(header[0], (address + HEADER_BYTES,))
        if status != SUCCESS:
            # A nested table's status has an address already.
            return status if status >= WORD_BYTES else address + status
        address += header[1]


@Kernel
def interpret(address: int) -> int:
    """Run the table at `address`, up to the word 0 that ends it.

    Returns 0, or the address of the instruction that failed plus its kernel's status.
    """
    return _run_instructions(address)


@Kernel
def call_table(address: int) -> int:
    """The field is the address of a table."""
    return _run_instructions(as_pointer(address, np.int64)[0])


@Kernel
def repeat_table(address: int) -> int:
    """The fields are the addresses of a table and of (index, count), which it may change."""
    fields = as_pointer(address, np.int64)
    counters = as_pointer(fields[1], np.int64)
    while counters[0] < counters[1]:
        status = _run_instructions(fields[0])
        if status != SUCCESS:
            return status
        counters[0] += 1
    return SUCCESS


@Kernel
def repeat_strided(address: int) -> int:
    """Give a strided kernel one more dimension, by advancing its operands' addresses.

    The fields are the size, the operand count, a (field index, stride) pair for each operand,
    the inner kernel's address and its fields.
    """
    fields = as_pointer(address, np.int64)
    size, kernel_index = fields[0], 2 + 2 * fields[1]
    status, completed_count = SUCCESS, 0
    while completed_count < size and status == SUCCESS:
        status = call_address(fields[kernel_index], (address + (kernel_index + 1) * WORD_BYTES,))
        completed_count += 1
        for pair in range(2, kernel_index, 2):
            fields[fields[pair]] += fields[pair + 1]
    for pair in range(2, kernel_index, 2):
        fields[fields[pair]] -= completed_count * fields[pair + 1]
    return status


@Kernel
def call_python(address: int) -> int:
    """The fields are the addresses of a `Callback`, of its status, and of a condition or 0."""
    fields = as_pointer(address, np.int64)
    if fields[2] and not as_pointer(fields[2], np.int64)[0]:
        return SUCCESS
    status = as_pointer(fields[1], np.int64)
    status[0] = CALL_ERROR
    call_address(fields[0], (address,))
    return status[0]
