import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import are_tensors_equal, make_small_settings, read_csv_rows
from resume_helpers import assert_same_run

import tabdeep

SETTINGS = make_small_settings("dqn", env="mountaincar", eval_max_steps=5, log_every=128)


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    return tabdeep.train(out=tmp_path_factory.mktemp("reference"), **SETTINGS)


def test_callback_receives_each_row_and_does_not_change_training(reference_run):
    frames = []

    def callback(metrics, agent):
        frames.append(metrics.pop("frames"))
        agent.act([[-0.5 * torch.rand(()).item(), 0.01 * np.random.rand() * random.random()]])
        return 0  # only False stops a run

    run = tabdeep.train(callback=callback, **SETTINGS)
    assert frames == [int(row["frames"]) for row in read_csv_rows(run.path / "metrics.csv")]
    assert frames == list(range(128, 1281, 128))
    assert_same_run(run, reference_run)


@pytest.mark.parametrize("to_bool", [bool, np.bool_])
def test_false_ends_the_run_as_done_and_resume_completes_it(to_bool, reference_run):
    run = tabdeep.train(callback=lambda metrics, _: to_bool(metrics["frames"] < 384), **SETTINGS)
    assert [run.summary[key] for key in ("status", "frames", "stopped_early")] == [
        "done",
        384,
        True,
    ]
    assert run.evaluation["return_mean"] == -5
    resumed = tabdeep.train(resume=run)
    assert "stopped_early" not in resumed.summary
    assert_same_run(resumed, reference_run)


def test_exception_in_callback_saves_and_propagates(reference_run):
    with pytest.raises(ZeroDivisionError):
        tabdeep.train(out="run", callback=lambda row, _: 1 / (row["frames"] - 256), **SETTINGS)
    assert json.loads(Path("run/summary.json").read_bytes())["status"] == "failed"
    assert read_csv_rows(Path("run/metrics.csv"))[-1]["frames"] == "256"
    assert_same_run(tabdeep.train(resume="run"), reference_run)


def test_load_during_a_run_neither_waits_nor_changes_it(reference_run):
    def callback(metrics, agent):
        agents.append(tabdeep.load(reference_run))
        agents.append(pool.submit(tabdeep.load, reference_run).result(timeout=60))

    agents = []
    with ThreadPoolExecutor(1) as pool:
        assert_same_run(tabdeep.train(callback=callback, **SETTINGS), reference_run)
    assert are_tensors_equal(agents[0].model.state_dict(), agents[1].model.state_dict())


def test_non_callable_callback_is_refused():
    with pytest.raises(tabdeep.InputError, match="callback must be a function"):
        tabdeep.train(callback=[print], **SETTINGS)
    assert not Path("runs").exists()
