"""The frames and seconds that each seed needed to reach a return threshold and stay there."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabdeep.report.curves import get_validation_curve
from tabdeep.report.grouping import Comparison, Method, SeedGroup
from tabdeep.report.records import RunRecord
from tabdeep.report.statistics import Array
from tabdeep.utils.summary import EvaluationRecord

DEFAULT_SHORTFALL = 0.1
NEVER = (math.inf, math.inf)

Crossing = tuple[float, float]  # frames and seconds


class ReturnThreshold(NamedTuple):
    value: float
    source: str


class TimeToThreshold(NamedTuple):
    """An entry for each scored seed, which is infinite if the seed never reached the threshold."""

    frames: Array
    seconds: Array
    seed_count: int  # includes failed seeds

    @property
    def reached_count(self) -> int:
        return int(np.isfinite(self.frames).sum())


class CurvePoint(NamedTuple):
    frames: float
    seconds: float
    mean_return: float
    noise: float  # the half-width of the 95% interval of `mean_return`


def get_threshold(comparison: Comparison) -> ReturnThreshold:
    """Return the study's `target`, or else a return `DEFAULT_SHORTFALL` below the best mean."""
    for study in comparison.studies:
        if study.target and comparison.env in study.target:
            return ReturnThreshold(study.target[comparison.env], "the study's target")
    best_score = comparison.scored[0].mean_score
    rounded = float(f"{best_score - DEFAULT_SHORTFALL * abs(best_score):.3g}")
    return ReturnThreshold(rounded, f"{DEFAULT_SHORTFALL:.0%} below the best mean")


def compute_times_to_threshold(comparison: Comparison) -> dict[Method, TimeToThreshold]:
    """Use the final scores of a budget sweep if there is one, and else the learning curves."""
    threshold, budgets = get_threshold(comparison).value, comparison.shared_budgets
    return {
        method: _compute_from_budgets([method.groups_by_budget[key] for key in budgets], threshold)
        if comparison.is_budget_sweep
        else _compute_from_curves(method.group, threshold)
        for method in comparison.scored
    }


def compute_evaluation_noise(
    evaluation: EvaluationRecord, episode_count: int | None = None
) -> float:
    """Return the half-width of the final 95% interval, rescaled to at most `episode_count`.

    metrics.csv stores no variance. The final policy's is also the safer estimate: a policy that
    collapses in some episodes has a large variance, which would mask the collapse.
    """
    low, high = evaluation.return_ci95 or (0.0, 0.0)
    episode_ratio = evaluation.episodes / episode_count if episode_count else 1
    return (high - low) / 2 * math.sqrt(max(episode_ratio, 1))


def _compute_from_curves(group: SeedGroup, threshold: float) -> TimeToThreshold:
    crossings = [_find_sustained_crossing(_get_curve_points(run), threshold) for run in group.runs]
    return _collect_crossings(crossings, group.runs)


def _get_curve_points(run: RunRecord) -> list[CurvePoint | None]:
    """Return the evaluations during training, followed by the final evaluation."""
    if not run.evaluation:
        return [None]
    noise = compute_evaluation_noise(run.evaluation, run.settings.get("curve_episodes"))
    points = [
        CurvePoint(frames, seconds, mean_return, noise)
        for frames, seconds, mean_return in zip(*get_validation_curve(run), strict=True)
        if frames < run.summary.frames
    ]
    return [*points, _get_final_point(run, run.summary.frames)]


def _compute_from_budgets(groups: list[SeedGroup], threshold: float) -> TimeToThreshold:
    runs = [run for group in groups for run in group.runs]
    runs_by_seed = {group.budget: {run.seed: run for run in group.runs} for group in groups}
    crossings = [
        _find_sustained_crossing(
            [_get_final_point(index.get(seed), budget) for budget, index in runs_by_seed.items()],
            threshold,
        )
        for seed in dict.fromkeys(run.seed for run in runs)
    ]
    return _collect_crossings(crossings, runs)


def _get_final_point(run: RunRecord | None, frames: int) -> CurvePoint | None:
    if not (run and run.evaluation):
        return None
    noise = compute_evaluation_noise(run.evaluation)
    return CurvePoint(frames, run.summary.train_seconds, run.evaluation.return_mean, noise)


def _find_sustained_crossing(
    points: Sequence[CurvePoint | None], threshold: float
) -> Crossing | None:
    """Return the first point at or above `threshold` after which no point is below it by more
    than its noise. Return None if the result depends on a missing point.
    """
    crossing = NEVER
    for point in reversed(points):
        if point is None:
            return None
        if point.mean_return < threshold - point.noise:
            break
        if point.mean_return >= threshold:
            crossing = point.frames, point.seconds
    return crossing


def _collect_crossings(crossings: list[Crossing | None], runs: list[RunRecord]) -> TimeToThreshold:
    frames, seconds = np.array(list(filter(None, crossings)), dtype=float).reshape(-1, 2).T
    return TimeToThreshold(frames, seconds, seed_count=len({run.seed for run in runs}))
