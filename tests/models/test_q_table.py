import copy

import numpy as np
import pytest
import torch
from helpers import make_test_task

from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.models import MLP, MLPSpec, QTable, TableShape, TileShape, count_parameters

UNIT_LINE = Spaces.flat([Dimension(name="x", kind="real", low=0, high=1)], actions=2)
INTEGERS = Spaces.flat([Dimension(name="n", kind="integer", low=None, high=None)], actions=2)


def make_hashed_table(*states):
    """The table's row for state n holds [n, n]."""
    table = QTable(INTEGERS, TableShape(bins="auto"))
    observations = torch.tensor(states, dtype=torch.float32)[:, None]
    table.weight.data[table.find_rows(observations, insert=True)[:, 0]] = observations
    return table


@torch.no_grad()
def get_values(table, *states):
    return table(torch.tensor(states)[:, None])[:, 0].tolist()


@pytest.mark.parametrize(
    "shape", [TableShape(bins=5), TableShape(bins=50_000), TileShape(bins=4, tilings=3)]
)
def test_lookup_equals_the_product_with_binary_features(shape):
    table, observations = QTable(UNIT_LINE, shape), torch.tensor([[0.7], [0.0], [0.7], [0.9]])
    torch.nn.init.normal_(table.weight)
    features = torch.zeros(4, len(table.weight)).scatter(1, table.find_rows(observations), 1)
    outputs = table(observations), features @ table.weight
    torch.testing.assert_close(*outputs)
    actual, expected = (torch.autograd.grad(output.sum(), table.weight)[0] for output in outputs)
    assert actual.is_sparse == (shape.bins == 50_000) and torch.equal(actual.to_dense(), expected)


@pytest.mark.parametrize("shape", [TableShape(), TileShape(), MLPSpec(width=4, depth=2)])
def test_model_takes_observations_of_any_batch_shape_and_dtype(shape):
    model_class = MLP if isinstance(shape, MLPSpec) else QTable
    model = model_class(make_test_task("gridworld").spaces, shape)
    torch.nn.init.normal_(next(model.parameters()))
    observations = torch.randint(2, (2, 3, 7), generator=torch.Generator().manual_seed(0))
    expected = model(observations.flatten(0, 1).float()).view(2, 3, 4)
    torch.testing.assert_close(model(observations), expected)
    torch.testing.assert_close(model(observations[1, 2].double()), expected[1, 2])
    assert model(observations[:0]).shape == (0, 3, 4)
    with pytest.raises(ValueError, match=r"shape \[\.\.\., 7\], got \[2, 3, 6\]"):
        model(observations[..., 1:].float())


def test_integers_without_an_observation_dimension_are_row_indices():
    table = QTable(UNIT_LINE, TableShape(bins=5))
    torch.nn.init.normal_(table.weight)
    assert torch.equal(table(torch.tensor([3, 0])), table.weight[[3, 0]])


@pytest.mark.parametrize(
    ("spaces", "shape"), [(UNIT_LINE, TableShape(bins=4000)), (INTEGERS, TableShape(bins="auto"))]
)
def test_initial_values_are_uniform_over_the_spread(spaces, shape):
    table = QTable(spaces, shape)
    table.initialize_values(-2, spread=2)
    observations = torch.arange(4000.0)[:, None] / (1 if table.is_hashed else 4000)
    quantiles = np.quantile(table(observations).detach(), [0, 0.5, 1])
    assert quantiles == pytest.approx([-2, -1, 0], abs=0.05)


def test_tiles_share_the_initial_value():
    table = QTable(UNIT_LINE, TileShape(tilings=4))
    table.initialize_values(6)
    assert table(torch.tensor([0.3])).tolist() == [6, 6]


def test_hashed_table_inserts_only_when_recording_gradients():
    table = make_hashed_table(5, -7)
    observations = np.array([[5], [8], [9]], np.float32)
    assert get_values(table, 5, -7, 8) == [5, -7, 0] and table.count_unseen(observations) == 2
    table(torch.tensor([[8.0]]))
    assert table.count_unseen(observations) == 1 and count_parameters(table) == 4 * 2


def test_hashed_table_stores_and_copies_only_its_used_rows():
    table, restored = make_hashed_table(5, -7), make_hashed_table(1, 2, 3, 4)
    state, clone = copy.deepcopy(table.state_dict()), copy.deepcopy(table)
    assert {key: value.shape for key, value in state.items()} == {"weight": (3, 2), "keys": (3,)}
    assert state["weight"].untyped_storage().nbytes() == 3 * 2 * 4
    restored.load_state_dict(state)
    for other in (restored, clone):
        other(torch.tensor([[4.0]]))
        assert get_values(other, 5, -7, 1, 4) == [5, -7, 0, 0]
    assert table.used_row_count == 3


def test_move_towards_adds_the_states_of_the_source():
    target = make_hashed_table(4)
    source = make_hashed_table(4, 8)
    source.weight.data[1] = 12
    target.move_towards(source, 0.25)
    assert get_values(target, 4, 8) == [6, 2]
