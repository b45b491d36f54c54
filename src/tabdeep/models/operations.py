"""Operations on any model: a table, an MLP or a user's module."""

import torch
from torch import nn

from tabdeep.models.mlp import MLP
from tabdeep.models.q_table import QTable


def update_input_statistics(model: nn.Module, observations: torch.Tensor) -> None:
    """Merge observations [..., observation_size] into the running statistics, if it has any."""
    if isinstance(model, MLP):
        model.inputs.update_statistics(observations)


def get_device(model: nn.Module) -> str:
    """Return the device of the parameters. A table is on the CPU whatever the setting is."""
    return str(next(model.parameters()).device)


def count_parameters(model: nn.Module) -> int:
    """Count the weights, without the unused rows of a table that holds only visited states."""
    if isinstance(model, QTable):
        return model.used_row_count * model.weight.shape[1]
    return sum(parameter.numel() for parameter in model.parameters())
