import random

import numpy as np
import pytest
from gymnasium import spaces
from helpers import are_tensors_equal, make_small_settings, make_test_task
from mock_envs import Corridor, Scripted
from resume_helpers import assert_same_run, train_until_signal

import tabdeep
from tabdeep.envs.probe import Probe
from tabdeep.utils.user_code import register_object

MODULE_GENERATOR = np.random.default_rng()
SIMULATOR = {"position": 0}


def make_settings(env, **overrides):
    overrides = {"probe_steps": 200, "frames": 300, "batch_frames": 12, "quiet": True} | overrides
    return make_small_settings("qlearning", env=env, **overrides)


class Demand(Scripted):
    """Five steps. The rewards are hidden draws, one from `reset` and one from each `step`."""

    def reset(self, **kwargs):
        result = super().reset(**kwargs)
        self.step_count, self.base = 0, self.draw()
        return result

    def step(self, action):
        self.step_count += 1
        return 0, self.base + self.draw() + action, self.step_count == 5, False, {}


class PythonRandom(Demand):
    def draw(self):
        return random.random()


class NumpyGlobal(Demand):
    def draw(self):
        return np.random.normal()


class AttributeGenerator(Demand):
    def __init__(self):
        self.parts = {"noise": [np.random.default_rng(42)]}

    def draw(self):
        return self.parts["noise"][0].random()


class ModuleGenerator(Demand):
    def draw(self):
        return MODULE_GENERATOR.random()


class SpaceSampler(Demand):
    def draw(self):
        return float(self.action_space.sample())


@pytest.mark.parametrize(
    "env", [PythonRandom, NumpyGlobal, AttributeGenerator, ModuleGenerator, SpaceSampler]
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_other_generators_repeat_and_resume_exactly(env):
    settings = make_settings(env, eval_episodes=8)
    train_until_signal("run", 36, **settings)
    resumed = tabdeep.train(resume="run", quiet=True)
    assert_same_run(resumed, tabdeep.train(**settings))
    assert tabdeep.evaluate(resumed, quiet=True) == resumed.evaluation
    assert resumed.evaluation["return_std"] > 0
    assert tabdeep.load(resumed).settings["num_envs"] == 4


class DatasetCursor(Scripted):
    """Each episode's reward is the next of the records 0 to 19."""

    record = -1

    def reset(self, **kwargs):
        self.record = (self.record + 1) % 20
        return super().reset(**kwargs)

    def step(self, action):
        return 0, float(self.record), True, False, {}


def test_dataset_is_evaluated_in_sequence_and_resume_warns():
    train_until_signal("run", 36, **make_settings(DatasetCursor, eval_episodes=20))
    with pytest.warns(UserWarning, match="resume is not exact"):
        run = tabdeep.train(resume="run", quiet=True)
    assert run.evaluation["return_mean"] == 9.5
    assert tabdeep.load(run).settings["num_envs"] == 4


class LateCurriculum(Corridor):
    """Its difficulty would change long after the probe has ended."""

    success_count = 0

    def __init__(self):
        self.success_count = 0

    def step(self, action):
        result = super().step(action)
        self.success_count += result[2]
        return result


def test_resume_names_state_that_the_probe_missed():
    train_until_signal("run", 240, **make_settings(LateCurriculum, eval_episodes=0))
    with pytest.warns(UserWarning, match=r"across episodes \(in success_count\)"):
        tabdeep.train(resume="run", quiet=True)


class SimulatorClient(Corridor):
    position = property(
        lambda self: SIMULATOR["position"], lambda self, value: SIMULATOR.update(position=value)
    )


def test_shared_simulator_has_one_instance_and_evaluation_leaves_training_alone():
    run, unevaluated = (
        tabdeep.train(**make_settings(SimulatorClient, frames=600, eval_episodes=count))
        for count in (2, 0)
    )
    assert (run.evaluation["return_mean"], tabdeep.load(run).settings["num_envs"]) == (-4, 1)
    assert are_tensors_equal(run.path / "agent.safetensors", unevaluated.path / "agent.safetensors")


class Timed(Scripted):
    def __init__(self, length):
        self.length = length

    def reset(self, **kwargs):
        self.step_count = 0
        return super().reset(**kwargs)

    def step(self, action):
        self.step_count += 1
        return 0, 1.0, self.step_count == self.length, False, {}


class RareGoal(Scripted):
    """Ends after 700 changes of action, so random play ends and a constant policy never does."""

    def reset(self, **kwargs):
        self.change_count = 0
        return super().reset(**kwargs)

    def step(self, action):
        self.change_count += action != self.state
        self.state = action
        return 0, -1.0, self.change_count == 700, False, {}


@pytest.mark.parametrize(
    ("env", "env_kwargs", "expected"),
    [
        (Timed, {"length": 2500}, (10_000, True)),
        (Timed, {"length": 1000}, (1000, False)),
        (Timed, {"length": None}, (1000, False)),
        (RareGoal, {}, (1000, False)),
    ],
)
def test_step_limit_grows_only_for_episodes_that_time_ends(env, env_kwargs, expected):
    task = make_test_task(register_object(env), env_kwargs=env_kwargs, probe_steps=2000)
    assert (task.max_steps, task.has_step_limit) == expected


class WrongBounds(Corridor):
    observation_space = spaces.Box(0, 1, (1,), np.int64)


def test_contradicted_bounds_are_printed_and_resume_does_not_probe(capsys, monkeypatch):
    train_until_signal("run", 36, **make_settings(WrongBounds, frames=900) | {"quiet": False})
    assert "declared from 0 to 1 and ranges from 0 to 4" in capsys.readouterr().out
    monkeypatch.delattr(Probe, "run")
    assert tabdeep.train(resume="run", quiet=True).evaluation["return_mean"] == -4


def test_probe_keeps_the_global_generators():
    python_state, numpy_state = random.getstate(), np.random.get_state()[1].copy()
    for env in (PythonRandom, NumpyGlobal):
        assert make_test_task(register_object(env), probe_steps=50).get_notes()
    assert random.getstate() == python_state
    assert np.array_equal(np.random.get_state()[1], numpy_state)
