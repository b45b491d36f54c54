import pytest
import torch
from algorithm_helpers import REAL_SPACES, SPACES, make_algorithm
from helpers import are_tensors_equal, make_small_settings, make_trainer, train_to_completion

from tabdeep.algorithms import DQN
from tabdeep.data import target_table
from tabdeep.data.target_table import TabulatedTargetNetwork

FREQUENT_UPDATES = {"updates": 8, "batch_frames": 64, "target_every": 256, "minibatch_size": 256}
RUN_SETTINGS = make_small_settings("dqn", grid_size=5, obstacles=1, **FREQUENT_UPDATES)


def is_tabulated(algorithm):
    return isinstance(algorithm.td_target_network, TabulatedTargetNetwork)


@pytest.mark.parametrize("overrides", [{}, {"double": True, "target_tau": 0.5}])
def test_tabulated_targets_train_as_computed_ones(monkeypatch, overrides):
    tabulated = train_to_completion(**RUN_SETTINGS | overrides).algorithm
    monkeypatch.setattr(target_table, "MIN_LOOKUPS_PER_STATE", 10**9)
    computed = train_to_completion(**RUN_SETTINGS | overrides).algorithm
    assert is_tabulated(tabulated) and not is_tabulated(computed)
    torch.testing.assert_close(tabulated.optimizer.weights, computed.optimizer.weights)


def test_resume_between_two_target_updates_is_exact():
    interrupted, resumed = (make_trainer(**RUN_SETTINGS) for _ in range(2))
    next(row for row in interrupted.run() if interrupted.progress.frames >= 640)
    assert is_tabulated(interrupted.algorithm) and interrupted.progress.frames % 256
    resumed.load_state_dict(interrupted.state_dict())
    list(resumed.run())
    uninterrupted = train_to_completion(**RUN_SETTINGS)
    assert are_tensors_equal(
        resumed.algorithm.model.state_dict(), uninterrupted.algorithm.model.state_dict()
    )


@pytest.mark.parametrize(
    ("spaces", "overrides", "expected"),
    [
        (SPACES, {}, True),
        (SPACES, {"scale_inputs": "running"}, False),
        (SPACES, {"target_every": 16}, False),
        (REAL_SPACES, {}, False),
    ],
)
def test_only_a_constant_and_often_used_target_is_tabulated(spaces, overrides, expected):
    assert is_tabulated(make_algorithm("dqn", spaces, **FREQUENT_UPDATES | overrides)) == expected


def test_users_subclass_keeps_the_network():
    class UserDQN(DQN):
        pass

    assert not is_tabulated(UserDQN(make_algorithm("dqn", **FREQUENT_UPDATES).settings, SPACES))
