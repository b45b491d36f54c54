"""Building the model that a run's settings name."""

from typing import Any

import torch

from tabdeep.config import limits
from tabdeep.envs.spaces import Spaces
from tabdeep.models.custom import build_custom_model
from tabdeep.models.mlp import MLP, MLPSpec
from tabdeep.models.q_table import QTable, TableShape, TileShape

TABLE_SHAPES = {"table": TableShape, "tiles": TileShape}


def make_model(
    settings: Any, spaces: Spaces, outputs: int | None = None, share_inputs_with: Any = None
) -> Any:
    """Return a new module from flat observations [batch, observation_size] to [batch, outputs].

    Args:
        settings: `settings.model` selects a `QTable`, an `MLP` or a user's module.
        spaces: The task's observations and actions.
        outputs: The number of outputs, if not one for each action.
        share_inputs_with: Another model of these settings, whose input statistics an MLP then uses.
    """
    if shape_class := TABLE_SHAPES.get(settings.model):
        shape = shape_class(**settings.model_dump(include=set(shape_class.model_fields)))
        table = QTable(spaces, shape, outputs)
        table.initialize_values(settings.initial_value, settings.initial_spread)
        return table
    if settings.model != "mlp":
        return build_custom_model(settings.model, spaces, outputs).to(settings.device)
    network = _make_mlp(settings, spaces, outputs)
    if share_inputs_with is not None:
        network.inputs.scaling = share_inputs_with.inputs.scaling
    return network


def _make_mlp(settings: Any, spaces: Spaces, outputs: int | None) -> MLP:
    size_setting = "minibatch_size" if hasattr(settings, "minibatch_size") else "batch_frames"
    limits.check_limit(
        "The bytes of an update's activations",
        4 * getattr(settings, size_setting) * settings.width * settings.depth,
        limits.MAX_BUFFER_BYTES,
        f"Lower {size_setting}, width or depth.",
    )
    network = MLP(
        spaces, MLPSpec(**settings.model_dump(include=set(MLPSpec.model_fields))), outputs
    )
    if settings.initialization == "orthogonal":
        network.initialize_orthogonally()
    if settings.precision == "bfloat16":
        network.training_dtype = torch.bfloat16
    return network.to(settings.device)
