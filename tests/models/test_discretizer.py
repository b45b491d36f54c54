import numpy as np
import pytest
import torch
from helpers import make_test_task
from hypothesis import given
from hypothesis import strategies as st

from tabdeep import InputError
from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.models.discretizer import Discretizer


def make_spaces(kind="real", low=None, high=None, count=1, **probed):
    return Spaces.flat([Dimension(name="x", kind=kind, low=low, high=high, **probed)] * count, 2)


def insert_values(discretizer, values):
    observations = torch.tensor(values, dtype=torch.float32).reshape(len(values), -1)
    return [tuple(rows) for rows in discretizer.find_rows(observations, insert=True).tolist()]


@pytest.mark.parametrize(
    ("spaces", "ranges"),
    [
        (make_spaces(), [(-3, 3)]),
        (make_spaces(offset=1e9), [(1e9 - 3, 1e9 + 3)]),
        (make_spaces(observed_range=(-3, 3)), None),
    ],
)
def test_fixed_bins_cover_the_given_or_probed_range_and_clamp(spaces, ranges):
    values = torch.tensor([-10, -0.5, 0, 2.9, 3, 10])[:, None]
    assert Discretizer(spaces, 6, ranges)(values).tolist() == [0, 2, 3, 5, 5, 5]


@pytest.mark.parametrize(
    ("bins", "ranges", "message"),
    [
        ([2, 2], [(0, 1)], "bins has 2 entries"),
        (2, [], "ranges has 0"),
        (2, [(1, 1)], "below"),
        ("auto", None, "x is unbounded"),
    ],
)
def test_bins_that_do_not_fit_are_refused(bins, ranges, message):
    with pytest.raises(InputError, match=message):
        Discretizer(make_spaces(), bins, ranges)


def test_auto_refuses_too_many_continuous_dimensions():
    with pytest.raises(
        InputError, match="continuous dimensions would be 4,000, and the limit is 32"
    ):
        Discretizer(make_spaces(low=0, high=1, count=4000), "auto")


@pytest.mark.parametrize("bins", [20, "auto"])
def test_finite_task_has_a_dense_row_for_each_observation(bins):
    discretizer = Discretizer(make_test_task("gridworld").spaces, bins)
    rows = discretizer(torch.from_numpy(discretizer.enumerate_states()))
    assert rows.tolist() == list(range(10 * 10 * 5 * 16))
    assert discretizer.binned_dimension_count == 0


@pytest.mark.parametrize("tilings", [1, 8])
@pytest.mark.parametrize(
    ("spaces", "values"),
    [
        (make_spaces(low=0, high=1, observed_range=(0, 0.25), spacing=1 / 24), np.arange(25) / 24),
        (make_spaces(observed_range=(0, 20), spacing=10), np.arange(-50, 50)),
        (make_spaces(low=0, high=1, observed_range=(0, 0)), np.arange(101) / 100),
        (make_spaces("integer", 0, 3, observed_range=(0, 3), spacing=1), np.arange(-5, 10)),
        (make_spaces("integer"), np.arange(-5, 5) * 1_000_001),
    ],
    ids=["lattice", "between probed values", "constant in probe", "past bounds", "unbounded"],
)
def test_auto_gives_each_discrete_value_its_own_state(spaces, values, tilings):
    discretizer = Discretizer(spaces, "auto", tilings=tilings)
    states = insert_values(discretizer, values)
    assert len(set(states)) == len(values)
    assert insert_values(discretizer, values + 1e-5) == states  # a rounding error


@pytest.mark.parametrize(("bin_scale", "expected"), [(1, 32), (0.25, 8)])
def test_auto_bins_a_continuous_dimension_over_its_observed_range(bin_scale, expected):
    spaces = make_spaces(low=-1000, high=1000, observed_range=(2, 3))
    discretizer = Discretizer(spaces, "auto", bin_scale=bin_scale)
    inside = set(insert_values(discretizer, np.linspace(2, 3, 1000)[:-1]))
    outside = set(insert_values(discretizer, np.linspace(3.01, 1000, 100_000)))
    assert len(inside) == expected and discretizer.binned_dimension_count == 1
    # The bins widen with the distance: their count is `expected` times ln(1 + 997).
    assert inside.isdisjoint(outside) and len(outside) == pytest.approx(6.9 * expected, abs=2)


def test_tilings_are_shifted_by_odd_multiples():
    discretizer = Discretizer(make_spaces(low=0, high=2, count=2), bins=2, tilings=4)
    # The shifts are (0, 0), (1/4, 3/4), (2/4, 2/4) and (3/4, 1/4), on grids of 3 x 3 tiles.
    tiles = [(0, 1), (0, 2), (1, 1), (1, 1)]
    expected = tuple(9 * tiling + 3 * x + y for tiling, (x, y) in enumerate(tiles))
    assert insert_values(discretizer, [[0.6, 1.3]]) == [expected]


@given(st.lists(st.tuples(st.integers(-40, 40), st.integers(-3, 3)), min_size=1))
def test_hashed_rows_number_states_as_a_dictionary_does(states):
    expected = {}
    rows = [(expected.setdefault(state, len(expected) + 1),) for state in states]
    assert insert_values(Discretizer(make_spaces("integer", count=2), "auto"), states) == rows
