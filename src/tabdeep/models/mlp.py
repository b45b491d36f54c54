"""The multi-layer perceptron."""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import nn
from torch.nn import functional

from tabdeep.config import limits
from tabdeep.config.fields import FrozenModel
from tabdeep.config.models import Activation, InputScaling
from tabdeep.envs.spaces import Spaces
from tabdeep.models.input_layer import InputLayer
from tabdeep.models.precision import select_hidden_dtype

ACTIVATIONS: dict[str, Any] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "elu": functional.elu,
    "silu": functional.silu,
}


class MLPSpec(FrozenModel):
    """The architecture of an `MLP`. The fields are the settings of the same names."""

    kind: Literal["network"] = "network"
    width: int = Field(ge=1, le=limits.MAX_NETWORK_WIDTH)
    depth: int = Field(ge=1, le=limits.MAX_NETWORK_DEPTH)
    activation: Activation = "relu"
    scale_inputs: InputScaling = "bounds"
    thermometer: bool = False
    dueling: bool = False


class MLP(nn.Module):
    """Fully connected layers from an observation to Q-values, logits or a state value.

    Args:
        spaces: The task's observations and actions.
        shape: The architecture.
        outputs: The number of outputs, if not one for each action.
    """

    def __init__(self, spaces: Spaces, shape: MLPSpec, outputs: int | None = None) -> None:
        super().__init__()
        self.spaces, self.shape = spaces, shape
        self.training_dtype = torch.float32
        output_count = (outputs or spaces.actions) + shape.dueling
        input_count = sum(
            (dimension.kind == "category" and dimension.values) or 1
            for dimension in spaces.dimensions
        )
        limits.check_limit(
            "The network's weights",
            shape.width * (input_count + (shape.depth - 1) * shape.width + output_count),
            limits.MAX_NETWORK_PARAMETERS,
            "Lower width or depth.",
        )
        self.inputs = InputLayer(
            spaces.dimensions, shape.width, shape.scale_inputs, shape.thermometer
        )
        self.hidden: Any = nn.ModuleList(
            nn.Linear(shape.width, shape.width) for _ in range(shape.depth - 1)
        )
        self.head = nn.Linear(shape.width, output_count)
        self.activation = ACTIVATIONS[shape.activation]

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Map flat observations [..., observation_size] to outputs [..., outputs]."""
        batch_size = observations.shape[:-1].numel()
        dtype = select_hidden_dtype(batch_size, self.shape.width, self.training_dtype)
        return self.compute_outputs(observations, dtype)

    def forward_in_float32(self, observations: torch.Tensor) -> torch.Tensor:
        """Call `forward`, a subclass's included, whatever `training_dtype` is."""
        training_dtype, self.training_dtype = self.training_dtype, torch.float32
        try:
            return self(observations)
        finally:
            self.training_dtype = training_dtype

    def compute_outputs(
        self, observations: torch.Tensor, dtype: torch.dtype = torch.float32
    ) -> torch.Tensor:
        """As `forward`, with the hidden layers in `dtype`. All else stays in float32."""
        observation_size = len(self.spaces.dimensions)
        if observations.shape[-1:] != (observation_size,):
            raise ValueError(
                f"observations must have the shape [..., {observation_size}], "
                f"got {list(observations.shape)}"
            )
        features = self.inputs(observations.reshape(-1, observation_size).float())
        features = self.activation(features.to(dtype))
        for layer in self.hidden:
            weight, bias = layer.weight.to(dtype), layer.bias.to(dtype)
            features = self.activation(functional.linear(features, weight, bias))
        outputs = self.head(features.float())
        if self.shape.dueling:
            value, advantages = outputs[:, :1], outputs[:, 1:]
            outputs = value + advantages - advantages.mean(-1, keepdim=True)
        return outputs.view(*observations.shape[:-1], outputs.shape[-1])

    def initialize_orthogonally(self) -> None:
        """Give every layer orthogonal weights with gain 1, and zero biases."""
        for layer in (self.inputs, *self.hidden, self.head):
            nn.init.orthogonal_(layer.weight)
            nn.init.zeros_(layer.bias)
