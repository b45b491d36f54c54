"""PyTorch's optimizers in functional form, with all their state in tensors that can be captured."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import torch
from torch import nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from tabdeep.utils.stateful import Stateful

# Keeps exp_avg from decaying into the float32 subnormal range when a gradient stays at zero.
# Subnormal arithmetic is slow on many CPUs.
SUBNORMAL_GUARD_WEIGHT_DECAY = 1e-14


class Optimizer(Protocol):
    parameters: list[nn.Parameter]

    def step(self, gradients: Sequence[torch.Tensor]) -> None:
        """Update `parameters` in place, from one gradient for each."""


class SGD:
    """Gradient descent with a learning rate of 1, for a loss that includes its step sizes."""

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        self.parameters = list(parameters)

    def step(self, gradients: Sequence[torch.Tensor]) -> None:
        sgd(
            list(self.parameters), list(gradients), [None] * len(gradients), foreach=False,
            lr=1.0, weight_decay=0, momentum=0, dampening=0, nesterov=False, maximize=False,
        )  # fmt: skip


class FlatAdam(Stateful):
    """Adam on one flat vector of all the parameters, so that clipping and stepping are a call each.

    Args:
        parameters: They become views of the vector `weights`.
        learning_rate: A 0-d tensor, which a schedule may change in place.
        max_grad_norm: The gradient is scaled down to at most this L2 norm. None disables clipping.
    """

    checkpoint_fields = {"mean": "exp_avg", "mean_square": "exp_avg_sq", "steps": "step_count"}

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        learning_rate: torch.Tensor,
        max_grad_norm: float | None,
    ) -> None:
        self.parameters = list(parameters)
        self.learning_rate, self.max_grad_norm = learning_rate, max_grad_norm
        self.weights = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self.parameters)
        self.exp_avg = torch.zeros_like(self.weights)
        self.exp_avg_sq = torch.zeros_like(self.weights)
        self.step_count = self.weights.new_zeros(())

    def step(self, gradients: Sequence[torch.Tensor]) -> None:
        gradient = torch.cat([part.reshape(-1) for part in gradients])
        # The fused step divides by `grad_scale` in the same pass, so clipping costs only the norm.
        scale = (gradient.norm() / self.max_grad_norm).clamp(min=1) if self.max_grad_norm else None
        adam(
            [self.weights], [gradient], [self.exp_avg], [self.exp_avg_sq], [], [self.step_count],
            fused=True, grad_scale=scale, lr=self.learning_rate, beta1=0.9, beta2=0.999,
            eps=1e-8, amsgrad=False, weight_decay=SUBNORMAL_GUARD_WEIGHT_DECAY, maximize=False,
        )  # fmt: skip
