"""Fitting DQN's warm-up and batch to the budget, so that no run ends without an update."""

from typing import TypeVar

from tabdeep.config.algorithms import DQNSettings
from tabdeep.config.settings import Settings
from tabdeep.errors import InputError

WARMUP_FRACTION = 0.1  # of the budget, for a warm-up that must be shortened

AnySettings = TypeVar("AnySettings", bound=Settings)


def has_update(settings: Settings, frames: int) -> bool:
    """Whether an update happens within `frames`. Only DQN delays its first one."""
    if not isinstance(settings, DQNSettings):
        return True
    steps = -(-frames // settings.num_envs)
    skipped_updates, due_updates = (
        count * settings.updates // settings.batch_frames
        for count in (settings.warmup_frames, steps * settings.num_envs)
    )
    return due_updates > skipped_updates and steps >= settings.n_step


def shrink_warmup(settings: AnySettings, frames: int) -> AnySettings:
    """Shorten `warmup_frames` if it leaves no update within `frames`."""
    if has_update(settings, frames):
        return settings
    return settings.model_copy(update={"warmup_frames": int(WARMUP_FRACTION * frames)})


def shrink_batch(settings: AnySettings, frames: int) -> AnySettings:
    """Lower `batch_frames` to `frames` if it leaves no update even without a warm-up."""
    if isinstance(settings, DQNSettings) and frames * settings.updates < settings.batch_frames:
        return settings.model_copy(update={"batch_frames": frames})
    return settings


def check_has_update(settings: Settings, frames: int | None) -> None:
    """Raise InputError if a run of `frames` frames has no update. None skips the check."""
    if frames is None or has_update(settings, frames):
        return
    assert isinstance(settings, DQNSettings)
    if has_update(settings.model_copy(update={"warmup_frames": 0}), frames):
        cause = f"warmup_frames is {settings.warmup_frames:,}. Lower it"
    elif frames < settings.n_step * settings.num_envs:
        cause = (
            f"one transition needs n_step ({settings.n_step:,}) steps of num_envs "
            f"({settings.num_envs:,}) environments. Lower either"
        )
    else:
        cause = (
            f"there are {settings.updates:,} updates for every batch_frames "
            f"({settings.batch_frames:,}) frames. Lower batch_frames"
        )
    budget = "frames" if settings.frames else "episodes"
    raise InputError(
        f"The run would end after {frames:,} frames without an update: {cause}, or raise {budget}."
    )
