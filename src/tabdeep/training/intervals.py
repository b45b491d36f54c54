"""After which batches a row of metrics or an evaluation is due."""

from bisect import bisect

from tabdeep.config import Settings
from tabdeep.optim.schedules import Progress

DEFAULT_ROW_COUNT, DEFAULT_EVALUATION_COUNT = 100, 10


def is_row_due(settings: Settings, previous: Progress, current: Progress) -> bool:
    is_log_due = _is_interval_due(previous, current, settings.log_every, DEFAULT_ROW_COUNT)
    return is_log_due or is_evaluation_due(settings, previous, current)


def is_evaluation_due(settings: Settings, previous: Progress, current: Progress) -> bool:
    if settings.eval_episodes == 0:
        return False
    if (thresholds := settings.eval_at) is None:
        return _is_interval_due(previous, current, settings.eval_every, DEFAULT_EVALUATION_COUNT)
    has_passed = bisect(thresholds, current.frames) > bisect(thresholds, previous.frames)
    return has_passed or current.progress_fraction >= 1


def _is_interval_due(
    previous: Progress, current: Progress, interval: int | None, default_count: int
) -> bool:
    """The thresholds are multiples of `interval` frames, or `default_count` even parts."""
    if interval is not None:
        has_passed = current.frames // interval > previous.frames // interval
        return has_passed or current.progress_fraction >= 1
    # The small addition keeps 0.29 x 100, for example, from rounding down to 28.
    first, second = (int(p.progress_fraction * default_count + 1e-9) for p in (previous, current))
    return second > first


def find_next_row(settings: Settings, previous: Progress) -> tuple[int, int]:
    """Return a frame count and an episode count. No row is due while both are still ahead."""

    def is_due_at_frame(frames: int) -> bool:
        fraction = previous.progress_fraction if settings.episodes else frames / frame_budget
        return is_row_due(settings, previous, Progress(frames, previous.episodes, fraction))

    def is_due_at_episode(episodes: int) -> bool:
        fraction = episodes / episode_budget if settings.episodes else previous.progress_fraction
        return is_row_due(settings, previous, Progress(previous.frames, episodes, fraction))

    frame_budget, episode_budget = settings.frames or 2**62, settings.episodes or 2**62
    has_frame_thresholds = settings.frames or settings.log_every or settings.eval_every
    frames = range(frame_budget if has_frame_thresholds or settings.eval_at else 0)
    episodes = range(settings.episodes or 0)
    return (
        bisect(frames, False, key=is_due_at_frame) if frames else frame_budget,
        bisect(episodes, False, key=is_due_at_episode) if episodes else episode_budget,
    )
