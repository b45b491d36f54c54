"""Learning curves: of one run, averaged over seeds, and reduced to single numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabdeep.report.records import RunRecord
from tabdeep.report.statistics import Array
from tabdeep.utils.intervals import compute_t_interval

MAX_POINTS = 100
LATE_FRACTION = 0.2
TREND_FRACTION = 0.3


class Curve(NamedTuple):
    frames: Array
    seconds: Array
    returns: Array


class ConfidenceBand(NamedTuple):
    """The mean over seeds at each `x`, with the bounds of `compute_band`."""

    x: Array
    mean: Array
    low: Array
    high: Array


def get_training_curve(run: RunRecord) -> Curve:
    """Pool the rows of metrics.csv until each point has an episode for each environment.

    Environments reach the step limit together, so a row in between has only the short episodes.
    """
    frames, seconds, episodes, returns = _get_complete_rows(
        run, "frames", "seconds", "episodes", "train_return"
    )
    totals = np.cumsum(returns * np.diff(episodes, prepend=0))
    ends = np.diff(episodes // (run.settings.get("num_envs") or 1), prepend=0) > 0
    means = np.diff(totals[ends], prepend=0) / np.diff(episodes[ends], prepend=0)
    return Curve(frames[ends], seconds[ends], means)


def get_validation_curve(run: RunRecord) -> Curve:
    """Return the evaluations during training, without the final evaluation.

    They all play the same episodes. The final one plays others, so it would add a false step.
    """
    return Curve(*_get_complete_rows(run, "frames", "seconds", "eval_return"))


def compute_band(x: Sequence[float] | Array, samples: Sequence[Array] | Array) -> ConfidenceBand:
    """Bound each sample's mean by its 95% t interval, clipped to the sample's range.

    Unclipped, the interval of two seeds is 12.7 times as wide as their range.
    """
    bounds = [
        np.clip(compute_t_interval(sample) or (-np.inf, np.inf), sample.min(), sample.max())
        for sample in samples
    ]
    means = np.array([sample.mean() for sample in samples])
    return ConfidenceBand(np.array(x, dtype=float), means, *np.array(bounds).T)


def compute_curve_band(
    curves: Sequence[Curve], by_seconds: bool = False, hold_last: bool = False
) -> ConfidenceBand | None:
    """Average at equal frames, over the range that every seed covers.

    Args:
        by_seconds: Whether a point's x is the mean time at which the seeds reached its frame.
        hold_last: Whether to go on to the end of the longest curve, with each shorter one at its
            last point. On a budget in episodes, the seeds end at different frames.
    """
    curves = [curve for curve in curves if len(curve.frames)]
    if not curves:
        return None
    start = max(1, *(curve.frames[0] for curve in curves))
    end = (max if hold_last else min)(curve.frames[-1] for curve in curves)
    frames = np.unique(np.concatenate([curve.frames for curve in curves]))
    frames = frames[(frames >= start) & (frames <= end)]
    if not len(frames):
        return None
    if len(frames) > MAX_POINTS:
        frames = np.geomspace(frames[0], frames[-1], MAX_POINTS)
    seconds = np.mean([np.interp(frames, curve.frames, curve.seconds) for curve in curves], axis=0)
    returns = np.array([np.interp(frames, curve.frames, curve.returns) for curve in curves])
    return compute_band(seconds if by_seconds else frames, returns.T)


def compute_episode_band(
    runs: Sequence[RunRecord], column: str, max_points: int
) -> ConfidenceBand | None:
    """Average a `column` of episodes.csv by episode, in blocks if there are over `max_points`."""
    logs = [run.episode_log for run in runs if len(run.episode_log["episode"])]
    if not logs:
        return None
    episodes = min((log["episode"] for log in logs), key=lambda numbers: numbers[-1])
    values = np.array([np.interp(episodes, log["episode"], log[column]) for log in logs])
    blocks = np.array_split(np.arange(len(episodes)), min(len(episodes), max_points))
    return compute_band(
        [episodes[block].mean() for block in blocks],
        [values[:, block].mean(axis=1) for block in blocks],
    )


def compute_mean_training_return(run: RunRecord, fraction: float = 1.0) -> float | None:
    """Return the mean return of the last `fraction` of the training episodes."""
    episodes, returns = _get_complete_rows(run, "episodes", "train_return")
    if not episodes.any():
        return None
    # A row is the mean of the episodes since the previous row, so its weight is their count.
    start = (1 - fraction) * episodes[-1]
    weights = np.diff(np.maximum(episodes, start), prepend=start)
    return float(np.average(returns, weights=weights))


def compute_late_training_return(run: RunRecord) -> float | None:
    return compute_mean_training_return(run, LATE_FRACTION)


def compute_late_gain(run: RunRecord) -> float | None:
    """Return the rise of a line fitted to the evaluations in the last `TREND_FRACTION` of a run."""
    frames, _, returns = get_validation_curve(run)
    is_late = frames >= (1 - TREND_FRACTION) * run.summary.frames
    if len(np.unique(frames[is_late])) < 2:
        return None
    positions = (frames[is_late] - frames[is_late].min()) / np.ptp(frames[is_late])
    # Subtracting the last return makes the slope of a flat curve exactly 0.
    return float(np.polyfit(positions, returns[is_late] - returns[-1], 1)[0])


def _get_complete_rows(run: RunRecord, *names: str) -> Array:
    """Return the columns `names` of metrics.csv, without the rows in which one is empty."""
    columns = np.array([run.metric_log[name] for name in names])
    return columns[:, np.isfinite(columns).all(axis=0)]
