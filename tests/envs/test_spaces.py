import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from tabdeep.envs.gymnasium_spaces import convert_spaces


def test_box_is_flattened_in_row_major_order():
    spaces = convert_spaces(Box(0, 9, (2, 3)), Discrete(2))
    assert spaces.flatten([[[0, 1, 2], [3, 4, 5]]]).tolist() == [[0, 1, 2, 3, 4, 5]]
    assert spaces.dimensions[3].name == "observation[1, 0]"


@pytest.mark.parametrize(
    ("action_space", "expected"),
    [
        (Discrete(6, start=-1), [-1, 0, 4]),
        (MultiDiscrete([2, 3], start=[10, 0]), [[10, 0], [10, 1], [11, 2]]),
        (MultiDiscrete([[2], [3]]), [[[0], [0]], [[0], [1]], [[1], [2]]]),
        (MultiBinary(3), [[0, 0, 0], [0, 0, 1], [1, 0, 1]]),
    ],
)
def test_decode_actions_inverts_the_index(action_space, expected):
    spaces = convert_spaces(Discrete(1), action_space)
    assert spaces.decode_actions(np.array([0, 1, 5])).tolist() == expected


@pytest.mark.parametrize(
    "mask", [[0, 1, 1, 0, 1], (np.array([0, 1]), np.array([1, 0, 1])), [[0, 0, 0], [1, 0, 1]]]
)
def test_flatten_mask_takes_each_multi_discrete_convention(mask):
    spaces = convert_spaces(Discrete(1), MultiDiscrete([2, 3]))
    assert spaces.flatten_mask(mask).nonzero()[0].tolist() == [3, 5]
