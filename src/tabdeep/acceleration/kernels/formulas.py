"""The formula of each elementwise opcode, on up to three scalars x, y and z.

The opcodes are in groups, and each group's function covers those before it.
"""

import math
from enum import IntEnum, auto
from typing import Any

import numpy as np

from tabdeep.acceleration.kernels.compilation import inline
from tabdeep.acceleration.kernels.elementary import compute_exp, compute_expm1, compute_tanh


class Opcode(IntEnum):
    # For every dtype.
    COPY = 0
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    ADD_PRODUCT = auto()
    CLAMP = auto()
    WHERE = auto()
    ABS = auto()
    ADD_RELU = auto()
    THRESHOLD_BACKWARD = auto()
    SCALE_DIFFERENCE = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    LOGICAL_AND = auto()
    # For floats.
    DIVIDE = auto()
    SQRT = auto()
    FLOOR = auto()
    LERP = auto()
    TANH_BACKWARD = auto()
    # For floats, with one version that vectorises and one for float64.
    EXP = auto()
    ADD_TANH = auto()
    SIGMOID = auto()
    ELU = auto()
    # Not vectorised, for floats.
    LOG = auto()
    LOG1P = auto()
    EXPM1 = auto()
    SIN = auto()
    COS = auto()
    CEIL = auto()
    ROUND = auto()
    TRUNC = auto()
    POWER = auto()
    # Not vectorised, for floats and integers.
    FLOOR_DIVIDE = auto()
    REMAINDER = auto()
    # Not vectorised, for integers.
    BITWISE_AND = auto()
    BITWISE_OR = auto()
    BITWISE_XOR = auto()
    CHECK_INDEX = auto()


VECTORIZED_COUNT = int(Opcode.ELU) + 1


@inline()
def apply_arithmetic(opcode: int, x: Any, y: Any, z: Any) -> Any:  # noqa: C901
    zero, one = type(x)(0), type(x)(1)
    if opcode == Opcode.COPY:
        return x
    if opcode == Opcode.ADD:
        return x + y
    if opcode == Opcode.SUBTRACT:
        return x - y
    if opcode == Opcode.MULTIPLY:
        return x * y
    if opcode == Opcode.ADD_PRODUCT:
        return x + y * z
    if opcode == Opcode.CLAMP:  # NaN in any operand gives NaN
        raised = y if (x < y) | (y != y) else x
        return z if (raised > z) | (z != z) else raised
    if opcode == Opcode.WHERE:
        return y if x != zero else z
    if opcode == Opcode.ABS:
        return abs(x)
    if opcode == Opcode.ADD_RELU:
        return zero if x + y < zero else x + y
    if opcode == Opcode.THRESHOLD_BACKWARD:
        return zero if y <= z else x
    if opcode == Opcode.SCALE_DIFFERENCE:
        return (x - y) * z
    if opcode == Opcode.EQUAL:
        return one if x == y else zero
    if opcode == Opcode.NOT_EQUAL:
        return one if x != y else zero
    if opcode == Opcode.LESS:
        return one if x < y else zero
    if opcode == Opcode.LESS_EQUAL:
        return one if x <= y else zero
    return one if (x != zero) & (y != zero) else zero


@inline()
def _apply_float(opcode: int, x: Any, y: Any, z: Any) -> Any:
    if opcode < Opcode.DIVIDE:
        return apply_arithmetic(opcode, x, y, z)
    one = type(x)(1)
    if opcode == Opcode.DIVIDE:
        return x / y
    if opcode == Opcode.SQRT:
        return math.sqrt(x)
    if opcode == Opcode.FLOOR:
        return np.floor(x)
    if opcode == Opcode.LERP:  # exact at both ends, so a weight of 1 copies
        return x + z * (y - x) if abs(z + z) < one else y - (y - x) * (one - z)
    return x * (one - y * y)


@inline()
def apply_float32(opcode: int, x: Any, y: Any, z: Any) -> Any:
    one = np.float32(1)
    if opcode < Opcode.EXP:
        return _apply_float(opcode, x, y, z)
    if opcode == Opcode.EXP:
        return compute_exp(x)
    if opcode == Opcode.ADD_TANH:
        return compute_tanh(x + y)
    if opcode == Opcode.SIGMOID:
        return one / (one + compute_exp(-x))
    return x if x > np.float32(0) else y * compute_expm1(x)


@inline()
def apply_float64(opcode: int, x: float, y: float, z: float) -> float:  # noqa: C901
    if opcode < Opcode.EXP:
        return _apply_float(opcode, x, y, z)
    if opcode == Opcode.EXP:
        return math.exp(x)
    if opcode == Opcode.ADD_TANH:
        return math.tanh(x + y)
    if opcode == Opcode.SIGMOID:
        return 1 / (1 + math.exp(-x))
    if opcode == Opcode.ELU:
        return x if x > 0 else y * math.expm1(x)
    if opcode == Opcode.LOG:
        return math.log(x)
    if opcode == Opcode.LOG1P:
        return math.log1p(x)
    if opcode == Opcode.EXPM1:
        return math.expm1(x)
    if opcode == Opcode.SIN:
        return math.sin(x)
    if opcode == Opcode.COS:
        return math.cos(x)
    if opcode == Opcode.CEIL:
        return np.ceil(x)
    if opcode == Opcode.ROUND:
        return np.rint(x)
    if opcode == Opcode.TRUNC:
        return np.trunc(x)
    if opcode == Opcode.POWER:
        return math.pow(x, y)
    if opcode == Opcode.FLOOR_DIVIDE:
        return x / y if y == 0 else x // y
    return np.remainder(x, y)


@inline()
def apply_int64(opcode: int, x: int, y: int, z: int) -> int:
    """The caller has checked that a divisor is not 0, and that an index is in range."""
    if opcode < Opcode.DIVIDE:
        return apply_arithmetic(opcode, x, y, z)
    if opcode == Opcode.FLOOR_DIVIDE:
        return x // y
    if opcode == Opcode.REMAINDER:
        return x % y
    if opcode == Opcode.BITWISE_AND:
        return x & y
    if opcode == Opcode.BITWISE_OR:
        return x | y
    if opcode == Opcode.BITWISE_XOR:
        return x ^ y
    return x + y if x < 0 else x
