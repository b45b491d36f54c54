"""The step of `torch._fused_adam_`, on contiguous float32 vectors."""

import math

import numpy as np
from numpy import float32

from tabdeep.acceleration.kernels.compilation import Kernel
from tabdeep.acceleration.kernels.intrinsics import as_pointer
from tabdeep.acceleration.kernels.operands import SUCCESS


@Kernel
def step_adam(address: int) -> int:
    """The fields are the length, four vectors, three float32 scalars and four float64 values."""
    fields, reals = as_pointer(address, np.int64), as_pointer(address, np.float64)
    weights, gradients = as_pointer(fields[1], float32), as_pointer(fields[2], float32)
    means, mean_squares = as_pointer(fields[3], float32), as_pointer(fields[4], float32)
    step, learning_rate = as_pointer(fields[5], float32)[0], as_pointer(fields[6], float32)[0]
    inverse_scale = float32(1) / as_pointer(fields[7], float32)[0]
    beta1, beta2, epsilon, decay = reals[8], reals[9], float32(reals[10]), float32(reals[11])
    step_size = float32(learning_rate / (1 - math.pow(beta1, np.float64(step))))
    correction = float32(1 / math.sqrt(1 - math.pow(beta2, np.float64(step))))
    for index in range(fields[0]):
        gradient = gradients[index] * inverse_scale + decay * weights[index]
        mean = means[index] + float32(1 - beta1) * (gradient - means[index])
        square = float32(beta2) * mean_squares[index] + float32(1 - beta2) * gradient * gradient
        means[index], mean_squares[index] = mean, square
        weights[index] -= step_size * mean / (math.sqrt(square) * correction + epsilon)
    return SUCCESS
