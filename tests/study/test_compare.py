"""Whole studies. Only the tests of process handling start worker processes."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import are_tensors_equal, format_flags

import tabdeep
from tabdeep.cli import main
from tabdeep.config import read_yaml
from tabdeep.errors import InputError
from tabdeep.utils.run_files import AGENT_FILE

TEST_DIRECTORY = Path(__file__).parent
SMALL_SETTINGS = {"env": "FrozenLake-v1", "frames": 4_096, "batch_frames": 64, "eval_episodes": 100}
UNTUNED = SMALL_SETTINGS | {"tune_trials": 0, "figures": False}
STUDY = UNTUNED | {"algo": ["qlearning", "dqn"], "width": 8, "updates": 1, "seeds": 4}
FAULTY_ALGO = "fault_injection:FaultyQLearning"
TIMEOUT_SECONDS = 120


def read_statuses(study_directory):
    paths = sorted(study_directory.glob("runs/*/summary.json"))
    return [json.loads(path.read_bytes())["status"] for path in paths]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    """Written by a script on stdin that has no main guard, and must never import torch."""
    directory = tmp_path_factory.mktemp("study")
    script = f"""if True:
        import sys, tabdeep.report
        print("The report imports", {{"torch", "numba"}} & set(sys.modules))
        tabdeep.compare(out={str(directory)!r}, workers=2, **{STUDY})
        assert "torch" not in sys.modules
    """
    stdout = subprocess.check_output([sys.executable, "-"], input=script.encode())
    (directory / "stdout.txt").write_bytes(stdout)
    return directory


def test_study_run_equals_standalone_run(study_directory):
    run_directory = study_directory / "runs" / "FrozenLake-v1-dqn-seed-3"
    expected = tabdeep.train(
        algo="dqn", width=8, updates=1, seed=3, threads=1, quiet=True, **SMALL_SETTINGS
    )
    assert are_tensors_equal(run_directory / AGENT_FILE, expected.path / AGENT_FILE)
    summary = json.loads((run_directory / "summary.json").read_bytes())
    assert summary["evaluation"] == expected.evaluation


def test_report_imports_neither_torch_nor_numba(study_directory):
    assert "The report imports set()" in (study_directory / "stdout.txt").read_text()


def test_runs_share_thread_count_and_precision(study_directory):
    configs = [read_yaml(path) for path in study_directory.glob("runs/*/config.yaml")]
    precision = json.loads((study_directory / "study.json").read_bytes())["precision"]["cpu"]
    assert [(config["threads"], config["precision"]) for config in configs] == [(1, precision)] * 8


def test_report_command_rebuilds_same_report(study_directory, tmp_path, capsys):
    stdout = (study_directory / "stdout.txt").read_text()
    assert sum(line.startswith("[") for line in stdout.splitlines()) == 8
    assert main(["report", str(study_directory), "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out.splitlines()[0] in stdout
    markdown = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert markdown == (study_directory / "report.md").read_text(encoding="utf-8")
    assert "Caution" not in markdown


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"width": 9}, "width was 8 and is now 9"), ({"seeds": 2}, "lacks its run")],
)
def test_changed_study_is_rejected(study_directory, change, expected):
    with pytest.raises(InputError, match=expected):
        tabdeep.compare(out=study_directory, **STUDY | change)


def test_transfer_equals_evaluate_and_may_be_extended(in_process_pool, disable_report):
    study = UNTUNED | {"algo": "qlearning", "seeds": 1, "out": "out"}
    transfer = {"short": {"max_steps": 2}, "dry": {"env_kwargs": {"is_slippery": False}}}
    tabdeep.compare(transfer={"short": transfer["short"]}, **study)
    tabdeep.compare(transfer=transfer, **study)
    [path] = Path("out").glob("runs/*/summary.json")
    expected = {label: tabdeep.evaluate(path.parent, **transfer[label]) for label in transfer}
    assert json.loads(path.read_bytes())["transfer"] == expected
    with pytest.raises(InputError, match="transfer short was"):
        tabdeep.compare(transfer=transfer | {"short": {"max_steps": 3}}, **study)


@pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")
def test_interrupted_or_killed_study_leaves_no_process_and_resumes(
    tmp_path, monkeypatch, in_process_pool, disable_report
):
    output_directory, pid_directory = tmp_path / "out", tmp_path / "pids"
    pid_directory.mkdir()
    flags = UNTUNED | {
        "algo": FAULTY_ALGO,
        "seeds": 2,
        "workers": 1,
        "out": output_directory,
    }
    environment = os.environ | {
        "SLOW_WORKER_PID_DIRECTORY": str(pid_directory),
        "EXEMPT_SEEDS": "0",
    }
    for worker_count, signal_number in enumerate([signal.SIGKILL, signal.SIGINT], start=1):
        with subprocess.Popen(
            [sys.executable, "-m", "tabdeep", "compare", *format_flags(flags)],
            cwd=TEST_DIRECTORY,
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            wait_until(lambda count=worker_count: len(list(pid_directory.iterdir())) == count)
            os.killpg(process.pid, signal_number)
            stderr = process.stderr.read()
        wait_until(lambda: not any(is_running(path.name) for path in pid_directory.iterdir()))
        assert read_statuses(output_directory) == ["done", "interrupted"]
    assert process.returncode == 130

    finished_run, interrupted_run = sorted(output_directory.glob("runs/*"))
    modification_time = (finished_run / "summary.json").stat().st_mtime_ns
    monkeypatch.syspath_prepend(TEST_DIRECTORY)
    assert main([*shlex.split(stderr.splitlines()[-1])[1:], "--seeds=3"]) == 0
    assert read_statuses(output_directory) == ["done"] * 3
    assert (finished_run / "summary.json").stat().st_mtime_ns == modification_time
    uninterrupted_run = tabdeep.train(config=interrupted_run / "config.yaml")
    assert are_tensors_equal(interrupted_run / AGENT_FILE, uninterrupted_run.path / AGENT_FILE)


def test_failures_are_counted_with_ascii_locale_and_closed_pipes():
    """Seed 0 raises, seed 1 calls sys.exit, seed 2 crashes its worker, and seed 3 finishes."""
    Path("übung.yaml").write_text(f"methods: {{tür: {{algo: '{FAULTY_ALGO}'}}}}", "utf-8")
    environment = os.environ | {
        **{"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        **{"RAISE_ON_SEED": "0", "EXIT_ON_SEED": "1", "CRASH_ON_SEED": "2"},
        "PYTHONPATH": str(TEST_DIRECTORY),
    }
    flags = format_flags(UNTUNED | {"seeds": 4, "workers": 1, "out": "out"})
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as pipe:
        command = [sys.executable, "-m", "tabdeep", "compare", "übung.yaml", *flags]
        status = subprocess.call(command, env=environment, stdout=pipe, stderr=pipe)
    assert (status, read_statuses(Path("out"))) == (1, ["failed", "failed", "failed", "done"])
    results = Path("out/results.csv").read_text(encoding="utf-8")
    assert "ZeroDivisionError: injected" in results and "sys.exit(0)" in results
    assert "worker died, with exit status 9" in results
    report = Path("out/report.md").read_text(encoding="utf-8")
    assert "übung" in report and "tür" in report


def test_failed_runs_exit_1_with_their_count(in_process_pool, monkeypatch, capsys):
    monkeypatch.syspath_prepend(TEST_DIRECTORY)
    monkeypatch.setenv("EXIT_ON_SEED", "0")
    flags = format_flags(UNTUNED | {"algo": FAULTY_ALGO, "seeds": 2})
    assert main(["compare", *flags]) == 1
    assert "1 of 2 runs failed" in capsys.readouterr().err


def test_worker_receives_objects_of_main_module():
    script = """if True:
        import gymnasium, tabdeep
        from tabdeep.report import build, document

        build.build_comparison_section = lambda _: document.Section("", [], [])  # figures are slow

        class Bandit(gymnasium.Env):
            observation_space = gymnasium.spaces.Discrete(1)
            action_space = gymnasium.spaces.Discrete(2)

            def __init__(self, prize=1.0):
                self.prize = prize

            def reset(self, *, seed=None, options=None):
                return 0, {}

            def step(self, action):
                return 0, self.prize * action, True, False, {}

        gymnasium.register("Bandit-v0", Bandit, kwargs={"prize": 4.0})
        report = tabdeep.compare(
            env=[Bandit, Bandit(2.0), lambda: Bandit(3.0), "Bandit-v0"],
            wrappers=[lambda env: gymnasium.wrappers.TransformReward(env, lambda r: 10 * r)],
            algo="qlearning", frames=1024, eval_episodes=2, probe_steps=20, seeds=1, tune_trials=2,
            figures=False, workers=1, margin=0.5, out="out",
        )
        assert sorted(row["return_mean"] for row in report.rows) == [10, 20, 30, 40]
    """
    subprocess.run([sys.executable, "-c", script], check=True)
    manifest = json.loads(Path("out/study.json").read_bytes())
    assert [tuning["trials"][0]["score"] for tuning in manifest["tuning"]] == [10, 20, 30, 40]
    assert list(manifest["margin"].values()) == [0.5] * 4
