"""Detecting a model whose outputs user code may have changed."""

from torch import nn

from tabdeep.models.input_layer import InputLayer
from tabdeep.models.mlp import ACTIVATIONS, MLP
from tabdeep.models.normalization import RunningNormalizer
from tabdeep.models.q_table import QTable
from tabdeep.models.thermometer import ThermometerLayer

# nn.Module stands for the containers, which have no `forward` of their own.
_BUILT_IN_FORWARDS = {
    module_class.forward
    for module_class in (
        MLP,
        QTable,
        InputLayer,
        ThermometerLayer,
        RunningNormalizer,
        nn.Linear,
        nn.Module,
    )
}


def has_custom_forward(model: nn.Module) -> bool:
    """Whether `model` may compute other outputs than a built-in model with the same weights."""
    if isinstance(model, MLP) and (
        type(model).compute_outputs is not MLP.compute_outputs
        or model.activation is not ACTIVATIONS[model.shape.activation]
    ):
        return True
    return not isinstance(model, QTable | MLP) or any(
        getattr(module.forward, "__func__", None) not in _BUILT_IN_FORWARDS
        or module._forward_hooks
        or module._forward_pre_hooks
        for module in model.modules()
    )
