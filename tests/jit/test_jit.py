import importlib
import shutil
import sys
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    are_tensors_equal,
    format_flags,
    make_small_settings,
    run_python,
    train_to_completion,
)

import tabdeep
from tabdeep.envs import mountaincar
from tabdeep.envs.vector import TransitionBuffer
from tabdeep.evaluation.optimal_return import compute_optimal_return

ONE_STEP = """
from numba.core import event
from tabdeep.envs.mountaincar import MountainCar
from tabdeep.envs.vector import TransitionBuffer

envs = MountainCar().make_vector_env(1, 200)
batch = TransitionBuffer.empty(1, 1, MountainCar.spaces)
with event.install_recorder("numba:compile") as compilations:
    envs.step(batch, 0)
print(batch.reward.item(), bool(compilations.buffer))
"""


def test_dynamics_are_recompiled_only_after_an_edit():
    shutil.copytree(ROOT / "src/tabdeep", "tabdeep", ignore=shutil.ignore_patterns("__pycache__"))
    assert run_python("-c", ONE_STEP).stdout.split() == ["-1.0", "True"]
    assert run_python("-c", ONE_STEP).stdout.split() == ["-1.0", "False"]
    source_path = Path("tabdeep/envs/mountaincar.py")
    source_path.write_text(source_path.read_text().replace("return -1.0,", "return -2.25,"))
    assert run_python("-c", ONE_STEP).stdout.split() == ["-2.25", "True"]


DYNAMICS = """
import numpy as np

import chain_helpers as helpers
from chain_helpers import COST
from tabdeep.envs.compiled import CompiledTask
from tabdeep.envs.spaces import Dimension, Spaces
from tabdeep.jit import compiled

COSTS = np.array([1.0])


def make_cost(cost):
    return compiled(lambda: cost)


closure_cost = make_cost(1.0)


@compiled
def default_cost(cost=1.0):
    return cost


@compiled
def reset(state, layout, rng_state):
    state[0] = 0


@compiled
def step(state, action, layout, rng_state):
    state[0] += 1
    cost = COST * COSTS[0] * helpers.get_cost() * helpers.FACTOR * closure_cost() * default_cost()
    return -cost, state[0] == 3, 0


@compiled
def observe(state, layout, observation):
    observation[0] = state[0]


class Chain(CompiledTask):
    name, max_steps, layout, blank_state = "chain", 10, None, np.zeros(1, np.int64)
    spaces = Spaces.flat([Dimension(name="cell", kind="integer", low=0, high=3)], actions=2)
"""
HELPERS = """
from tabdeep.jit import compiled

COST = 1.0
FACTOR = 1.0


@compiled
def get_cost():
    return 1.0
"""


@pytest.fixture
def import_dynamics(monkeypatch, tmp_path):
    """Write both modules with one replacement, and import or reload them."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write_and_import(old="", new=""):
        for name, source in (("chain_helpers", HELPERS), ("chain", DYNAMICS)):
            Path(f"{name}.py").write_text(source.replace(old, new))
            importlib.invalidate_caches()
            is_imported = name in sys.modules
            module = importlib.reload(sys.modules[name]) if is_imported else __import__(name)
        return module

    yield write_and_import
    for name in ("chain", "chain_helpers"):
        sys.modules.pop(name, None)


def compute_first_reward(task):
    envs, batch = task.make_vector_env(1, 10), TransitionBuffer.empty(1, 1, task.spaces)
    envs.step(batch, 0)
    return batch.reward.item()


@pytest.mark.parametrize(
    "old",
    ["COST = 1.0", "FACTOR = 1.0", "return 1.0", "[1.0]", "make_cost(1.0)", "cost=1.0"],
)
def test_reloaded_edit_takes_effect(import_dynamics, old):
    assert compute_first_reward(import_dynamics().Chain()) == -1
    assert compute_first_reward(import_dynamics(old, old.replace("1.0", "7.0")).Chain()) == -7


def test_array_changed_in_memory_affects_only_later_tasks(import_dynamics):
    chain = import_dynamics()
    earlier = chain.Chain()
    earlier.make_vector_env(1, 10)
    chain.COSTS[0] = 5.0
    assert (compute_first_reward(earlier), compute_first_reward(chain.Chain())) == (-1, -5)


def test_constant_assigned_between_runs_takes_effect(import_dynamics):
    chain, settings = (
        import_dynamics(),
        make_small_settings("qlearning", env="chain:Chain", frames=64),
    )
    assert tabdeep.train(**settings, quiet=True).evaluation["return_mean"] == -3
    chain.COST = 100.0
    assert tabdeep.train(**settings, quiet=True).evaluation["return_mean"] == -300


def test_subclass_in_another_module_inherits_dynamics(import_dynamics):
    class ShortChain(import_dynamics().Chain):
        max_steps = 2

    assert compute_first_reward(ShortChain()) == -1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("COSTS[0]", "COSTS[state[0]]", r"chain\.step.*IndexError"),
        ("state[0] = 0", "state[1] = 0", r"chain\.reset.*IndexError"),
        ("observation[0] =", "observation[1] =", r"chain\.observe.*IndexError"),
        ("high=3", "high=2", "cell to 3, outside its declared range of 0 to 2"),
    ],
)
def test_faulty_function_fails_with_its_name(import_dynamics, old, new, message):
    import_dynamics(old, new)
    with pytest.raises(tabdeep.RunError, match=message):
        tabdeep.train(**make_small_settings("qlearning", env="chain:Chain", frames=64), quiet=True)


def test_optimum_follows_constant_assigned_in_memory(monkeypatch):
    assert compute_optimal_return(mountaincar.MountainCar(), 200).value < -90
    monkeypatch.setattr(mountaincar, "FLAG", -0.7)  # left of every start
    assert compute_optimal_return(mountaincar.MountainCar(), 200).value == -1


def test_training_without_jit_gives_same_table():
    settings = make_small_settings("qlearning", frames=256, eval_episodes=0, compile=False)
    arguments = "-W", "error::RuntimeWarning", "-m", "tabdeep", "train", "--out=run"
    result = run_python(*arguments, *format_flags(settings), env={"NUMBA_DISABLE_JIT": "1"})
    assert result.returncode == 0, result.stderr
    expected = train_to_completion(**settings).algorithm.model.state_dict()
    assert are_tensors_equal(tabdeep.load("run").model.state_dict(), expected)


MAIN_SCRIPT = """
from tabdeep.jit import compiled, get_cached_kernel

@compiled
def get_cost():
    return COST

COST = 2.0
print(get_cached_kernel(get_cost)(), bool(get_cached_kernel(get_cost).stats.cache_hits))
"""


def test_corrupt_or_unwritable_cache_compiles_again():
    def run_script(**environment):
        return run_python(
            "script.py", env={"NUMBA_CACHE_DIR": "cache"} | environment
        ).stdout.split()

    Path("script.py").write_text(MAIN_SCRIPT)
    assert run_script() == ["2.0", "False"]
    for pattern, corrupt in [
        ("*.nbi", lambda data: data[:20]),
        ("*.nbc", lambda data: data[:500] + bytes(200) + data[700:]),
    ]:
        (path,) = Path("cache").rglob(pattern)
        path.write_bytes(corrupt(path.read_bytes()))
        assert run_script() == ["2.0", "False"]
    assert run_script() == ["2.0", "True"]
    no_directory = {
        "NUMBA_CACHE_DIR": "script.py/cache",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert run_script(**no_directory) == ["2.0", "False"]
