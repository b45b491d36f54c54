"""The delayed copy of a model that TD targets are computed with."""

import copy
from typing import Any

import torch
from torch import nn


class TargetNetwork:
    """A delayed copy of `model`.

    Attributes:
        network: The frozen copy. It shares the buffers of `model`, such as input statistics.
        q_function: Maps observations to the outputs of `network`.
    """

    def __init__(self, model: nn.Module, tau: float) -> None:
        self.model, self.tau = model, tau
        shared_buffers = {id(buffer): buffer for buffer in model.buffers()}
        self.network: Any = copy.deepcopy(model, shared_buffers).requires_grad_(False)
        self.q_function: nn.Module = self.network
        self.parameters: tuple[Any, Any] = list(self.network.parameters()), list(model.parameters())

    @torch.no_grad()
    def update(self) -> None:
        """θ' ← (1 - tau) θ' + tau θ."""
        if hasattr(self.network, "move_towards"):  # a table touches only the rows that it uses
            self.network.move_towards(self.model, self.tau)
        else:
            torch._foreach_lerp_(*self.parameters, self.tau)

    def state_dict(self) -> dict[str, Any]:
        return self.network.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state)
