import shutil
from pathlib import Path

import pytest
import torch
from helpers import are_tensors_equal, format_flags, make_small_settings
from resume_helpers import assert_same_run, train_until_signal

import tabdeep
from tabdeep.cli import main
from tabdeep.config import load_settings
from tabdeep.training.session import open_trainer

TASK = {"env": "gridworld", "eval_max_steps": 5}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {
        algo: tabdeep.train(out=tmp_path_factory.mktemp(algo), **make_small_settings(algo, **TASK))
        for algo in ("qlearning", "dqn", "ppo")
    }


@pytest.mark.parametrize(
    ("source", "algo"),
    [("qlearning", "sarsa"), ("qlearning", "double-q"), ("dqn", "dqn"), ("ppo", "ppo")],
)
def test_new_run_starts_with_the_stored_weights(source, algo, runs):
    expected = tabdeep.load(runs[source]).model.state_dict()
    settings = make_small_settings(algo, init_from=runs[source], obstacles=1, seed=1, **TASK)
    with open_trainer(load_settings(settings)) as trainer:
        assert trainer.progress.frames == 0
        assert are_tensors_equal(trainer.agent.model.state_dict(), expected)
        if algo == "dqn":
            assert are_tensors_equal(trainer.algorithm.state_dict()["td_target_network"], expected)


def test_run_on_a_probed_task_keeps_the_stored_spaces_and_resumes_without_the_file():
    task = {"env": "CartPole-v1", "env_backend": "gymnasium", "probe_steps": 200}
    source = tabdeep.train(out="source", **make_small_settings("ppo", **task))
    settings = make_small_settings("ppo", init_from="source", seed=1, **task)
    uninterrupted = tabdeep.train(**settings)
    assert tabdeep.load(uninterrupted).model.spaces == tabdeep.load(source).model.spaces
    train_until_signal("resumed", 300, **settings)
    shutil.rmtree("source")
    assert_same_run(tabdeep.train(resume="resumed"), uninterrupted)


@pytest.mark.parametrize(
    ("source", "algo", "overrides", "message"),
    [
        ("dqn", "dqn", {"width": 32}, "its width is 16, and this run's is 32"),
        ("dqn", "ppo", {}, "it holds Q-values, and ppo learns a policy's logits"),
        ("qlearning", "dqn", {}, "its model is of kind table"),
        ("dqn", "dqn", {"env": "mountaincar"}, "does not fit mountaincar"),
        ("qlearning", "qlearning", {"grid_size": 12}, "does not fit gridworld"),
    ],
)
def test_mismatched_model_is_refused(source, algo, overrides, message, runs, capsys):
    settings = make_small_settings(algo, init_from=runs[source].path, **TASK | overrides)
    assert main(["train", *format_flags(settings)]) == 2
    stderr = capsys.readouterr().err
    assert message in stderr and f"add --config {runs[source].path / 'config.yaml'}" in stderr
    assert not Path("runs").exists()


class WiderLinear(torch.nn.Sequential):
    def __init__(self, observation_size, output_size):
        super().__init__(torch.nn.Linear(observation_size, 3), torch.nn.Linear(3, output_size))


def test_user_module_starts_only_from_the_same_architecture(runs):
    settings = {"algo": "dqn", "frames": 256, "batch_frames": 64, "eval_episodes": 0}
    source = tabdeep.train(model=torch.nn.Linear, **settings)
    tabdeep.train(model=torch.nn.Linear, init_from=source, **settings)
    with pytest.raises(tabdeep.InputError, match=r"does not fit this run: .*Missing key"):
        tabdeep.train(model=WiderLinear, init_from=source, **settings)
    with pytest.raises(tabdeep.InputError, match="its model is mlp, and this run's is torch"):
        tabdeep.train(model=torch.nn.Linear, init_from=runs["dqn"], **settings)
