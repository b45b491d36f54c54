"""Products that leave out the zero columns of ReLU's results and gradients."""

import ctypes
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tabdeep.acceleration.native import blas
from tabdeep.acceleration.native.rules import matrix

SIZES = st.sampled_from([5, 8, 24, 33, 40, 64, 72])
FRACTIONS = st.sampled_from([0, 0.1, 0.5, 0.75, 1])


@pytest.fixture(autouse=True)
def prune_small_products(monkeypatch):
    monkeypatch.setattr(matrix, "MIN_PRUNED_SIZE", 1)
    monkeypatch.setattr(matrix, "MIN_PRUNED_PRODUCT", 1)


def create_preactivations(row_count, column_count, active_fraction):
    """ReLU leaves only `active_fraction` of the columns nonzero, some in a single row."""
    values = torch.randn(row_count, column_count) - torch.randint(3, [column_count])
    return values.where(torch.rand(column_count) < active_fraction, -1)


def compute_layer_products(inputs, outputs, weight):
    features, gradient = inputs.relu(), torch.ops.aten.threshold_backward(-outputs, outputs, 0)
    return (
        features @ weight.T,
        gradient @ weight,
        gradient.T @ features,
        gradient.T @ inputs,
        features @ features.T,
        features @ weight.T.contiguous().relu(),
        features[1:, :-1] @ weight.T[:-1],
    )


@given(SIZES, SIZES, SIZES, FRACTIONS, FRACTIONS, st.integers(0, 2**16))
def test_pruned_products_match_pytorch(harness, rows, width, next_width, first, second, seed):
    torch.manual_seed(seed)
    inputs = create_preactivations(rows + 1, width, first)
    outputs = create_preactivations(rows + 1, next_width, second)
    weight = torch.randn(next_width, width)
    harness.assert_matches_eager(compute_layer_products, inputs, outputs, weight, atol=1e-4)


@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("operand", range(3))
def test_zero_times_a_nonfinite_value_is_still_nan(harness, operand, value):
    torch.manual_seed(0)
    operands = [create_preactivations(40, 64, 0.3), create_preactivations(40, 64, 0.3)]
    operands.append(torch.randn(64, 64))
    operands[operand].diagonal()[:20] = value
    harness.assert_matches_eager(compute_layer_products, *operands, atol=1e-4)


def test_blas_gets_only_the_nonzero_columns(harness, monkeypatch):
    sgemm_type = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_int)] * 13)
    shapes = []
    spy = sgemm_type(lambda *arguments: shapes.append([size[0] for size in arguments[2:5]]))
    spy_address = ctypes.cast(spy, ctypes.c_void_p).value
    monkeypatch.setattr(matrix, "find_blas", lambda: blas.Blas(spy_address, 0))
    inputs, outputs = -torch.ones(40, 64), -torch.ones(40, 48)
    inputs[39, :20], outputs[0, 3:10] = 1, 1
    program, _ = harness.lower(compute_layer_products, inputs, outputs, torch.ones(48, 64))
    program()
    # Columns, rows and depth. The 20 columns of the weight gradient are padded to 32.
    assert shapes[:3] == [[48, 40, 20], [64, 40, 7], [32, 7, 40]]
