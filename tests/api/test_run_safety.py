"""A run's results survive deleted state, failed extensions, locked files and edited code."""

import errno
import json
import os
import signal
import sys
from pathlib import Path

import pytest
from helpers import format_flags, make_small_settings, read_csv_rows
from resume_helpers import assert_same_run

import tabdeep
from tabdeep import InputError, RunError
from tabdeep.cli import main
from tabdeep.loggers.console import ProgressDisplay

# Constant schedules make an extended run equal one that had the larger budget from the start.
CONSTANT = {"final_epsilon": None, "final_learning_rate": None, "log_every": 128, "eval_every": 640}


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).glob("[!.]*")}


def fail_replace(patch, name, error):
    """Make every rename onto a file called `name` raise `error`."""
    original = os.replace

    def replace(source, destination):
        if Path(destination).name == name:
            raise error
        original(source, destination)

    patch.setattr(os, "replace", replace)


def test_resume_without_state_changes_nothing():
    tabdeep.train(out="run", **make_small_settings("qlearning"))
    Path("run/state.safetensors").unlink()
    before = read_files("run")
    for budget in ({}, {"frames": 2560}):
        with pytest.raises(InputError, match=r"state\.safetensors is missing"):
            tabdeep.train(resume="run", **budget)
    assert read_files("run") == before


@pytest.mark.parametrize("failure", ["error", "interrupt", "agent.safetensors", "summary.json"])
def test_failed_extension_keeps_result_and_resumes(failure):
    run = tabdeep.train(out="run", **make_small_settings("qlearning", **CONSTANT))
    before = read_files("run")

    def fail(self, progress, row):
        if progress.frames == 1920 and failure == "error":
            raise RunError("on purpose")
        if progress.frames == 1920 and failure == "interrupt":
            signal.raise_signal(signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ProgressDisplay, "update", fail)
        fail_replace(patch, failure, OSError(errno.ENOSPC, "No space left on device"))
        with pytest.raises((RunError, OSError, KeyboardInterrupt)):
            tabdeep.train(resume=run, frames=2560, save_every=0)
    assert before.items() <= read_files("run").items()
    assert tabdeep.evaluate(run) == run.evaluation

    uninterrupted = tabdeep.train(
        out="uninterrupted", **make_small_settings("qlearning", frames=2560, **CONSTANT)
    )
    assert_same_run(tabdeep.train(resume=run), uninterrupted)
    assert read_files("run").keys() == before.keys()


@pytest.fixture
def user_package(monkeypatch, tmp_path):
    """An algorithm in a package, which imports a constant inside a method."""
    package = tmp_path / "edited_package"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "constants.py").write_text("EXIT = False\n")
    (package / "rule.py").write_text(
        "import sys\nfrom tabdeep.algorithms import QLearning\n"
        "class Rule(QLearning):\n"
        "    def learn(self, batch):\n"
        "        from . import constants\n"
        "        return sys.exit(0) if constants.EXIT else super().learn(batch)\n"
        "if __name__ == '__main__':\n"
        "    print('first')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield package
    for name in [name for name in sys.modules if name.startswith("edited_package")]:
        del sys.modules[name]


def test_resume_refuses_edited_import_unless_allowed(user_package, capsys):
    algo = "edited_package.rule:Rule"
    tabdeep.train(out="run", **make_small_settings(algo))
    assert str(Path.cwd()).encode() not in b"".join(read_files("run").values())
    rule_path = user_package / "rule.py"
    rule_path.write_bytes(rule_path.read_bytes().replace(b"first", b"2").replace(b"\n", b"\r\n"))
    assert main(["train", "--resume=run", f"--algo={algo}"]) == 0
    (user_package / "constants.py").write_text("EXIT = 0\n")
    assert main(["train", "--resume=run", f"--algo={algo}"]) == 2
    assert "constants.py changed" in capsys.readouterr().err
    assert main(["train", "--resume=run", f"--algo={algo}", "--allow-code-changes"]) == 0


def test_system_exit_in_algorithm_fails_run(user_package):
    (user_package / "constants.py").write_text("EXIT = True\n")
    assert (
        main(["train", "--out=run", *format_flags(make_small_settings("edited_package.rule:Rule"))])
        == 1
    )
    summary = json.loads(Path("run/summary.json").read_bytes())
    assert summary["status"] == "failed" and "sys.exit(0)" in summary["error"]


def test_closed_pipe_does_not_stop_run(monkeypatch):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["train", "--out=run", *format_flags(make_small_settings("qlearning"))]) == 0
    assert json.loads(Path("run/summary.json").read_bytes())["status"] == "done"


@pytest.mark.parametrize("name", ["metrics.csv", "summary.json"])
def test_locked_file_is_kept_pending_then_written(name, monkeypatch):
    monkeypatch.setattr("tabdeep.utils.files.RETRY_DELAYS_SECONDS", ())
    with monkeypatch.context() as patch:
        fail_replace(patch, name, PermissionError(errno.EACCES, "Access is denied"))
        run = tabdeep.train(out="run", **make_small_settings("qlearning", save_every=0))
    [pending_path] = run.path.glob("*.pending-*")
    assert run.summary["status"] == "done" and b"1280" in pending_path.read_bytes()
    tabdeep.train(resume=run)
    assert not list(run.path.glob("*.pending-*"))
    assert read_csv_rows(run.path / "metrics.csv")[-1]["frames"] == "1280"


def test_truncated_run_config_is_named(capsys):
    tabdeep.train(out="run", **make_small_settings("dqn"))
    content = Path("run/config.yaml").read_bytes()
    for size in (0, 7, 200, content.index(b"\ngamma") + 1, len(content) - 3):
        Path("run/config.yaml").write_bytes(content[:size])
        for flag in ("--resume=run", "--config=run/config.yaml"):
            assert main(["train", flag]) == 2
            assert "config.yaml" in capsys.readouterr().err


def test_schedules_are_printed(capsys):
    tabdeep.train(**make_small_settings("qlearning", epsilon=0.1, learning_rate=0.5))
    stdout = capsys.readouterr().out
    assert "Schedule of epsilon: constant at 0.1." in stdout
    assert "Schedule of learning_rate: 0.5 to 0, linear over 100% of the budget." in stdout


@pytest.mark.parametrize(
    "budget", [{"env": "mountaincar", "frames": 9000}, {"env": "CartPole-v1", "episodes": 20}]
)
def test_preset_warmup_shrinks_and_explicit_one_is_refused(budget):
    settings = {"algo": "dqn", "width": 8, "eval_episodes": 0, **budget}
    with pytest.raises(InputError, match="without an update: warmup_frames is 10,000"):
        tabdeep.train(out="run", warmup_frames=10_000, **settings)
    assert not Path("run").exists()
    tabdeep.train(out="run", **settings)
    assert float(read_csv_rows(Path("run/metrics.csv"))[-1]["loss"]) > 0


def test_preset_batch_shrinks_to_a_small_budget():
    tabdeep.train(out="run", algo="dqn", frames=512, width=8, eval_episodes=0)
    assert float(read_csv_rows(Path("run/metrics.csv"))[-1]["loss"]) > 0


@pytest.mark.parametrize(
    ("settings", "cause"), [({"batch_frames": 4096}, "batch_frames"), ({"n_step": 500}, "n_step")]
)
def test_budget_without_update_is_refused(settings, cause):
    with pytest.raises(InputError, match=f"without an update: .*{cause}"):
        tabdeep.train(**make_small_settings("dqn", warmup_frames=0, **settings))
