import errno
import json
import os
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import (
    are_tensors_equal,
    make_small_settings,
    make_trainer,
    read_csv_rows,
    train_to_completion,
)
from resume_helpers import assert_same_run, train_until_signal

import tabdeep
from tabdeep import InputError, RunError
from tabdeep.algorithms import QLearning
from tabdeep.errors import UserCodeError
from tabdeep.utils import run_files, user_code


def test_run_directory_holds_the_documented_files(capsys, draw_figures):
    run = tabdeep.train(**make_small_settings("ppo", max_steps=20))
    assert run.path.parent == Path("runs") and str(run.path) in capsys.readouterr().out
    assert {path.name for path in run.path.glob("[!.]*")} == {
        *("config.yaml", "episodes.csv", "metrics.csv", "summary.json", "curve.png", "policy.png"),
        *("agent.safetensors", "best.safetensors", "state.safetensors"),
    }
    summary = json.loads((run.path / "summary.json").read_text())
    assert summary == run.summary
    assert [summary[key] for key in ("status", "frames", "episodes")] == ["done", 1280, 64]
    assert {"return_mean", "return_ci95", "success_rate", "spl"} <= summary["evaluation"].keys()
    episodes = read_csv_rows(run.path / "episodes.csv")
    assert list(episodes[0]) == ["episode", "frames", "return", "length", "success"]
    assert [(row["episode"], row["frames"]) for row in episodes[3:5]] == [("4", "80"), ("5", "160")]
    repeated = tabdeep.train(config=run.path / "config.yaml")
    assert are_tensors_equal(run.path / "agent.safetensors", repeated.path / "agent.safetensors")


def test_rounded_budget_and_batch_are_printed(capsys):
    assert (
        tabdeep.train(**make_small_settings("qlearning", num_envs=7, frames=100)).summary["frames"]
        == 105
    )
    stdout = capsys.readouterr().out
    assert "rounded up to 105 frames" in stdout and "rounded from 64 to 63 frames" in stdout
    tabdeep.train(**make_small_settings("qlearning", num_envs=128))
    assert "grows from 64 to 128 frames" in capsys.readouterr().out


def test_first_success_or_its_absence_is_printed(capsys):
    run = tabdeep.train(**make_small_settings("qlearning", env="mountaincar"))
    assert run.summary["goal_reached"] is False and "never reached" in capsys.readouterr().out
    run = tabdeep.train(**make_small_settings("qlearning", goals=[(0, 1)], max_steps=2))
    first = next(row for row in read_csv_rows(run.path / "episodes.csv") if row["success"] == "1")
    assert f"episode {first['episode']}, at frame {first['frames']}." in capsys.readouterr().out


@pytest.mark.parametrize("num_envs", [1, 4])
def test_eval_every_counts_frames_for_any_num_envs(num_envs):
    trainer = train_to_completion(
        **make_small_settings(
            "qlearning", num_envs=num_envs, frames=8000, eval_every=2000, batch_frames=300
        )
    )
    evaluated = [row["frames"] for row in trainer.metric_log.rows if row["eval_return"] is not None]
    assert evaluated == [2100, 4200, 6000, 8000]


def test_decay_schedules_multiply_after_each_episode():
    trainer = train_to_completion(
        **make_small_settings(
            "qlearning",
            episodes=3,
            max_steps=5,
            epsilon_decay=0.5,
            final_epsilon=0.1,
            learning_rate_decay=0.1,
        )
    )
    assert trainer.algorithm.policy.epsilon == 0.125
    assert trainer.algorithm.step_size.tensor.item() == pytest.approx(0.2e-3)


def test_train_restores_torch_rng_and_threads():
    before = torch.get_rng_state(), torch.get_num_threads()
    tabdeep.train(**make_small_settings("ppo", threads=2, frames=64))
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()


def test_used_or_locked_directory_is_refused():
    run = tabdeep.train(out="run", **make_small_settings("qlearning"))
    Path("notes").mkdir()
    Path("notes/mine.txt").touch()
    for out, message in (
        (run.path, "holds a run"),
        ("notes", "not empty"),
        ("notes/mine.txt", "Cannot use"),
    ):
        with pytest.raises(InputError, match=message):
            tabdeep.train(out=out, **make_small_settings("qlearning"))
    with run_files.lock_directory(run.path), pytest.raises(InputError, match="Another process"):
        tabdeep.train(resume=run)


@pytest.mark.parametrize(
    ("failure", "error", "message"),
    [
        ("observation", RunError, r"observation \[nan\].*(copy|environment|env) 0 at frame 397"),
        ("reward", RunError, "reward inf.*(copy|environment|env) 0 at frame 397"),
        ("loss", RunError, "loss became (inf|nan).*frame 448"),
        ("exception", UserCodeError, "Your environment.*step.*the maze collapsed"),
    ],
)
def test_failed_run_keeps_the_last_save(failure, error, message):
    task = {"env": "mock_envs:Counter-v0", "env_kwargs": {"fail_at": 100, "failure": failure}}
    with pytest.raises(error, match=message):
        tabdeep.train(out="run", **make_small_settings("qlearning", save_every=0, **task))
    assert json.loads(Path("run/summary.json").read_text())["status"] == "failed"
    assert read_csv_rows(Path("run/metrics.csv"))[-1]["frames"] == "384"
    assert tabdeep.load("run").model.weight.isfinite().all()


def test_non_finite_weight_fails_the_run():
    trainer = make_trainer(**make_small_settings("qlearning"))
    trainer.algorithm.model.weight.data[-1] = np.inf
    with pytest.raises(RunError, match="A weight is NaN or infinite"):
        list(trainer.run())


def test_full_disk_keeps_the_last_save(monkeypatch):
    run = tabdeep.train(out="run", **make_small_settings("dqn"))
    saved, fsync = (run.path / "state.safetensors").read_bytes(), os.fsync

    def write_half(descriptor):
        size = os.fstat(descriptor).st_size
        if size < len(saved):  # the config and the summary still fit
            return fsync(descriptor)
        os.ftruncate(descriptor, size // 2)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", write_half)
        tabdeep.train(resume=run, frames=2000)
    assert (run.path / "state.safetensors").read_bytes() == saved
    assert not list(run.path.glob(".tmp*"))
    assert tabdeep.train(resume=run).summary["frames"] == 2000


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_missing_device_raises_input_error():
    with pytest.raises(InputError, match="there is no cuda here"):
        tabdeep.train(device="cuda")


def test_train_takes_objects_prints_notes_and_resumes_with_the_stored_probe(capsys, monkeypatch):
    class Corridor(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
        action_space = gymnasium.spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            self.position = 0
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.position = max(self.position + 2 * int(action) - 1, 0)
            observation, info = np.float32([self.position]), {"position": self.position}
            return observation, -1.0, self.position == 3, False, info

    class Rule(QLearning):
        pass

    wrappers = [partial(gymnasium.wrappers.TimeLimit, max_episode_steps=10)]
    settings = make_small_settings(Rule, env=Corridor, wrappers=wrappers)
    uninterrupted = tabdeep.train(**settings)
    stdout, notes = capsys.readouterr().out, uninterrupted.summary["notes"]
    assert notes and all(note in stdout for note in notes)
    assert uninterrupted.evaluation["return_mean"] == -3 and "info['position']  3" in stdout

    assert train_until_signal("run", 300, **settings).endswith("tabdeep.train(resume='run')")
    monkeypatch.setattr("tabdeep.envs.gymnasium_adapter.Probe", None)
    resumed = tabdeep.train(resume="run")
    assert_same_run(resumed, uninterrupted)
    assert resumed.summary["notes"] == notes


def test_class_from_a_script_is_not_suggested_as_a_flag(monkeypatch):
    script_class = type("ScriptLinear", (torch.nn.Linear,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.ScriptLinear", script_class, raising=False)
    settings = {"algo": "dqn", "frames": 256, "batch_frames": 64, "eval_episodes": 0}
    run = tabdeep.train(model=script_class, **settings)
    user_code.trusted_names.discard("__main__:ScriptLinear")  # as in a later process
    with pytest.raises(InputError, match=r"a script or notebook defined\. Pass it as model="):
        tabdeep.train(resume=run)
    assert tabdeep.train(resume=run, model=script_class).summary["status"] == "done"
