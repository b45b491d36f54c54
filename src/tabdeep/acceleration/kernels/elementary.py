"""float32 exp, expm1 and tanh without calls or branches, so that loops over them vectorise.

All are accurate to a few units in the last place. The exponentials write x as k ln 2 + r, with
|r| <= ln 2 / 2.
"""

import math
from typing import Any

import numpy as np
from numpy import float32

from tabdeep.acceleration.kernels.compilation import inline

# Adding this rounds to an integer, and leaves that integer in the low bits.
_ROUNDER = float32(1.5 * 2**23)
_LOG2_E = float32(1 / math.log(2))
# The high part has so few bits that its product with k is exact.
_LN2_HIGH = float32(355 / 512)
_LN2_LOW = float32(math.log(2) - 355 / 512)
_C2, _C3, _C4, _C5, _C6, _C7 = (float32(1 / math.factorial(order)) for order in range(2, 8))
# A minimax fit of tanh(x) / x by P(x²) / Q(x²), up to where tanh rounds to 1.
_TANH_LIMIT = float32(9)
_P1, _P2, _P3, _P4 = map(float32, (0.133775008, 0.00349129177, 2.05341172e-05, 1.32428994e-08))
_Q1, _Q2, _Q3, _Q4 = map(float32, (0.467108211, 0.0258609193, 0.00032784233, 7.7324791e-07))


@inline("contract")
def _reduce_argument(x: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """k and expm1(r), for x clamped between `low` and `high`. NaN passes through."""
    x = low if x < low else x
    x = high if x > high else x
    k = (x * _LOG2_E + _ROUNDER) - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    square = r * r
    series = (_C2 + _C3 * r) + square * ((_C4 + _C5 * r) + square * (_C6 + _C7 * r))
    return k, r + square * series


@inline()
def _compute_power_of_two(k: Any) -> Any:
    bits: Any = float32(k + _ROUNDER).view(np.int32)
    return np.int32((bits + 127) << 23).view(float32)


@inline("contract")
def compute_exp(x: Any) -> Any:
    k, fraction = _reduce_argument(x, float32(-105), float32(89))
    # 2^k may lie outside float32's normal range, and each of its two factors lies inside.
    half = (k * float32(0.5) + _ROUNDER) - _ROUNDER
    return (fraction + float32(1)) * _compute_power_of_two(half) * _compute_power_of_two(k - half)


@inline("contract")
def compute_expm1(x: Any) -> Any:
    """exp(min(x, 20)) - 1, which is enough for ELU."""
    k, fraction = _reduce_argument(x, float32(-20), float32(20))
    scale = _compute_power_of_two(k)
    return scale * fraction + (scale - float32(1))


@inline("contract")
def compute_tanh(x: Any) -> Any:
    """A rational function, whose chain of dependent operations is half as long as expm1's."""
    one = float32(1)
    is_saturated = abs(x) > _TANH_LIMIT
    square = x * x
    numerator = one + square * (_P1 + square * (_P2 + square * (_P3 + square * _P4)))
    denominator = one + square * (_Q1 + square * (_Q2 + square * (_Q3 + square * _Q4)))
    magnitude = abs(x) * numerator / denominator
    return math.copysign(one if is_saturated | (magnitude > one) else magnitude, x)
