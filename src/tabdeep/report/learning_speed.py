"""Ranking methods by how fast they learn."""

from tabdeep.report.baselines import get_margin
from tabdeep.report.caveats import describe_unequal_timing
from tabdeep.report.curves import compute_mean_training_return
from tabdeep.report.grouping import Comparison, Method, collect_samples
from tabdeep.report.ranking import Ranking, rank_costs, rank_returns
from tabdeep.report.statistics import Array
from tabdeep.report.time_to_threshold import compute_times_to_threshold


def rank_learning_speed(comparison: Comparison, methods: list[Method]) -> Ranking | None:
    """Return None if the speeds of `methods` are not comparable.

    A budget in episodes is judged by the return over all of training, and then by the frames that
    the episodes took. A budget in frames is judged by the seconds to the return threshold.
    """
    if comparison.has_equal_episode_budgets:
        returns = collect_samples(methods, compute_mean_training_return)
        margin = get_margin(comparison).value
        if returns and (ranking := rank_returns(returns, margin)).significantly_worse:
            return ranking
        costs = collect_episode_frames(comparison, methods)
    else:
        costs = _collect_seconds_to_threshold(comparison, methods)
    return rank_costs(costs) if costs else None


def collect_episode_frames(comparison: Comparison, methods: list[Method]) -> dict[Method, Array]:
    """Return each seed's frames, or {} unless fewer frames mean shorter paths to a goal."""
    has_goal = all(run.summary.goal_reached for run in comparison.runs if run.done)
    if not (has_goal and comparison.has_equal_episode_budgets):
        return {}
    return collect_samples(methods, lambda run: run.summary.frames)


def _collect_seconds_to_threshold(
    comparison: Comparison, methods: list[Method]
) -> dict[Method, Array]:
    """Return {} unless `methods` have budgets in frames, which may differ, and equal hardware."""
    if not all(method.group.budget for method in methods) or describe_unequal_timing(comparison):
        return {}
    times = compute_times_to_threshold(comparison)
    return {method: times[method].seconds for method in methods if len(times[method].seconds)}
