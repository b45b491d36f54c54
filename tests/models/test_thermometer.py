import torch

from tabdeep.envs.spaces import Dimension
from tabdeep.models.thermometer import ThermometerLayer, list_thresholds


def make_dimension(high, spacing):
    return Dimension(
        name="x", kind="real", low=None, high=None, observed_range=(0, high), spacing=spacing
    )


def test_thresholds_lie_between_values_of_few_valued_dimensions():
    continuous, binary, few_valued = (make_dimension(*x) for x in ((3, None), (1, 1), (6, 2)))
    assert list_thresholds([continuous, binary, few_valued]) == [(2, 1.0), (2, 3.0), (2, 5.0)]


def test_threshold_count_is_limited():
    assert len(list_thresholds([make_dimension(640, 1)])) == 32
    assert list_thresholds([make_dimension(2, 1)] * 129) == []


def test_features_are_defined_beyond_observed_range():
    layer = ThermometerLayer([(0, 1.0), (0, 3.0)], width=1)
    layer.weight.data = torch.tensor([[2.0], [20.0]])
    outputs = layer(torch.tensor([[0.0], [2.0], [4.0], [100.0]]))
    assert outputs.flatten().tolist() == [-11.0, -9.0, 11.0, 11.0]
