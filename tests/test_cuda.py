from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import are_tensors_equal, make_small_settings, run_python, train_to_completion
from resume_helpers import assert_same_run, train_until_signal

import tabdeep
from tabdeep.acceleration.capture import CALLS_BEFORE_CAPTURE, CapturedFunction
from tabdeep.algorithms import DQN

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

WIDE = {"width": 256, "minibatch_size": 512, "batch_frames": 512, "frames": 512 * 24}
SETTINGS = [
    *(
        make_small_settings(algo, env=env, **WIDE)
        for algo in ("dqn", "ppo")
        for env in ("gridworld", "Taxi-v4")
    ),
    make_small_settings(
        "dqn", env="mountaincar", double=True, dueling=True, n_step=3, target_tau=0.1
    ),
    make_small_settings(
        "ppo", env="CartPole-v1", value_clip=0.2, normalize_rewards=True, scale_inputs="running"
    ),
    make_small_settings("qlearning"),
]


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda s: f"{s['algo']}-{s.get('env')}")
def test_eager_captured_and_resumed_runs_have_the_same_bits(settings):
    settings = settings | {"device": "cuda", "compile": False}
    uninterrupted = tabdeep.train(**settings)
    assert_same_run(tabdeep.train(**settings, capture=False), uninterrupted)
    train_until_signal("resumed", settings["frames"] // 3, **settings)
    assert_same_run(tabdeep.train(resume="resumed"), uninterrupted)


@pytest.mark.parametrize("env", ["gridworld", "mountaincar"])
@pytest.mark.parametrize("algo", ["dqn", "ppo"])
def test_default_update_is_one_cuda_graph(algo, env):
    trainer = train_to_completion(
        algo=algo, env=env, device="cuda", frames=131_072, eval_episodes=0
    )
    graphs = trainer.algorithm.update.step.fallback.graphs.values()
    assert {len(graph.run.args[0]) for graph in graphs} == {1}


@pytest.mark.parametrize("algo", ["dqn", "ppo"])
@pytest.mark.parametrize("compile", [False, True])
def test_gpu_weights_match_cpu_weights(algo, compile):
    settings = make_small_settings(
        algo, env="mountaincar", frames=768, activation="tanh", precision="float32"
    )
    on_gpu = train_to_completion(
        **settings, device="cuda", compile=compile
    ).algorithm.optimizer.weights
    on_cpu = train_to_completion(**settings).algorithm.optimizer.weights
    assert on_gpu.is_cuda and torch.allclose(on_gpu.cpu(), on_cpu, atol=1e-3)


@pytest.mark.parametrize("algo", ["dqn", "ppo"])
def test_run_resumes_on_another_device(algo):
    tabdeep.train(**make_small_settings(algo), out="run")
    tabdeep.train(resume="run", device="cuda", frames=2560)
    command = "-m", "tabdeep", "train", "--resume=run", "--device=cpu", "--frames=3840"
    without_gpu = run_python(*command, env={"CUDA_VISIBLE_DEVICES": ""})
    assert without_gpu.returncode == 0 and "frame 2,560" in without_gpu.stdout, without_gpu.stderr
    assert tabdeep.load("run").act(np.zeros((3, 7), int)).shape == (3,)


def test_replay_reads_the_current_value_of_a_cpu_tensor():
    factor = torch.zeros(())
    captured = CapturedFunction(lambda inputs: {"y": inputs["x"] * factor})
    for value in range(CALLS_BEFORE_CAPTURE + 5):
        factor.fill_(value)
        assert captured({"x": torch.ones(1, device="cuda")})["y"].item() == value
    assert captured.graphs


def test_loss_with_gpu_random_draws_resumes_exactly(monkeypatch):
    compute_base_loss = DQN.compute_loss

    def compute_noisy_loss(self, samples):
        samples["next", "reward"] = samples["next", "reward"] + torch.rand(32, 1, device="cuda")
        return compute_base_loss(self, samples)

    monkeypatch.setattr(DQN, "compute_loss", compute_noisy_loss)
    settings = make_small_settings("dqn", env="mountaincar", device="cuda", frames=2560)
    train_until_signal("resumed", 1000, **settings)
    tabdeep.train(resume="resumed")
    tabdeep.train(out="uninterrupted", **settings)
    assert are_tensors_equal(
        Path("resumed/agent.safetensors"), Path("uninterrupted/agent.safetensors")
    )


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_train_preserves_the_gpu_rng_and_determinism_mode(device):
    torch.cuda.manual_seed(7)
    before = torch.cuda.get_rng_state()
    tabdeep.train(**make_small_settings("ppo"), device=device)
    assert torch.equal(torch.cuda.get_rng_state(), before)
    assert not torch.are_deterministic_algorithms_enabled()
