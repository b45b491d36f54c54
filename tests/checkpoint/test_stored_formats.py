"""Files of format 1 open and resume, and the keys of format 2 do not change."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    ROOT,
    are_tensors_equal,
    make_small_settings,
    make_trainer,
    read_csv_rows,
    train_to_completion,
)
from safetensors.torch import load_file

import tabdeep
from tabdeep import checkpoint
from tabdeep.cli import main
from tabdeep.config.config_files import read_run_config
from tabdeep.report import build_report

FORMAT_1 = ROOT / "tests/fixtures/format-1"
BUILT_IN_RUNS = ["qlearning", "double-q", "dqn", "ppo"]


def copy_stored(name):
    return Path(shutil.copytree(FORMAT_1 / name, name))


def flatten(state, prefix=""):
    if not isinstance(state, dict | list):
        return {prefix[:-1]: state}
    items = state.items() if isinstance(state, dict) else enumerate(state)
    return {k: v for key, item in items for k, v in flatten(item, f"{prefix}{key}.").items()}


@pytest.mark.parametrize("algo", BUILT_IN_RUNS)
def test_format_1_run_evaluates_and_extends(algo):
    run_directory = copy_stored(algo)
    stored = json.loads((run_directory / "summary.json").read_text())
    episodes = read_csv_rows(run_directory / "episodes.csv")
    assert tabdeep.evaluate(run_directory)["return_mean"] == stored["evaluation"]["return_mean"]
    run = tabdeep.train(resume=run_directory, frames=2 * stored["frames"])
    assert run.summary["frames"] == 2 * stored["frames"]
    assert read_csv_rows(run_directory / "episodes.csv")[: len(episodes)] == episodes


@pytest.mark.parametrize("algo", BUILT_IN_RUNS)
def test_format_1_restored_state_equals_stored_tensors(algo):
    path = FORMAT_1 / algo / "state.safetensors"
    trainer = make_trainer(**read_run_config(path.with_name("config.yaml")))
    trainer.load_state_dict(checkpoint.read_checkpoint(path, "run")["trainer"])
    restored = flatten(trainer.state_dict(), "trainer.")
    for name, expected in load_file(path).items():
        if algo == "double-q" and name.endswith(".table.weight"):  # now held as mean ± difference
            mean, difference = (
                restored[name.replace("table", key)] for key in ("model", "half_difference")
            )
            torch.testing.assert_close(torch.cat([mean + difference, mean - difference]), expected)
            continue
        if name.endswith(("number_axes", "gamma")):  # constants, which format 2 leaves out
            continue
        key = name.replace("td_loss.value_network_params.module.0.module", "model")
        key = key.replace(
            "td_loss.target_value_network_params.module.0.module", "td_target_network"
        )
        np.testing.assert_array_equal(restored[key], expected, err_msg=name)


@pytest.mark.parametrize("name", ["user-dqn", "user-sarsa"])
def test_format_1_user_algorithm_resumes_to_the_released_weights(name):
    """expected_agent.safetensors is the result of resuming with the version that wrote format 1."""
    run_directory = copy_stored(name)
    algo = tabdeep.load(run_directory).settings["algo"]
    tabdeep.train(resume=run_directory, algo=algo)
    actual = load_file(run_directory / "agent.safetensors")
    expected = load_file(run_directory / "expected_agent.safetensors")
    # Other processors round differently, while a lost attribute moves weights far more.
    torch.testing.assert_close(actual, expected, rtol=1e-5, atol=1e-6)


def test_format_1_study_reports_and_accepts_more_seeds(in_process_pool):
    study_directory = copy_stored("study")
    assert build_report([study_directory], Path("report")).rows
    command = json.loads((study_directory / "study.json").read_text())["command"]
    arguments = [*shlex.split(command)[1:], "--out", str(study_directory), "--workers", "1"]
    stored = {path: path.read_bytes() for path in study_directory.glob("runs/*/*.safetensors")}
    assert main(arguments) == 0
    arguments[arguments.index("--seeds") + 1] = "3"
    assert main(arguments) == 0
    assert {path: path.read_bytes() for path in stored} == stored
    summaries = study_directory.glob("runs/*/summary.json")
    assert [json.loads(path.read_text())["status"] for path in summaries] == ["done"] * 6


SCALING = {"count", "mean", "variance", "shift", "factor"}
NETWORK = {
    *(f"{layer}.{part}" for layer in ("inputs", "hidden.0", "head") for part in ("weight", "bias")),
    *(f"inputs.scaling.{key}" for key in SCALING),
    "inputs.rows.0",
}
REWARDS = {"carried", "inverse_size", *(f"returns.{key}" for key in SCALING)}
ADAM = {"mean", "mean_square", "steps"}
POLICY = {"streams", "held_action", "held_steps", "epsilon"}
ALGORITHM_KEYS = {
    "double-q": {"policy": POLICY}
    | {key: {"weight"} for key in ("model", "table", "half_difference")},
    "dqn": {
        "model": NETWORK,
        "td_target_network": NETWORK,
        "policy": POLICY,
        "replay": {"rows", "cursor", "write_count", *(f"waiting.{index}" for index in range(6))},
        "rewards": REWARDS,
        "optimizer": ADAM,
        "frames_seen": {""},
    },
    "ppo": {
        "model": NETWORK,
        "critic": NETWORK,
        "policy": POLICY,
        "normalize_rewards": REWARDS,
        "optimizer": ADAM,
    },
}


@pytest.mark.parametrize("algo", ALGORITHM_KEYS)
def test_stored_keys_are_pinned(algo):
    """Renaming an attribute must not change these. Changing one needs a migration."""
    trainer = train_to_completion(**make_small_settings(algo, env="FrozenLake-v1", frames=128))
    state = trainer.state_dict()
    actual = {key: set(flatten(value)) for key, value in state["algorithm"].items()}
    assert actual == ALGORITHM_KEYS[algo]
    assert state["user_state"]["algorithm"]["attributes"] == {}
    assert set(state["episodes"]["kept"]) == {"copy", "frames", "return", "length", "events"}
    assert set(state["seconds"]) == {"gathering", "updating", "evaluating", "logging"}
    trainer.agent.save(Path("agent.safetensors"))
    stored_keys = {f"model.{key}" for key in ALGORITHM_KEYS[algo]["model"]}
    assert set(load_file("agent.safetensors")) == stored_keys


def test_format_1_agent_round_trips_through_format_2():
    path = FORMAT_1 / "dqn/agent.safetensors"
    tabdeep.load(path).save(Path("agent.safetensors"))
    assert are_tensors_equal(path, Path("agent.safetensors"))
    old, new = (
        checkpoint.read_checkpoint(file, "agent") for file in (path, Path("agent.safetensors"))
    )
    for key in ("spaces", "shape"):
        assert flatten(old[key]).items() <= flatten(new[key]).items()


@pytest.mark.parametrize("algo", ["qlearning", "dqn", "ppo"])
def test_format_1_config_reproduces_its_run(algo):
    """Double Q-learning is not among these: format 1 flipped its coin with torch's generator."""
    run = tabdeep.train(config=FORMAT_1 / algo / "config.yaml")
    actual, expected = (
        load_file(path / "agent.safetensors") for path in (run.path, FORMAT_1 / algo)
    )
    torch.testing.assert_close(actual, expected, rtol=1e-5, atol=1e-6)
