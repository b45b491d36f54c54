"""Interrupting a run, and comparing it with an uninterrupted one."""

import json
import os
import signal
from pathlib import Path

import pytest
from helpers import are_tensors_equal, read_csv_rows

import tabdeep
from tabdeep.errors import Interrupted
from tabdeep.loggers.console import ProgressDisplay


def train_until_signal(run_directory, at, sent=(signal.SIGINT,), **settings):
    """Train until a real signal arrives, in the batch that reaches `at` frames."""

    def interrupt(self, progress, row):
        for signum in sent if progress.frames >= at else ():
            os.kill(os.getpid(), signum)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted) as interruption:
        patch.setattr(ProgressDisplay, "update", interrupt)
        tabdeep.train(
            **{"resume" if Path(run_directory).exists() else "out": run_directory}, **settings
        )
    assert json.loads(Path(run_directory, "summary.json").read_text())["status"] == "interrupted"
    return str(interruption.value)


def assert_same_run(first, second):
    for name in ("agent.safetensors", "best.safetensors"):
        assert are_tensors_equal(first.path / name, second.path / name)
    for name in ("episodes.csv", "metrics.csv"):
        assert read_csv_rows(first.path / name) == read_csv_rows(second.path / name)
    assert first.evaluation == second.evaluation
