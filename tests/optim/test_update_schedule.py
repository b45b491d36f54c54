import torch
from helpers import make_small_settings

from tabdeep.config import load_settings
from tabdeep.optim.update_schedule import UpdateSchedule


def test_updates_follow_the_warmup_and_the_target_period():
    """One update per 32 frames from frame 64, and a target update at frames 96 and 192."""
    settings, calls = load_settings(make_small_settings("dqn")), []
    schedule = UpdateSchedule(settings, lambda: calls.append("u"), lambda: calls.append("T"))
    for frames in (48, 48, 16, 128):
        schedule.run_due_updates(frames, replay_size=torch.tensor(1))
        calls.append("|")
    assert "".join(calls) == "|u||TuuuTu|"
    assert schedule.state_dict() == 240
