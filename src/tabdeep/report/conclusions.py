"""The answer as sentences. Each names a winner only where a test is significant.

Each `_describe_` function returns an empty string if it has nothing to report.
"""

import numpy as np

from tabdeep.report import caveats
from tabdeep.report.baselines import get_margin, get_random_return, is_no_better_than_random
from tabdeep.report.confounds import describe_confounds
from tabdeep.report.curves import compute_late_training_return, compute_mean_training_return
from tabdeep.report.factors import describe_factors
from tabdeep.report.formatting import (
    format_bytes,
    format_duration,
    format_float,
    format_integer,
    format_methods,
    format_optimum_name,
)
from tabdeep.report.grouping import Comparison, Method, collect_samples
from tabdeep.report.learning_speed import collect_episode_frames
from tabdeep.report.ranking import rank_costs, rank_returns, rank_scores
from tabdeep.report.ranking_text import format_cost_ranking, format_leads, format_return_ranking
from tabdeep.report.recommendation import format_recommendation
from tabdeep.report.significance import (
    MAX_REQUIRED_SEEDS,
    POWER,
    compute_pairwise_alpha,
    compute_required_seed_count,
)
from tabdeep.report.time_to_threshold import (
    TimeToThreshold,
    compute_times_to_threshold,
    get_threshold,
)

# An agent's file also holds its settings, so the files of equal models differ by a few bytes.
SAME_SIZE_RATIO = 1.02


def build_answer(comparison: Comparison) -> list[str]:
    """Return the recommendation, the scores, what else may explain them, and secondary results."""
    is_ranked = len(comparison.scored) > 1 and not caveats.describe_unequal_scoring(comparison)
    sentences = [format_recommendation(comparison)]
    if is_ranked:
        sentences += [_describe_scores(comparison), describe_factors(comparison)]
    if comparison.scored:
        sentences += [_describe_baselines(comparison), _describe_missing_success(comparison)]
    sentences += [
        *(f"{method.label} could not run: {method.reason}" for method in comparison.skipped),
        *describe_confounds(comparison),
        caveats.describe_unequal_frames(comparison),
        _describe_training_returns(comparison) or _describe_episode_frames(comparison),
    ]
    # Reaching a threshold that means failure is no achievement.
    has_success = not all(method.group.has_no_success for method in comparison.scored)
    if is_ranked and has_success and not is_no_better_than_random(comparison):
        sentences += [
            _describe_required_seeds(comparison),
            _describe_transfer(comparison),
            _describe_smaller_budgets(comparison),
            *_describe_speed(comparison),
        ]
    return list(filter(None, [*sentences, _describe_sizes(comparison)]))


def _describe_scores(comparison: Comparison) -> str:
    samples = {method: method.group.scores for method in comparison.scored}
    margin = get_margin(comparison).value
    ranking = format_return_ranking(samples, margin, "scores higher than", comparison.is_paired)
    if comparison.is_budget_sweep:
        return f"With {format_integer(comparison.shared_budgets[-1])} frames, {ranking}."
    return f"In mean return, {ranking}."


def _describe_required_seeds(comparison: Comparison) -> str:
    ranking, margin = rank_scores(comparison), get_margin(comparison).value
    competitors = [method for method in ranking.inconclusive if len(method.group.scores) > 1]
    if not competitors or len(ranking.best.group.scores) < 2:
        return ""
    alpha = compute_pairwise_alpha(len(comparison.scored))
    samples = ranking.best.group.scores, competitors[0].group.scores
    count = compute_required_seed_count(*samples, margin, alpha, comparison.is_paired)
    return (
        f"Deciding between {ranking.best.name} and {competitors[0].name} would take a new study of "
        f"{f'about {count}' if count else f'more than {MAX_REQUIRED_SEEDS:,}'} seeds each "
        f"({POWER:.0%} power)."
    )


def _describe_baselines(comparison: Comparison) -> str:
    clauses = []
    if (random_return := get_random_return(comparison)) is not None:
        clauses.append(f"random policy scores {format_float(random_return)}")
    if optimum := comparison.optimum:
        gap = optimum.value - comparison.scored[0].mean_score
        reference = f"the {format_optimum_name(optimum)} of {format_float(optimum.value)}"
        if np.isclose(gap, 0):
            clauses.append(f"best mean equals {reference}")
        elif gap < 0:
            clauses.append(
                f"best mean is {format_float(-gap)} above {reference}, by sampling error"
            )
        else:
            clauses.append(f"best mean is {format_float(gap)} short of {reference}")
    return f"The {', and the '.join(clauses)}." if clauses else ""


def _describe_missing_success(comparison: Comparison) -> str:
    methods = [method for method in comparison.scored if method.group.has_no_success]
    if not methods:
        return ""
    return f"In the final evaluation, {format_methods(methods)} never reached the goal."


def _describe_training_returns(comparison: Comparison) -> str:
    """Report a lead in training return only if the final scores do not show it."""
    periods = {"Late in training": compute_late_training_return}
    if comparison.has_equal_episode_budgets:
        periods["Over all of training"] = compute_mean_training_return
    margin = get_margin(comparison).value if comparison.scored else 0.0
    for period, compute_return in periods.items():
        samples = collect_samples(comparison.methods, compute_return)
        worse = rank_returns(samples, margin).significantly_worse if samples else []
        if set(worse) & set(_get_contenders(comparison)):
            ranking = format_return_ranking(samples, margin, "earns more than")
            return f"{period}, with exploration still on, {ranking}."
    return ""


def _get_contenders(comparison: Comparison) -> list[Method]:
    """Return the best method, and its ties if training is compared episode for episode."""
    if not comparison.scored:
        return comparison.methods
    best, equivalent, inconclusive, _ = rank_scores(comparison)
    return [best, *equivalent, *inconclusive] if comparison.has_equal_episode_budgets else [best]


def _describe_episode_frames(comparison: Comparison) -> str:
    frames = collect_episode_frames(comparison, comparison.scored)
    if not (frames and rank_costs(frames).significantly_worse):
        return ""
    times = {
        method: TimeToThreshold(sample, method.group.train_seconds, len(sample))
        for method, sample in frames.items()
    }
    return f"For the same episodes, {format_cost_ranking(times, 'frames', format_integer)}."


def _describe_transfer(comparison: Comparison) -> str:
    samples = {
        f"“{label}”": {
            method: sample
            for method in comparison.scored
            if len(sample := method.group.get_transfer_scores(label))
        }
        for label in comparison.transfer_labels
    }
    leads = format_leads(samples, get_margin(comparison).value, "on {}")
    return f"On changed tasks, {leads}." if leads else ""


def _describe_smaller_budgets(comparison: Comparison) -> str:
    samples = {
        format_integer(budget): {
            method: method.groups_by_budget[budget].scores for method in comparison.scored
        }
        for budget in comparison.shared_budgets[:-1]
    }
    leads = format_leads(samples, get_margin(comparison).value, "at {} frames")
    return f"On smaller budgets, {leads}." if leads else ""


def _describe_speed(comparison: Comparison) -> list[str]:
    threshold, random_return = get_threshold(comparison), get_random_return(comparison)
    if random_return is not None and threshold.value <= random_return:
        return []
    goal = f"a return of {format_float(threshold.value)} ({threshold.source})"
    times = {
        method: time
        for method, time in compute_times_to_threshold(comparison).items()
        if len(time.frames)
    }
    if not any(time.reached_count for time in times.values()):
        return [f"No run reached {goal} and stayed there, so none needs fewer seconds or frames."]
    if len(times) < 2:
        return [f"Too few runs finished to say who needs fewer seconds or frames to reach {goal}."]
    seconds = format_cost_ranking(times, "seconds", format_duration)
    if reason := caveats.describe_unequal_timing(comparison):
        seconds = f"the seconds are not comparable: {reason}"
    sentences = [f"To reach {goal}, {seconds}."]
    if comparison.is_budget_sweep:
        frames = format_cost_ranking(times, "frames", format_integer)
        sentences.append(f"Over separate runs at each budget, {frames}.")
    return sentences


def _describe_sizes(comparison: Comparison) -> str:
    sizes = {
        method: float(np.median([agent.bytes for agent in method.group.agents]))
        for method in comparison.methods
        if method.group.agents
    }
    if len(sizes) < 2:
        return ""
    min_size = min(sizes.values())
    smallest = [method for method in sizes if sizes[method] <= min_size * SAME_SIZE_RATIO]
    larger = sorted((method for method in sizes if method not in smallest), key=sizes.__getitem__)
    if not larger:
        return ""
    return (
        f"As for size, {format_methods(smallest)} ({format_bytes(min_size)}) "
        f"{'is' if len(smallest) == 1 else 'are'} smaller than "
        f"{format_methods(larger, lambda method: format_bytes(sizes[method]))}."
    )
