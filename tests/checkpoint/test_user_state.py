import random
import sys
import tempfile
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from helpers import ALGORITHMS, are_tensors_equal, make_small_settings
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from resume_helpers import assert_same_run, train_until_signal

import tabdeep
from tabdeep.checkpoint.reflection import find_definition
from tabdeep.cli import main

BASE_ALGORITHMS = {
    "LazyAttributes": "qlearning",
    "Containers": "qlearning",
    "Generators": "qlearning",
    "Callables": "qlearning",
    "Aliases": "qlearning",
    "OwnStateDict": "qlearning",
    "Modules": "dqn",
    "CountingPPO": "ppo",
    "NetworkReinforce": "qlearning",
    "DecayingEpsilon": "qlearning",
}


def make_settings(name, **overrides):
    settings = make_small_settings(BASE_ALGORITHMS.get(name, name), eval_max_steps=6, **overrides)
    return settings | {"algo": name if name in ALGORITHMS else f"stateful_algorithms:{name}"}


@pytest.mark.parametrize("name", BASE_ALGORITHMS)
def test_user_state_survives_two_interruptions(name):
    settings = make_settings(name, env="FrozenLake-v1", frames=768)
    train_until_signal("resumed", 256, **settings)
    train_until_signal("resumed", 512, algo=settings["algo"])
    resumed = tabdeep.train(resume="resumed", algo=settings["algo"])
    assert_same_run(resumed, tabdeep.train(out="uninterrupted", **settings))


@hypothesis_settings(max_examples=10)
@given(
    name=st.sampled_from([*BASE_ALGORITHMS, *ALGORITHMS]),
    interrupt_at=st.integers(1, 300),
    env=st.sampled_from(["gridworld", "mountaincar", "FrozenLake-v1", "Blackjack-v1"]),
    num_envs=st.integers(1, 9),
    batch_frames=st.integers(10, 70),
    max_steps=st.integers(2, 30),
    gamma=st.floats(0.5, 1),
    seed=st.integers(0, 2**63 - 1),
)
def test_resumed_run_equals_uninterrupted_run(name, interrupt_at, **overrides):
    settings = make_settings(name, frames=401, **overrides)
    directory = Path(tempfile.mkdtemp(dir="."))
    train_until_signal(directory / "resumed", interrupt_at, **settings)
    resumed = tabdeep.train(resume=directory / "resumed", algo=settings["algo"])
    assert_same_run(resumed, tabdeep.train(out=directory / "uninterrupted", **settings))


def test_unstorable_state_is_named_once_and_resume_refuses(caplog, capsys):
    algo, attribute = "stateful_algorithms:Unstorable", "self.bonuses['next'] (generator)"
    train_until_signal(
        "run", 256, **make_small_settings("qlearning", save_every=1e-9) | {"algo": algo}
    )
    assert caplog.text.count(attribute) == 1
    stored = {path: path.read_bytes() for path in Path("run").glob("[a-z]*")}
    capsys.readouterr()
    assert main(["train", "--resume", "run", "--algo", algo]) == 2
    assert attribute in " ".join(capsys.readouterr().err.split())
    assert {path: path.read_bytes() for path in stored} == stored


def test_global_generators_are_seeded_and_restored_for_the_caller():
    agent_paths = []
    for caller_seed in (1, 2):
        random.seed(caller_seed)
        np.random.seed(caller_seed)
        run = tabdeep.train(**make_settings("Generators", frames=256))
        agent_paths.append(run.path / "agent.safetensors")
        assert random.random() == random.Random(caller_seed).random()
        assert np.random.random() == np.random.RandomState(caller_seed).random()
    assert are_tensors_equal(*agent_paths)


@pytest.mark.parametrize("name", ["subprocess:Popen", "torch.serialization:load", "this:s"])
def test_find_definition_rejects_library_code(name):
    assert find_definition(name, {"stateful_algorithms"}) is None


def test_find_definition_rejects_a_library_in_the_user_site_directory(monkeypatch):
    monkeypatch.setitem(sys.modules, "library", module := ModuleType("library"))
    module.__file__ = "/home/student/.local/lib/python3.11/site-packages/library.py"
    exec("class Client: pass", vars(module))
    assert find_definition("library:Client", {"stateful_algorithms"}) is None
    assert find_definition("library:Client", {"library"}) is module.Client
