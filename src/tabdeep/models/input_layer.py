"""The first layer of a network, on scaled numeric features and one-hot categories."""

import itertools

import torch
from torch import nn

from tabdeep.envs.spaces import Dimension
from tabdeep.models.normalization import RunningNormalizer
from tabdeep.models.thermometer import ThermometerLayer, list_thresholds

# With many categorical dimensions of few values, one product beats a row lookup for each.
MIN_ONE_HOT_AXES, MAX_MEAN_ONE_HOT_VALUES = 8, 32


class InputLayer(nn.Module):
    """Maps flat observations [batch, observation_size] to pre-activations [batch, width]."""

    numeric_axes: torch.Tensor
    category_axes: torch.Tensor
    one_hot_offsets: torch.Tensor

    def __init__(
        self, dimensions: list[Dimension], width: int, scale_inputs: str, thermometer: bool = False
    ) -> None:
        super().__init__()
        numeric = {axis: item for axis, item in enumerate(dimensions) if item.kind != "category"}
        categories = {axis: item for axis, item in enumerate(dimensions) if axis not in numeric}
        self.scaling = RunningNormalizer.from_dimensions(list(numeric.values()), scale_inputs)
        # PyTorch's initialization of a linear layer, but with a row for each input: the gradient
        # of so narrow a matrix is several times faster in this layout.
        bound = len(dimensions) ** -0.5
        self.weight = nn.Parameter(torch.empty(len(numeric), width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(width).uniform_(-bound, bound))
        value_counts = [dimension.values or 0 for dimension in categories.values()]
        self.rows = nn.ParameterList(torch.randn(count, width) * bound for count in value_counts)
        pairs = list_thresholds(dimensions) if thermometer else []
        self.thermometer = ThermometerLayer(pairs, width) if pairs else None

        self.first_values = {axis: int(item.low or 0) for axis, item in categories.items()}
        self.uses_one_hot = len(categories) >= max(
            MIN_ONE_HOT_AXES, sum(value_counts) / MAX_MEAN_ONE_HOT_VALUES
        )
        first_columns = itertools.accumulate(value_counts, initial=0)
        offsets = [
            column - low
            for column, low in zip(first_columns, self.first_values.values(), strict=False)
        ]
        indices = {"numeric_axes": numeric, "category_axes": categories, "one_hot_offsets": offsets}
        for name, values in indices.items():
            self.register_buffer(name, torch.tensor(list(values)).long(), persistent=False)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        features = self.scaling(self._select_numeric(observations))
        total = torch.addmm(self.bias, features, self.weight)
        if self.thermometer is not None:
            total = total + self.thermometer(observations)
        if self.uses_one_hot:
            rows = torch.cat(list(self.rows))
            columns = observations.index_select(1, self.category_axes).long() + self.one_hot_offsets
            one_hot = rows.new_zeros(len(observations), len(rows)).scatter_(1, columns, 1.0)
            return torch.addmm(total, one_hot, rows)
        # As in the table, the product with a one-hot vector is a lookup of one row.
        for (axis, first_value), rows in zip(self.first_values.items(), self.rows, strict=True):
            total = total + rows.index_select(0, observations[:, axis].long() - first_value)
        return total

    def update_statistics(self, observations: torch.Tensor) -> None:
        """Merge observations [..., observation_size] into the running statistics, if in use."""
        if len(self.numeric_axes) and self.scaling.is_running:
            observations = observations.to(self.numeric_axes.device)
            self.scaling.update_statistics(self._select_numeric(observations))

    def _select_numeric(self, observations: torch.Tensor) -> torch.Tensor:
        if not self.first_values:
            return observations
        return observations.index_select(-1, self.numeric_axes)
