"""The Python names of version 0.1.0 stay where they are. test_docs.py runs its examples."""

import importlib

import gymnasium
import pytest
from helpers import make_small_settings, make_trainer

RELEASED_NAMES = {
    "tabdeep": "train evaluate compare load InputError RunError",
    "tabdeep.algorithms": "Algorithm QLearning Sarsa ExpectedSarsa DoubleQ DQN PPO",
    "tabdeep.config": "Positive TableSettings setting",
    "tabdeep.models": "QTable MLP TableShape",
    "tabdeep.policy": "Rule",
    "tabdeep.envs.compiled": "CompiledTask",
    "tabdeep.envs.spaces": "Dimension Spaces",
    "tabdeep.envs.task": "SUCCESS",
    "tabdeep.jit": "compiled",
    "tabdeep.streams": "uniform",
    "tabdeep.report": "build_report",
}


@pytest.mark.parametrize("module_name", RELEASED_NAMES)
def test_released_names_are_importable(module_name):
    module = importlib.import_module(module_name)
    for name in RELEASED_NAMES[module_name].split():
        assert not isinstance(getattr(module, name), type(module)), "a submodule shadows it"


def test_algorithm_has_the_released_attributes():
    algorithm = make_trainer(**make_small_settings("qlearning")).algorithm
    assert isinstance(algorithm.settings, algorithm.Settings)
    names = ("model", "policy", "table", "make_policy", "learn", "next_value")
    assert [name for name in names if not hasattr(algorithm, name)] == []


def test_gridworld_has_its_released_gymnasium_id():
    env = gymnasium.make("tabdeep:tabdeep/GridWorld-v0")
    assert env.observation_space.contains(env.reset(seed=0)[0])
