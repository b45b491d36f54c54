"""A user's own `nn.Module` as the model."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import nn

from tabdeep.config.fields import FrozenModel
from tabdeep.envs.spaces import Spaces
from tabdeep.errors import InputError
from tabdeep.models.mlp import MLP
from tabdeep.models.q_table import QTable
from tabdeep.utils.user_code import wrap_user_errors
from tabdeep.utils.user_modules import find_user_object


class CustomShape(FrozenModel):
    """Marks a user's module, whose architecture only its own code knows."""

    kind: Literal["network"] = "network"
    is_custom: Literal[True] = True


def build_custom_model(
    model: str | Callable[..., Any], spaces: Spaces, outputs: int | None = None
) -> Any:
    """Return `model(observation_size, output_size)` in evaluation mode, with `spaces` and `shape`.

    Args:
        model: An `nn.Module` subclass, or its `module:Class`.
        outputs: The number of outputs, if not one for each action.
    """
    model_class = find_user_object(model) if isinstance(model, str) else model
    if isinstance(model_class, nn.Module):
        name = type(model_class).__name__
        raise InputError(
            f"model must be a class, got an instance of {name}. "
            f"Pass {name}, or functools.partial({name}, ...) to set its other arguments."
        )
    if not callable(model_class):
        raise InputError(f"model must be a subclass of torch.nn.Module, got {model!r:.80}.")
    observation_size, output_size = len(spaces.dimensions), outputs or spaces.actions
    call = f"{getattr(model_class, '__name__', model)}({observation_size}, {output_size})"
    with wrap_user_errors(f"Your model {call} failed"):
        module = model_class(observation_size, output_size)
    if not isinstance(module, nn.Module):
        raise InputError(f"model: {call} must be a torch.nn.Module, got {module!r:.80}.")
    # This call also gives lazy layers their parameters.
    with wrap_user_errors(f"The forward pass of your model {call} failed"), torch.no_grad():
        result = module.eval()(torch.zeros(2, observation_size))
    if getattr(result, "shape", None) != (2, output_size):
        raise InputError(
            f"model: {call} must map [batch, {observation_size}] to [batch, {output_size}], but "
            f"a batch of 2 gave {getattr(result, 'shape', type(result))}."
        )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(f"model: {call} has no parameter to train.")
    if hasattr(module, "spaces") or hasattr(module, "shape"):
        raise InputError(
            f"model: rename the attribute spaces or shape of {call}; tabdeep sets both."
        )
    vars(module).update(spaces=spaces, shape=CustomShape())
    return module


class TrainingMode(nn.Module):
    """Calls `model` in training mode, so that dropout and batch norm apply to losses only."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        try:
            return self.model.train()(observations)
        finally:
            self.model.eval()


def wrap_for_loss(model: nn.Module) -> nn.Module:
    """Return the module through which a loss should call `model`."""
    return model if isinstance(model, QTable | MLP) else TrainingMode(model)
