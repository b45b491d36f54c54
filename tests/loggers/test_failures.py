"""A failure in a tracker or a figure does not fail the run."""

import pytest
import torch
from loggers.offline_run import read_offline_runs

import tabdeep


def raise_os_error(*arguments, **keywords):
    raise OSError("out of order")


@pytest.mark.parametrize(
    ("target", "settings", "warning"),
    [
        ("wandb.init", {"wandb": "offline"}, "W&B"),
        ("wandb.Run.log", {"wandb": "offline"}, "W&B"),
        ("wandb.Run.log_artifact", {"wandb": "offline"}, "W&B"),
        ("tabdeep.rendering.video.get_ffmpeg_exe", {"wandb": "offline"}, "video.mp4"),
        ("torch.utils.tensorboard.SummaryWriter", {"tensorboard": True}, "TensorBoard"),
        ("torch.utils.tensorboard.SummaryWriter.add_image", {"tensorboard": True}, "TensorBoard"),
        ("matplotlib.figure.Figure.savefig", {"tensorboard": True}, "policy.png"),
    ],
)
@pytest.mark.usefixtures("draw_figures")
def test_run_finishes_despite_failure(target, settings, warning, train, monkeypatch, caplog):
    monkeypatch.setattr(target, raise_os_error)
    run = train(**settings)
    assert run.summary["status"] == "done" and run.summary["frames"] == 2_000
    assert torch.any(tabdeep.load(run).model.weight != 0)
    assert f"{warning} failed" in caplog.text and "out of order" in caplog.text
    assert not list(run.path.glob(".tmp*"))


def test_failed_tracker_still_receives_the_agent_and_finishes(train, monkeypatch):
    monkeypatch.setattr("tabdeep.loggers.wandb.WandbLogger.record", raise_os_error)
    (logged,) = read_offline_runs(train(wandb="offline").path)
    assert len(logged.get_records("artifact")) == len(logged.get_records("exit")) == 1
