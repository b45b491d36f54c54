"""What W&B records and where it stores it, for a training run and a study's summary run."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import wandb
from loggers.offline_run import read_offline_runs
from report.factories import make_seeds, make_study

from tabdeep.config import load_settings
from tabdeep.report import build_report
from tabdeep.study.wandb_summary import log_summary

GIT_REMOTE = "/srv/private-course.git"


@pytest.fixture
def log_study_summary(tmp_path):
    def log():
        make_study(tmp_path, make_seeds(tmp_path, "dqn", [1], label="a\r=2+2"))
        settings = load_settings({"algo": "dqn", "wandb": "offline"})
        log_summary(build_report([tmp_path], tmp_path), settings)

    return log


@pytest.fixture(params=["training", "summary"])
def log_run(request, train, log_study_summary):
    return log_study_summary if request.param == "summary" else lambda: train(wandb="offline")


@pytest.mark.usefixtures("draw_figures")
def test_run_records_no_machine_details_and_stages_nothing_outside(log_run, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_X_DISABLE_STATS")
    monkeypatch.setattr(socket, "gethostname", lambda: "private-host")
    monkeypatch.setattr(sys, "argv", ["script.py", "--private-flag"])
    subprocess.run(["git", "init", "--quiet"], check=True)
    subprocess.run(["git", "remote", "add", "origin", GIT_REMOTE], check=True)
    log_run()

    (logged,) = read_offline_runs(tmp_path)
    content = "".join(map(str, logged.records))
    for private in ("private-host", "--private-flag", GIT_REMOTE, str(tmp_path), sys.prefix):
        assert private not in content
    assert not logged.get_records("stats") and not logged.get_records("environment")
    assert {path.name for path in logged.files.iterdir()} <= {"media", "agent.safetensors"}
    home_files = [path for path in Path.home().rglob("*") if path.is_file()]
    assert [path for path in home_files if path.suffix != ".log"] == []


@pytest.mark.usefixtures("draw_figures")
def test_moved_directory_holds_every_file_to_upload(log_run, tmp_path, tmp_path_factory):
    log_run()
    destination = tmp_path_factory.mktemp("other-machine")
    shutil.move(tmp_path / "wandb", destination)
    (logged,) = read_offline_runs(destination)
    paths = [
        logged.files / file.path for record in logged.get_records("files") for file in record.files
    ]
    paths += [
        destination / entry.local_path
        for artifact in logged.get_records("artifact")
        for entry in artifact.manifest.contents
    ]
    assert paths and all(path.is_file() and path.is_relative_to(destination) for path in paths)


def test_finish_has_a_timeout(log_run, monkeypatch):
    timeouts, finish = [], wandb.Run._finish

    def record_timeout(run, *arguments, **keywords):
        timeouts.append(run.settings.finish_timeout)
        finish(run, *arguments, **keywords)

    monkeypatch.setattr(wandb.Run, "_finish", record_timeout)
    log_run()
    assert timeouts == [60]


def test_summary_table_escapes_formulas(log_study_summary, tmp_path):
    log_study_summary()
    (logged,) = read_offline_runs(tmp_path)
    table = json.loads((logged.files / logged.rows[0]["results.path"]).read_bytes())
    assert [row[table["columns"].index("label")] for row in table["data"]] == ["a\r'=2+2"]
