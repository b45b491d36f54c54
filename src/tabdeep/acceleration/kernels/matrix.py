"""float32 products C = A B: by BLAS, or by plain loops where one dimension is tiny.

The fields of the two loops are M, N and K, then the address, row stride and column stride (in
bytes) of A, B and C.
"""

from typing import Any

import numpy as np

from tabdeep.acceleration.kernels.compilation import Kernel, inline
from tabdeep.acceleration.kernels.intrinsics import (
    as_pointer,
    call_address,
    call_specialized,
    load_input,
    store_output,
)
from tabdeep.acceleration.kernels.operands import SUCCESS

_M, _N, _K, _A, _B, _C = 0, 1, 2, 3, 6, 9
_ADD_FOUR_ROWS = 4


@Kernel
def multiply_with_blas(address: int) -> int:
    """The fields are `sgemm`'s 13 arguments, its address, and that of `set_thread_count` or 0."""
    fields = as_pointer(address, np.int64)
    # Fortran takes scalars by reference, and a little-endian int64 reads as a char or an int32.
    arguments = (
        address, address + 8, address + 16, address + 24, address + 32, address + 40,
        fields[6], address + 56, fields[8], address + 72, address + 80, fields[11], address + 96,
    )  # fmt: skip
    previous_thread_count = call_address(fields[14], (np.int64(1),)) if fields[14] else 0
    call_address(fields[13], arguments)
    if fields[14]:
        call_address(fields[14], (previous_thread_count,))
    return SUCCESS


@inline()
def _locate(fields: Any, matrix: int, row: int, column: int) -> Any:
    offset = row * fields[matrix + 1] + column * fields[matrix + 2]
    return as_pointer(fields[matrix] + offset, np.float32)


@inline("contract")
def _combine_rows(case: int, fields: Any, k: int) -> None:
    """Cases 0 to 3 set C from `case` + 1 rows of B, from row k. The last case adds four rows."""
    a, b, c, zero = np.int64(_A), np.int64(_B), np.int64(_C), np.int64(0)
    k1, k2, k3 = k + min(case, 1), k + min(case, 2), k + min(case, 3)
    b0, b1 = _locate(fields, b, k, zero), _locate(fields, b, k1, zero)
    b2, b3 = _locate(fields, b, k2, zero), _locate(fields, b, k3, zero)
    for row in range(fields[_M]):
        a0, a1 = _locate(fields, a, row, k)[0], _locate(fields, a, row, k1)[0]
        a2, a3 = _locate(fields, a, row, k2)[0], _locate(fields, a, row, k3)[0]
        result = _locate(fields, c, row, zero)
        for column in range(fields[_N]):
            total = a0 * load_input(b0, column)
            if case == _ADD_FOUR_ROWS:
                total += result[column]
            if case >= 1:
                total += a1 * load_input(b1, column)
            if case >= 2:
                total += a2 * load_input(b2, column)
            if case >= 3:
                total += a3 * load_input(b3, column)
            store_output(result, column, total)


@Kernel
def multiply_by_rows(address: int) -> int:
    """Each row of C is a weighted sum of the rows of B. Both have contiguous rows."""
    fields = as_pointer(address, np.int64)
    k, case = np.int64(0), (fields[_K] - 1) % 4
    while k < fields[_K]:
        call_specialized(_combine_rows, case, 5, (fields, k))
        k, case = k + min(case, 3) + 1, _ADD_FOUR_ROWS
    return SUCCESS


@inline("contract", "reassoc")
def _compute_four_dots(fields: Any, row: int, column: int) -> None:
    a, c, zero = np.int64(_A), np.int64(_C), np.int64(0)
    a0, a1 = _locate(fields, a, row, zero), _locate(fields, a, row + 1, zero)
    a2, a3 = _locate(fields, a, row + 2, zero), _locate(fields, a, row + 3, zero)
    shared = _locate(fields, np.int64(_B), zero, column)
    total0 = total1 = total2 = total3 = np.float32(0)
    for k in range(fields[_K]):
        total0 += a0[k] * shared[k]
        total1 += a1[k] * shared[k]
        total2 += a2[k] * shared[k]
        total3 += a3[k] * shared[k]
    _locate(fields, c, row, column)[0] = total0
    _locate(fields, c, row + 1, column)[0] = total1
    _locate(fields, c, row + 2, column)[0] = total2
    _locate(fields, c, row + 3, column)[0] = total3


@inline("contract", "reassoc")
def _compute_dot(fields: Any, row: int, column: int) -> None:
    left = _locate(fields, np.int64(_A), row, np.int64(0))
    right = _locate(fields, np.int64(_B), np.int64(0), column)
    total = np.float32(0)
    for k in range(fields[_K]):
        total += left[k] * right[k]
    _locate(fields, np.int64(_C), row, column)[0] = total


@Kernel
def multiply_by_dots(address: int) -> int:
    """Each element of C is a dot product. A has contiguous rows, and B contiguous columns."""
    fields = as_pointer(address, np.int64)
    blocked_count = fields[_M] // 4 * 4
    for row in range(0, blocked_count, 4):
        for column in range(fields[_N]):
            _compute_four_dots(fields, row, column)
    for row in range(blocked_count, fields[_M]):
        for column in range(fields[_N]):
            _compute_dot(fields, row, column)
    return SUCCESS
