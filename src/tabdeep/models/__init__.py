"""The models. Each maps flat observations to Q-values, a policy's logits or a state value."""

from tabdeep.models.custom_forward import has_custom_forward
from tabdeep.models.distributions import mask_actions
from tabdeep.models.factory import make_model
from tabdeep.models.mlp import MLP, MLPSpec
from tabdeep.models.operations import count_parameters
from tabdeep.models.q_table import QTable, TableShape, TileShape

# A user's module has the same `spaces`, `shape` and `forward`, and none of the rest.
Model = QTable | MLP

__all__ = [
    "MLP",
    "MLPSpec",
    "Model",
    "QTable",
    "TableShape",
    "TileShape",
    "count_parameters",
    "has_custom_forward",
    "make_model",
    "mask_actions",
]
