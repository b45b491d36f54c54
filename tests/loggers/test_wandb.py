import base64
import csv
import hashlib
import json
import subprocess
import sys

from loggers.offline_run import read_offline_runs
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from tabdeep.cli import main
from tabdeep.config import get_configs_directory, read_yaml


def read_metric_rows(run_directory):
    rows = csv.DictReader((run_directory / "metrics.csv").read_text().splitlines())
    return [{name: float(value) for name, value in row.items() if value} for row in rows]


def test_offline_run_holds_config_metrics_media_and_agent(train, draw_figures, monkeypatch):
    monkeypatch.setitem(sys.modules, "moviepy", None)
    run = train(wandb="offline", wandb_project="course", wandb_group="week-3")
    (logged,) = read_offline_runs(run.path)
    assert (logged.run.project, logged.run.run_group) == ("course", "week-3")
    assert read_yaml(run.path / "config.yaml").items() <= logged.config.items()

    *curves, last = logged.rows
    metric_rows = [{name: row[name] for name in row if not name.startswith("_")} for row in curves]
    assert metric_rows == read_metric_rows(run.path)
    assert ("*", "frames") in [
        (record.glob_name, record.step_metric) for record in logged.get_records("metric")
    ]
    for values in (last, logged.summary):
        assert values["evaluation/return_mean"] == run.evaluation["return_mean"]

    for name in ("curve.png", "policy.png", "video.mp4"):
        uploaded = logged.files / last[f"{name.partition('.')[0]}.path"]
        assert uploaded.read_bytes() == (run.path / name).read_bytes()
    (artifact,) = logged.get_records("artifact")
    digest = hashlib.md5((run.path / "agent.safetensors").read_bytes()).digest()
    assert artifact.type == "model"
    assert [entry.digest for entry in artifact.manifest.contents] == [
        base64.b64encode(digest).decode()
    ]


def test_resumed_segments_share_an_id_and_drop_no_row(crash_and_resume):
    run = crash_and_resume(wandb="offline")
    first, second = read_offline_runs(run.path)
    assert [row["frames"] for row in first.rows] == list(range(100, 1_301, 100))
    assert [row["frames"] for row in second.rows[:-1]] == list(range(1_100, 2_001, 100))
    assert [row["frames"] for row in read_metric_rows(run.path)] == list(range(100, 2_001, 100))
    assert first.run.run_id == second.run.run_id == run.summary["run_id"]
    assert [record.get_records("exit")[0].exit_code for record in (first, second)] == [1, 0]
    assert first.run.resume and second.run.resume  # `wandb sync` appends them to one run


def test_sweep_config_runs_with_a_sweep_agents_arguments(tmp_path, monkeypatch):
    sweep = read_yaml(get_configs_directory() / "sweeps" / "gridworld-qlearning.yaml")
    overrides = {
        name: choices.get("value") or choices.get("max") or choices["values"][0]
        for name, choices in sweep["parameters"].items()
    }
    overrides |= {"frames": 512, "eval_episodes": 2, "eval_max_steps": 5, "threads": 1}
    overrides |= {"final_learning_rate": 1e-05, "tensorboard": False, "log_every": None}
    config = {name: {"value": value} for name, value in overrides.items()}
    parameters = tmp_path / "parameters.yaml"
    parameters.write_text(json.dumps({"wandb_version": 1, **config}).replace("1e-05", "1.0e-05"))
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep1")
    monkeypatch.setenv("WANDB_RUN_ID", "trial1")
    monkeypatch.setenv("WANDB_SWEEP_PARAM_PATH", str(parameters))
    monkeypatch.chdir(tmp_path)

    arguments = sweep["command"][sweep["command"].index("tabdeep") + 1 : -1]
    offline = [argument.replace("online", "offline") for argument in arguments]
    assert "--wandb=offline" in offline
    assert main([*offline, *create_sweep_command_args({"args": config})["args"]]) == 0
    (run_directory,) = (tmp_path / "runs").iterdir()
    (logged,) = read_offline_runs(run_directory)
    assert (logged.run.run_id, logged.run.sweep_id) == ("trial1", "sweep1")
    assert overrides.items() <= read_yaml(run_directory / "config.yaml").items()
    assert sweep["metric"]["name"] in logged.rows[-1]


def test_default_run_imports_no_tracker_and_online_needs_login(tmp_path):
    script = """if True:
        import sys
        from tabdeep.cli import main
        flags = "train --algo qlearning --frames 256 --eval-episodes 2 --threads 1 --quiet".split()
        assert main([*flags, "--out", "off"]) == 0
        assert main("evaluate --checkpoint off --quiet".split()) == 0
        lazy = {"wandb", "tensorboard", "pygame", "imageio", "imageio_ffmpeg", "tabdeep.rendering"}
        print(sorted(lazy & sys.modules.keys()))
        sys.exit(main([*flags, "--out", "online", "--wandb", "online"]))
    """
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300,
    )  # fmt: skip
    assert (result.returncode, result.stdout) == (2, "[]\n"), result.stderr
    assert "wandb login" in result.stderr and "--wandb offline" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["off"]
