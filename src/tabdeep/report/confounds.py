"""Causes other than the method itself that may explain a score. Each gets one sentence."""

from collections.abc import Callable
from statistics import fmean, median

import numpy as np

from tabdeep.report.baselines import get_margin, get_random_return, is_no_better_than_random
from tabdeep.report.curves import compute_late_gain
from tabdeep.report.formatting import format_count, format_float, format_methods
from tabdeep.report.grouping import Comparison, Method
from tabdeep.report.statistics import estimate_mean
from tabdeep.report.time_to_threshold import compute_evaluation_noise
from tabdeep.utils.summary import EvaluationRecord

MIN_UNSEEN_STATE_RATE = 0.01
# Fractions of the distance from the random policy's return to a learnt policy's.
MAX_FAILED_SEED_PROGRESS = 0.25
MIN_SAMPLING_ADVANTAGE = 0.1


def describe_confounds(comparison: Comparison) -> list[str]:
    """Return a sentence for each confound that applies to any method."""
    scored, trailing = comparison.scored, _get_trailing_methods(comparison)
    checks: list[tuple[list[Method], Callable[[Comparison, Method], str], str]] = [
        (
            comparison.methods,
            _describe_missing_seeds,
            "Some seeds of {} failed or did not finish, and the means leave them out.",
        ),
        (scored, _describe_failed_seeds, "Some seeds of {} failed to learn."),
        (
            scored,
            _describe_late_gain,
            "A larger budget may change this: the return of {} was still improving at the end.",
        ),
        (trailing, _describe_binning, "The bins may be what limits {}: try other --bins."),
        (
            trailing,
            _describe_unseen_states,
            "The evaluation of {} met states that training never visited.",
        ),
        (
            scored,
            _describe_cut_episodes,
            "tabdeep's own step limit cut the evaluation of {} short: raise --eval-max-steps "
            "if episodes should last longer.",
        ),
        (
            scored,
            _describe_sampling_advantage,
            "Greedy play, which is what is scored, is far below sampled play for {}.",
        ),
    ]
    sentences = []
    for methods, describe, template in checks:
        details = {method: text for method in methods if (text := describe(comparison, method))}
        if details:
            sentences.append(template.format(format_methods(details, details.__getitem__)))
    return sentences


def _get_trailing_methods(comparison: Comparison) -> list[Method]:
    """Return the methods with a low score to explain: all, if no other method sets a standard."""
    methods = comparison.scored
    if len(methods) < 2 or is_no_better_than_random(comparison):
        return methods
    min_score = methods[0].mean_score - get_margin(comparison).value
    return [method for method in methods if method.mean_score < min_score]


def _describe_missing_seeds(_: Comparison, method: Method) -> str:
    runs = [run for group in method.groups_by_budget.values() for run in group.runs]
    missing_count = sum(not run.done for run in runs)
    return f"{missing_count} of {format_count(len(runs), 'run')}" if missing_count else ""


def _describe_failed_seeds(comparison: Comparison, method: Method) -> str:
    evaluations, random_return = method.group.evaluations, get_random_return(comparison)
    best = max(evaluations, key=lambda evaluation: evaluation.return_mean)
    is_failed = np.array([_is_failed_seed(item, best, random_return) for item in evaluations])
    if not is_failed.any():
        return ""
    mean_score = format_float(method.group.scores[~is_failed].mean())
    return f"{is_failed.sum()} of {len(evaluations)}; the mean of the others is {mean_score}"


def _is_failed_seed(
    evaluation: EvaluationRecord, best: EvaluationRecord, random_return: float | None
) -> bool:
    """Whether a seed has no success or is near the random policy, unlike the `best` seed."""
    if evaluation.metrics.get("success_rate") == 0 and best.metrics.get("success_rate", 0) >= 0.5:
        return True
    noise = compute_evaluation_noise(evaluation) + compute_evaluation_noise(best)
    if (
        random_return is None
        or best.return_mean - max(evaluation.return_mean, random_return) <= noise
    ):
        return False
    progress = (evaluation.return_mean - random_return) / (best.return_mean - random_return)
    return progress < MAX_FAILED_SEED_PROGRESS


def _describe_late_gain(comparison: Comparison, method: Method) -> str:
    """The median gain must exceed the margin, and the gains must exceed their noise."""
    margin, optimum = get_margin(comparison).value, comparison.optimum
    gains = [gain for gain in map(compute_late_gain, method.group.finished) if gain is not None]
    if not gains or (optimum and method.mean_score >= optimum.value - margin):
        return ""
    gain, interval = median(gains), estimate_mean(np.array(gains)).interval
    curve_episodes = method.group.settings.get("curve_episodes")
    noise = compute_evaluation_noise(method.group.evaluations[0], curve_episodes)
    is_clear = min(gains) > noise or (interval is not None and interval[0] > 0)
    return f"+{format_float(gain)}" if is_clear and gain > margin else ""


def _describe_binning(_: Comparison, method: Method) -> str:
    count = max((agent.binned_dimensions or 0 for agent in method.group.agents), default=0)
    return format_count(count, "binned dimension") if count else ""


def _describe_unseen_states(_: Comparison, method: Method) -> str:
    rate = fmean(evaluation.unseen_state_rate or 0 for evaluation in method.group.evaluations)
    return f"{rate:.0%} of steps" if rate >= MIN_UNSEEN_STATE_RATE else ""


def _describe_cut_episodes(_: Comparison, method: Method) -> str:
    evaluations = method.group.evaluations
    cut_count = round(sum((item.cut_rate or 0) * item.episodes for item in evaluations))
    episode_count = sum(item.episodes for item in evaluations)
    return f"{cut_count:,} of {format_count(episode_count, 'episode')}" if cut_count else ""


def _describe_sampling_advantage(comparison: Comparison, method: Method) -> str:
    evaluations = [item for item in method.group.evaluations if not item.sample]
    sampled_returns = [
        item.sampled_return for item in evaluations if item.sampled_return is not None
    ]
    random_return = get_random_return(comparison)
    if not sampled_returns or random_return is None:
        return ""
    sampled_return = fmean(sampled_returns)
    # The sampled return is as noisy as the greedy one, or more.
    noise = 2 * fmean(map(compute_evaluation_noise, evaluations)) / len(evaluations) ** 0.5
    scale = min(
        abs(sampled_return - random_return), max(abs(sampled_return), abs(method.mean_score))
    )
    min_advantage = max(MIN_SAMPLING_ADVANTAGE * scale, get_margin(comparison).value, noise)
    if sampled_return - method.mean_score <= min_advantage:
        return ""
    return f"{format_float(method.mean_score)} against {format_float(sampled_return)}"
