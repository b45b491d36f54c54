"""PyTorch's fused Adam. SGD is an ordinary addition."""

import torch
from torch import Tensor

from tabdeep.acceleration.kernels.adam import step_adam
from tabdeep.acceleration.kernels.formulas import Opcode
from tabdeep.acceleration.native.builder import Builder, require
from tabdeep.acceleration.native.rules.registry import register_rule

# A longer vector is stepped in blocks, which threads can share.
MIN_BLOCK_LENGTH, MAX_BLOCK_COUNT = 2**14, 4
NANOSECONDS_PER_WEIGHT = 0.5


@register_rule("_fused_adam")
def lower_fused_adam(
    builder: Builder,
    out: None,
    weights: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    mean_squares: list[Tensor],
    _max_mean_squares: list[Tensor],
    steps: list[Tensor],
    *,
    lr: Tensor | float,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None = None,
) -> None:
    require(out is None and not amsgrad and not maximize)
    constants = [float(value) for value in (beta1, beta2, eps, weight_decay)]
    for *vectors, step in zip(weights, gradients, means, mean_squares, steps, strict=True):
        require(all(part.dtype == torch.float32 and part.is_contiguous() for part in vectors))
        scalars = [
            builder.cast(torch.as_tensor(value), torch.float32)
            for value in (step, lr, 1.0 if grad_scale is None else grad_scale)
        ]
        block_count = min(max(vectors[0].numel() // MIN_BLOCK_LENGTH, 1), MAX_BLOCK_COUNT)
        for blocks in zip(*(vector.view(-1).chunk(block_count) for vector in vectors), strict=True):
            length, changed = len(blocks[0]), (blocks[0], *blocks[2:])
            fields, cost = [length, *blocks, *scalars, *constants], length * NANOSECONDS_PER_WEIGHT
            builder.emit(step_adam, fields, [*blocks, *scalars], changed, cost)
        if grad_scale is not None:  # PyTorch stores the scaled gradient, though it is rarely read
            builder.map(Opcode.DIVIDE, vectors[1], grad_scale, out=vectors[1])
