from collections import Counter

import numpy as np
import pytest
from helpers import make_test_task
from task_helpers import start_envs

from tabdeep.envs.finite_mdp import FiniteMDPTask
from tabdeep.envs.gymnasium_adapter import GymnasiumTask
from tabdeep.envs.task import SUCCESS


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ("cliffwalking", {}),
        ("CliffWalkingSlippery-v1", {}),
        ("FrozenLake-v1", {}),
        ("FrozenLake8x8-v1", {"success_rate": 0.6}),
        ("Taxi-v4", {"is_rainy": True}),
    ],
)
def test_outcome_distribution_matches_gymnasium(env, arguments):
    task, sample_count = make_test_task(env, env_kwargs=arguments), 400
    assert isinstance(task, FiniteMDPTask)
    envs, batch = start_envs(task, sample_count)
    reference, rng = task.make_gymnasium_env().unwrapped, np.random.default_rng(0)
    assert set(envs.states[:, 0]) <= set(np.flatnonzero(reference.initial_state_distrib))
    reference.reset(seed=0)
    for state, action in rng.integers(
        [len(reference.P), task.spaces.actions], size=(40, 2)
    ).tolist():
        envs.states[:], batch.action[:] = state, action
        envs.step(batch, 0)
        actual = Counter(
            zip(batch.next_observation.flat, batch.reward.flat, batch.terminated.flat, strict=True)
        )
        expected = Counter()
        for _ in range(sample_count):
            reference.s = state
            expected[reference.step(action)[:3]] += 1
        assert actual.keys() == expected.keys()
        assert all(
            abs(actual[outcome] - expected[outcome]) < 0.15 * sample_count for outcome in actual
        )


def test_frozen_lake_hole_terminates_without_success():
    envs, batch = start_envs(make_test_task("FrozenLake-v1", env_kwargs={"is_slippery": False}), 2)
    envs.states[:, 0], batch.action[:] = (4, 14), 2
    envs.step(batch, 0)
    assert batch.terminated.all() and (batch.events & SUCCESS).ravel().tolist() == [0, 1]


def test_argument_outside_model_selects_adapter():
    assert isinstance(
        make_test_task("Taxi-v4", env_kwargs={"fickle_passenger": True}), GymnasiumTask
    )
