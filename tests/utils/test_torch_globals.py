import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import are_tensors_equal, make_small_settings, train_to_completion

import tabdeep
from tabdeep.algorithms import Algorithm
from tabdeep.utils.torch_globals import configure_torch, isolate_rng

SETTINGS = make_small_settings("dqn", env="mountaincar", frames=640, eval_episodes=0)
OBSERVATIONS = np.random.default_rng(0).uniform([-1.2, -0.07], [0.6, 0.07], (2000, 8, 2))


@pytest.fixture
def agent():
    agent = train_to_completion(**SETTINGS).agent
    for parameter in agent.model.parameters():  # so that the action varies with the observation
        torch.nn.init.normal_(parameter)
    return agent


def compute_actions(agent, batches):
    with torch.no_grad():
        return [agent.model(torch.tensor(batch).float()).argmax(-1).tolist() for batch in batches]


def test_act_from_threads_matches_serial(agent):
    with ThreadPoolExecutor(4) as pool:
        actual = [actions.tolist() for actions in pool.map(agent.act, OBSERVATIONS)]
    assert actual == compute_actions(agent, OBSERVATIONS)


@pytest.mark.parametrize(
    "mode",
    [torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu")],
    ids=["inference_mode", "no_grad", "autocast"],
)
def test_act_inside_then_outside_mode_matches_plain(agent, mode):
    with mode():
        actual = [agent.act(batch).tolist() for batch in OBSERVATIONS[:200]]
    actual += [agent.act(batch).tolist() for batch in OBSERVATIONS[200:400]]
    assert actual == compute_actions(agent, OBSERVATIONS[:400])


def test_train_in_threads_and_modes_matches_plain():
    def train_under(name):
        with torch.inference_mode() if name == "inference" else torch.autocast("cpu"):
            run = tabdeep.train(**SETTINGS, out=name, quiet=True)
            return tabdeep.load(run.path)

    expected = train_to_completion(**SETTINGS).agent
    with ThreadPoolExecutor(2) as pool:
        for agent in pool.map(train_under, ["inference", "autocast"]):
            assert are_tensors_equal(agent.model.state_dict(), expected.model.state_dict())
            actual = [agent.act(batch).tolist() for batch in OBSERVATIONS[:40]]
            assert actual == compute_actions(expected, OBSERVATIONS[:40])


def test_train_frees_earlier_runs(monkeypatch):
    references, initialize = [], Algorithm.__init__

    def record_and_initialize(self, *arguments):
        assert not any(reference() for reference in references)
        references.append(weakref.ref(self))
        initialize(self, *arguments)

    monkeypatch.setattr(Algorithm, "__init__", record_and_initialize)
    gc.disable()
    try:
        for algo in ("qlearning", "dqn", "ppo", "qlearning"):
            tabdeep.train(
                **make_small_settings(algo, env="mountaincar", eval_episodes=0), quiet=True
            )
    finally:
        gc.enable()
    assert len(references) == 4


def test_isolate_rng_leaves_the_generator_of_another_threads_run_unchanged():
    def draw():
        with isolate_rng():
            torch.nn.init.orthogonal_(torch.nn.Linear(3, 3).weight)
            return torch.rand(2), torch.randn(2), torch.randint(5, (2,)), torch.randperm(4)

    with configure_torch(1, "cpu"), ThreadPoolExecutor(1) as pool:
        expected = torch.get_rng_state()
        *_, permutation = pool.submit(draw).result(timeout=60)
        assert torch.equal(torch.get_rng_state(), expected)
    assert sorted(permutation.tolist()) == [0, 1, 2, 3]
