import pytest
import stateful_algorithms
import torch
import user_models
from algorithm_helpers import SPACES
from helpers import make_small_settings, read_csv_rows

import tabdeep
from tabdeep.cli import main
from tabdeep.models.custom import build_custom_model
from tabdeep.utils import user_code

ENV = "mock_envs:ActionByObservation-v0"


@pytest.mark.parametrize(
    ("algo_name", "model_name"),
    [("NetworkReinforce", "NegatedMLP"), ("TableReinforce", "NegatedTable")],
)
def test_custom_forward_acts_everywhere_and_loads_only_when_named(algo_name, model_name, capsys):
    algo, model = f"stateful_algorithms:{algo_name}", f"stateful_algorithms:{model_name}"
    run = tabdeep.train(**make_small_settings(algo, env=ENV, frames=2560, eval_episodes=20))
    assert run.evaluation["return_mean"] == run.summary["best"]["evaluation"]["return_mean"] == 1
    assert float(read_csv_rows(run.path / "metrics.csv")[-1]["train_return"]) > 0.5

    model_class = getattr(stateful_algorithms, model_name)
    for options in ({"algo": algo}, {"model": model}, {"model": model_class}):
        for file_name in ("agent.safetensors", "best.safetensors"):
            agent = tabdeep.load(run.path / file_name, **options)
            assert type(agent.model) is model_class
            assert agent.act([0, 1]).tolist() == [1, 0]
    assert tabdeep.evaluate(run, env=ENV, algo=algo) == run.evaluation

    for options in ({}, {"model": model_class.__base__}):
        with pytest.raises(tabdeep.InputError, match=f"model='{model}'"):
            tabdeep.load(run, **options)
    assert main(["evaluate", "--checkpoint", str(run.path), "--env", ENV]) == 2
    assert f"--algo {algo}" in " ".join(capsys.readouterr().err.split())


def test_user_module_is_saved_loaded_and_resumed_as_itself():
    settings = make_small_settings("sarsa", env=ENV, model=user_models.Network, learning_rate=0.02)
    run = tabdeep.train(**settings)
    assert run.summary["agent"]["kind"] == "network" and run.evaluation["return_mean"] == 1
    run = tabdeep.train(resume=run, env=ENV, model=user_models.Network, frames=1408)
    for model in ("user_models:Network", user_models.Network):
        agent = tabdeep.load(run, model=model)
        assert type(agent.model) is user_models.Network and not agent.model.training
        assert agent.act([0, 1]).tolist() == [1, 0]
    # Batch norm counted each of the 22 updates, and no pass for acting or for a target.
    assert agent.model.layers[1].num_batches_tracked == 22
    with pytest.raises(tabdeep.InputError, match="its model is user_models:Network, not Linear"):
        tabdeep.load(run, model=torch.nn.Linear)
    user_code.trusted_names.discard("user_models:Network")
    with pytest.raises(tabdeep.InputError, match="--model user_models:Network"):
        tabdeep.load(run)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("user_models:Missing", "must be a subclass of torch.nn.Module"),
        (torch.nn.Linear(1, 2), "got an instance of Linear. Pass Linear"),
        ("user_models:WrongShape", r"must map \[batch, 1\] to \[batch, 2\]"),
        ("builtins:max", r"max\(1, 2\) must be a torch.nn.Module"),
    ],
)
def test_unusable_user_module_is_refused(model, message):
    with pytest.raises(tabdeep.InputError, match=message):
        build_custom_model(model, SPACES)
