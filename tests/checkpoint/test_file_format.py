import hashlib
import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import make_small_settings, make_trainer, run_python
from safetensors import safe_open
from safetensors.torch import load_file, save, save_file

import tabdeep
from tabdeep import InputError, checkpoint
from tabdeep.cli import main


def save_agent(algo="dqn", **settings):
    make_trainer(**make_small_settings(algo, **settings)).agent.save(
        path := Path("agent.safetensors")
    )
    return path


def rewrite_header(path, old, new):
    with safe_open(path, "pt") as file:
        header = file.metadata()["tabdeep"]
    assert old in header
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    checksum = json.loads(header)["checksum"].encode()
    data = save(tensors, {"tabdeep": header.replace(old, new)})
    new_checksum = hashlib.sha256(data.replace(checksum, b"")).hexdigest().encode()
    path.write_bytes(data.replace(checksum, new_checksum))


def test_nested_state_round_trips():
    state = {
        "a": [torch.ones(2), None, 1.5],
        "b": {3: np.array([2**63 + 1], np.uint64)},
        "map": "x",
    }
    checkpoint.write_checkpoint(Path("file"), "run", state)
    restored = checkpoint.read_checkpoint(Path("file"), "run")
    assert torch.equal(restored["a"][0], torch.ones(2)) and restored["a"][1:] == [None, 1.5]
    assert restored["b"][3].tolist() == [2**63 + 1] and restored["map"] == "x"


def test_input_scaling_is_stored_and_unchanged_by_act():
    agent = make_trainer(
        **make_small_settings("ppo", env="mock_envs:Counter-v0", scale_inputs="running")
    ).agent
    agent.model.inputs.update_statistics(torch.tensor([[8.0], [12.0]]))
    agent.save(Path("agent.safetensors"))
    program = """
import sys, torch, tabdeep
agent = tabdeep.load("agent.safetensors")
agent.act([[100.0]] * 5)
print(agent.model.inputs.scaling(torch.tensor([14.0])).item(), "mock_envs" in sys.modules)
"""
    assert run_python("-c", program).stdout.split() == ["2.0", "False"]


class PicklePayload:
    def __reduce__(self):
        return Path.touch, (Path("marker"),)


@pytest.mark.parametrize(
    "dump",
    [
        lambda path: path.write_bytes(pickle.dumps(PicklePayload())),
        lambda path: torch.save(PicklePayload(), path),
    ],
)
def test_pickle_is_refused_without_execution(dump):
    dump(Path("model.pt"))
    with pytest.raises(InputError, match=r"model\.pt is cut off, or not a safetensors file"):
        tabdeep.load("model.pt")
    assert not Path("marker").exists()


def test_module_named_in_a_file_is_not_imported():
    Path("untrusted.py").write_text("open('marker', 'w').close()")
    run = tabdeep.train(**make_small_settings("qlearning", env="mock_envs:BestAction-v0"))
    assert tabdeep.evaluate(run, env="mock_envs:BestAction-v0") == run.evaluation
    rewrite_header(run.path / "agent.safetensors", "mock_envs:", "untrusted:")
    with pytest.raises(InputError, match="add --env untrusted:BestAction-v0"):
        tabdeep.evaluate(run)
    config = run.path / "config.yaml"
    original = config.read_text()
    for old, new in (("mock_envs:", "untrusted:"), ("qlearning", "untrusted:Algo")):
        config.write_text(original.replace(old, new))
        with pytest.raises(InputError, match="If you trust it"):
            tabdeep.train(resume=run)
    assert not Path("marker").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-10]), "cut off"),
        (lambda path: path.write_bytes(b""), "cut off"),
        (lambda path: path.unlink(), "no file"),
        (lambda path: save_file({"w": torch.ones(1)}, path), "not written by tabdeep"),
        (lambda path: rewrite_header(path, '"format": 2', '"format": 3'), "newer format 3"),
        (
            lambda path: rewrite_header(path, '"kind": "agent"', '"kind": "run"'),
            "holds a saved run",
        ),
        (lambda path: rewrite_header(path, '"width", 16', '"width", 17'), "damaged"),
        (lambda path: rewrite_header(path, '"spaces"', '"spices"'), "damaged"),
        (lambda path: rewrite_header(path, '"width", 16', '"width", 1000000'), "width"),
        (lambda path: rewrite_header(path, '"grid_size", 10', '"grid_size", 100000'), "grid_size"),
    ],
)
def test_invalid_file_raises_input_error_with_its_name(damage, message):
    damage(path := save_agent())
    with pytest.raises(InputError, match=message) as error:
        tabdeep.evaluate(path)
    assert "agent.safetensors" in str(error.value)


def test_agent_with_other_spaces_is_refused():
    with pytest.raises(InputError, match="does not fit mountaincar"):
        tabdeep.evaluate(save_agent(), env="mountaincar")


@pytest.mark.parametrize(
    "observations", [[0] * 7, [[0] * 6], [[0] * 6 + [np.nan]], [[10] + [0] * 6]]
)
def test_act_refuses_invalid_observations(observations):
    with pytest.raises(InputError, match=r"batch of the task's observations|NaN or infinite"):
        tabdeep.load(save_agent("qlearning")).act(observations)


@pytest.mark.parametrize("file_name", ["agent.safetensors", "state.safetensors"])
def test_zeroed_block_exits_with_status_2(file_name, capsys):
    run = tabdeep.train(**make_small_settings("dqn", width=64))
    data = bytearray((run.path / file_name).read_bytes())
    data[-12288:-8192] = bytes(4096)
    (run.path / file_name).write_bytes(data)
    command = ["evaluate", "--checkpoint"] if "agent" in file_name else ["train", "--resume"]
    assert main([*command, str(run.path)]) == 2
    assert "checksum" in capsys.readouterr().err


def test_every_flipped_byte_is_detected():
    path = Path("file")
    checkpoint.write_checkpoint(path, "run", {"weight": torch.ones(3), "epsilon": 0.1 + 0.2})
    original = path.read_bytes()
    for index, mask in itertools.product(range(len(original)), (0x01, 0x03, 0x80)):
        path.write_bytes(original[:index] + bytes([original[index] ^ mask]) + original[index + 1 :])
        with pytest.raises(InputError):
            checkpoint.read_checkpoint(path, "run")


def test_colliding_names_and_long_content_round_trip(monkeypatch):
    monkeypatch.setattr(checkpoint.file_format, "MAX_HEADER_CONTENT_BYTES", 10)
    checkpoint.write_checkpoint(Path("file"), "run", {1: torch.tensor(1), "1": torch.tensor(2)})
    assert checkpoint.read_checkpoint(Path("file"), "run") == {1: 1, "1": 2}


@pytest.mark.parametrize(("algo", "network_count"), [("qlearning", 1), ("dqn", 2), ("ppo", 2)])
def test_state_file_holds_each_weight_once(algo, network_count):
    """DQN has a target network and PPO a critic. The best model is the final one here."""
    run = tabdeep.train(**make_small_settings(algo, eval_every=10**6))
    weights = load_file(run.path / "agent.safetensors")
    shape = weights["model.weight" if algo == "qlearning" else "model.hidden.0.weight"].shape
    tensors = load_file(run.path / "state.safetensors")
    assert sum(tensor.shape == shape for tensor in tensors.values()) == network_count
    assert sum(name.endswith("scaling.mean") for name in tensors) == (algo != "qlearning")
