from types import SimpleNamespace

import numpy as np

from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.visualization.projection import (
    CONTINUOUS_BINS,
    NO_ACTION,
    aggregate_cells,
    list_axes,
    make_axis,
    make_layout,
    select_axes,
)


def make_fake_task(*dimensions):
    return SimpleNamespace(spaces=Spaces.flat(list(dimensions), 2), observation_names=())


def test_make_axis_gives_bin_to_each_lattice_value():
    axis = make_axis("row", np.float32([0, 1, 3, 24]) / 24)
    assert (axis.bins.tolist(), axis.bin_count) == ([0, 1, 3, 24], 25)


def test_make_axis_bins_continuous_values_over_their_range():
    axis = make_axis("x", np.linspace(-1, 1, 3 * CONTINUOUS_BINS))
    assert axis.bins.tolist() == np.repeat(range(CONTINUOUS_BINS), 3).tolist()
    assert axis.limits == (-1, 1)


def test_make_axis_ranks_unevenly_spaced_values():
    axis = make_axis("price", np.array([80, 12.5, 20, 47, 20]))
    assert (axis.bins.tolist(), axis.bin_values.tolist()) == ([3, 0, 1, 2, 1], [12.5, 20, 47, 80])


def test_select_axes_finds_dimensions_of_value_and_action():
    columns = np.random.default_rng(0).random((30, 3000))
    axes = [make_axis(str(index), column) for index, column in enumerate(columns)]
    selected = select_axes(axes, values=columns[21] * 100, actions=(columns[4] * 3).astype(int))
    assert [axis.label for axis in selected] == ["4", "21"]


def test_aggregate_cells_averages_learnt_states_with_y_upwards():
    axes = [
        make_axis("x", np.array([0, 0, 0, 0, 1.0])),
        make_axis("y", np.array([0, 0, 0, 0, 1.0])),
    ]
    values, actions = np.array([1, 2, 6, 100, 7.0]), np.array([5, 3, 5, NO_ACTION, NO_ACTION])
    cell_values, cell_actions = aggregate_cells(axes, values, actions)
    np.testing.assert_array_equal(cell_values, [[np.nan, 7], [3, np.nan]])
    assert cell_actions.tolist() == [[NO_ACTION, NO_ACTION], [5, NO_ACTION]]


def test_list_axes_wraps_state_index_into_rows():
    task = make_fake_task(Dimension(name="state", kind="category", low=0, high=99))
    columns, rows = list_axes(task, np.float32([[0], [11], [27]]))
    assert (columns.bins.tolist(), rows.bins.tolist()) == ([0, 1, 7], [0, 1, 2])


def test_list_axes_skips_constant_dimensions_and_restores_offset():
    constant = Dimension(name="constant", kind="real", low=None, high=None)
    time = Dimension(name="time", kind="real", low=None, high=None, offset=1.7e9)
    layout = make_layout(list_axes(make_fake_task(constant, time), np.float32([[3, 0], [3, 1]])))
    assert layout.axis_options["xticklabels"] == ["1700000000", "1700000001"]
    assert layout.extent == (-0.5, 1.5, 0, 1)
