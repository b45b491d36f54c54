import csv
import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import tabdeep
from tabdeep.errors import InputError
from tabdeep.study.remote_run import read_files, train_without_shared_disk

TEST_DIRECTORY = Path(__file__).parent
# Loopback is the only network, and every process inside ends with the first.
UNSHARE_COMMAND = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
SMALL_SETTINGS = {"env": "FrozenLake-v1", "frames": 8_192, "batch_frames": 64, "threads": 1}
SMALL_SETTINGS |= {"compile": False, "figures": False, "eval_episodes": 100}
GREEDY_SCORING = {"sample": False, "transfer": {}}


def can_isolate():
    if not (shutil.which("unshare") and shutil.which("ip")):
        return False
    probe = subprocess.run([*UNSHARE_COMMAND, "ip", "link", "set", "lo", "up"], capture_output=True)
    return probe.returncode == 0


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the extra `ray`")
def test_study_survives_node_loss_and_matches_local_runs(tmp_path):
    if not can_isolate():
        pytest.skip("cannot make a network namespace that has only loopback")
    flags = [
        "--algo=fault_injection:FaultyQLearning",
        "--seeds=3",
        "--tune-trials=0",
        f"--out={tmp_path / 'out'}",
    ]
    flags += [f"--{key}={value}" for key, value in SMALL_SETTINGS.items()]
    with tempfile.TemporaryDirectory() as home:  # tmp_path is too long for Ray's sockets
        subprocess.run(
            [*UNSHARE_COMMAND, sys.executable, TEST_DIRECTORY / "two_nodes.py", home, *flags],
            env=os.environ | {"PYTHONPATH": str(TEST_DIRECTORY)}, check=True, timeout=300,
        )  # fmt: skip
    with (tmp_path / "out" / "results.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == ["done"] * 3
    for seed, row in enumerate(rows):
        local = tabdeep.train(
            algo="qlearning", seed=seed, out=tmp_path / str(seed), **SMALL_SETTINGS
        )
        assert float(row["return_mean"]) == local.evaluation["return_mean"]
        remote = tabdeep.load(tmp_path / "out" / row["folder"])
        assert remote.model.weight.equal(tabdeep.load(local).model.weight)


def test_remote_job_returns_files_and_error_message(tmp_path):
    run = tabdeep.train(algo="qlearning", out=tmp_path / "here", quiet=True, **SMALL_SETTINGS)
    values, files = tabdeep.load(run).settings, read_files(run.path)
    returned, error_message = train_without_shared_disk(values, GREEDY_SCORING, "run", files)
    assert error_message is None
    assert returned["metrics.csv"] == files["metrics.csv"]  # resumed, not retrained
    damaged = files | {"state.safetensors": b"", "summary.json": b'{"status": "interrupted"}'}
    assert (
        "state.safetensors" in train_without_shared_disk(values, GREEDY_SCORING, "run", damaged)[1]
    )


def test_unreachable_address_is_rejected(tmp_path):
    with (
        socket.socket() as unlistening_socket,
        pytest.raises(InputError, match="No Ray cluster answers"),
    ):
        unlistening_socket.bind(("127.0.0.1", 0))
        tabdeep.compare(
            ray=f"127.0.0.1:{unlistening_socket.getsockname()[1]}", out=tmp_path / "out"
        )
    assert not (tmp_path / "out").exists()


def test_missing_ray_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"\.\[ray\]"):
        tabdeep.compare(ray="auto")
