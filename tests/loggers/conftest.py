import os
import select
import socket

import pytest
import wandb

import tabdeep
from tabdeep.loggers.base import CompositeLogger
from tabdeep.training.run_writer import RunWriter


@pytest.fixture(autouse=True)
def isolate_wandb(tmp_path_factory, monkeypatch):
    """An empty home, and proxies set to a loopback socket that must receive no connection."""
    for name in list(os.environ):
        if name.upper().startswith(("WANDB_", "XDG_", "NETRC", "NO_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("WANDB_X_DISABLE_STATS", "true")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for name in ("WANDB_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.getsockname()[1]}")
        yield
        wandb.teardown()
        assert select.select([server], [], [], 0)[0] == []


@pytest.fixture
def train(tmp_path):
    """Trains for 2,000 frames into `tmp_path`, with a row every 100."""
    settings = {"algo": "qlearning", "frames": 2_000, "num_envs": 4, "batch_frames": 100}
    settings |= {"log_every": 100, "eval_episodes": 5, "max_steps": 20, "eval_max_steps": 10}
    return lambda **overrides: tabdeep.train(
        out=tmp_path, threads=1, quiet=True, **settings, **overrides
    )


@pytest.fixture
def crash_and_resume(train, tmp_path, monkeypatch):
    """Saves at frame 1,000, crashes at 1,300, and resumes to 2,000."""
    save, record = RunWriter.save, CompositeLogger.record

    def save_once(run_writer):
        if run_writer.trainer.progress.frames == 1_000:
            save(run_writer)

    def record_then_crash(trackers, row):
        record(trackers, row)
        if row["frames"] == 1_300:
            raise MemoryError

    def run(**settings):
        with monkeypatch.context() as patch, pytest.raises(MemoryError):
            patch.setattr(RunWriter, "save", save_once)
            patch.setattr(CompositeLogger, "record", record_then_crash)
            train(save_every=0, **settings)
        return tabdeep.train(resume=tmp_path, save_every=60, quiet=True)

    return run
