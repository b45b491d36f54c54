"""The tables of a comparison, as rows of text with the header first."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from tabdeep.report import statistics
from tabdeep.report.baselines import get_margin, get_random_return
from tabdeep.report.caveats import describe_unequal_scoring
from tabdeep.report.curves import compute_late_training_return, compute_mean_training_return
from tabdeep.report.factors import MethodGrid
from tabdeep.report.formatting import (
    MISSING,
    format_bytes,
    format_duration,
    format_estimate,
    format_float,
    format_integer,
)
from tabdeep.report.grouping import Comparison, Method, SeedGroup
from tabdeep.report.records import TuningRecord, get_evaluation_metrics
from tabdeep.report.settings import (
    format_enhancements,
    format_setting,
    get_learning_settings,
    get_task_settings,
    make_distinct_names,
)
from tabdeep.report.significance import Verdict, compare_samples, compute_pairwise_alpha
from tabdeep.report.statistics import Array
from tabdeep.report.time_to_threshold import compute_times_to_threshold

Table = list[list[str]]

MAX_PAIRED_METHODS = 6
VERDICT_TEXTS = {
    Verdict.GREATER: "A scores higher",
    Verdict.EQUIVALENT: "equivalent",
    Verdict.INCONCLUSIVE: "no clear difference",
}


def build_score_table(comparison: Comparison) -> Table:
    def format_gap(score: float) -> str:
        return format_float(comparison.optimum.value - score) if comparison.optimum else MISSING

    header = ["Method", "Seeds scored", "Mean return", "Interquartile mean", "Gap to best possible"]
    table = [[*header, "Late training return", "Mean return over training"]]
    for method in comparison.ranked:
        group, scores = method.group, method.group.scores
        cells = [MISSING] * 3
        if len(scores):
            interquartile_mean = format_estimate(statistics.estimate_interquartile_mean(scores))
            cells = [_format_mean(scores), interquartile_mean, format_gap(method.mean_score)]
        cells += [
            _format_mean(group.collect(compute_return))
            for compute_return in (compute_late_training_return, compute_mean_training_return)
        ]
        table.append([method.name, f"{len(scores)} of {len(group.runs)}", *cells])
    if (random_return := get_random_return(comparison)) is not None:
        cells = [format_float(random_return), MISSING, format_gap(random_return)]
        table.append(["random policy", MISSING, *cells, MISSING, MISSING])
    return table


def build_pair_table(comparison: Comparison) -> Table:
    """List every pair, or only the best method's pairs if there are many methods."""
    methods, margin = comparison.scored, get_margin(comparison).value
    alpha = compute_pairwise_alpha(len(methods))
    is_comparable = not describe_unequal_scoring(comparison)

    def build_row(first: Method, second: Method) -> list[str]:
        samples = first.group.scores, second.group.scores
        verdict = compare_samples(*samples, margin, alpha, comparison.is_paired)
        return [
            first.name,
            second.name,
            VERDICT_TEXTS[verdict] if is_comparable else "not comparable",
            format_estimate(statistics.compute_probability_of_improvement(*samples)),
            format_estimate(statistics.estimate_difference(*samples, alpha)),
        ]

    header = ["A", "B", "Verdict", "Probability that A beats B", "Mean of A minus mean of B"]
    return [header] + [
        build_row(first, second)
        for first, second in combinations(methods, 2)
        if len(methods) <= MAX_PAIRED_METHODS or first is methods[0]
    ]


def build_grid_table(grid: MethodGrid) -> Table:
    def format_cell(method: Method | None) -> str:
        return _format_mean(method.group.scores) if method else MISSING

    return [["Algorithm", *grid.models]] + [
        [algorithm, *(format_cell(grid.cells.get((algorithm, model))) for model in grid.models)]
        for algorithm in grid.algorithms
    ]


def build_budget_table(comparison: Comparison) -> Table:
    def format_cell(group: SeedGroup | None) -> str:
        if not group:
            return MISSING
        return f"{_format_mean(group.scores)}, {len(group.scores)} of {len(group.runs)}"

    budgets = sorted({group.budget for group in comparison.groups})
    header = [f"{format_integer(budget)} frames" if budget else "By episodes" for budget in budgets]
    return [["Method", *header]] + [
        [method.name, *(format_cell(method.groups_by_budget.get(budget)) for budget in budgets)]
        for method in comparison.methods
    ]


def build_transfer_table(comparison: Comparison) -> Table:
    labels = comparison.transfer_labels
    return [["Method", "As trained", *labels]] + [
        [
            method.name,
            _format_mean(method.group.scores),
            *(_format_mean(method.group.get_transfer_scores(label)) for label in labels),
        ]
        for method in comparison.scored
    ]


def build_threshold_table(comparison: Comparison) -> Table:
    header = ["Method", "Reached", "Never reached", "No result", "Median frames", "Median seconds"]
    return [header] + [
        [
            method.name,
            f"{time.reached_count} of {time.seed_count}",
            str(len(time.frames) - time.reached_count),
            str(time.seed_count - len(time.frames)),
            _format_median(time.frames, format_integer),
            _format_median(time.seconds, format_duration),
        ]
        for method, time in compute_times_to_threshold(comparison).items()
    ]


def build_metric_table(comparison: Comparison) -> Table:
    methods = comparison.scored
    columns = [list(map(get_evaluation_metrics, method.group.evaluations)) for method in methods]
    names = dict.fromkeys(name for column in columns for metrics in column for name in metrics)
    return [["Metric", *(method.name for method in methods)]] + [
        [name, *(_format_metric(column, name) for column in columns)] for name in names
    ]


def build_cost_table(comparison: Comparison) -> Table:
    table = [["Method", "Kind", "Parameters", "Size", "One action", "Frames", "Training time"]]
    for method in comparison.methods:
        group, agents = method.group, method.group.agents
        latencies = [agent.action_seconds for agent in agents if agent.action_seconds is not None]
        table.append(
            [
                method.name,
                method.model_kind or MISSING,
                _format_median([agent.parameters for agent in agents], format_integer),
                _format_median([agent.bytes for agent in agents], format_bytes),
                _format_median(latencies, format_duration),
                _format_median([run.summary.frames for run in group.finished], format_integer),
                _format_median(group.train_seconds, format_duration),
            ]
        )
    return table


def build_tuning_table(searches: Sequence[TuningRecord]) -> Table:
    table = [["Method", "Chosen", "Score", "On fresh seeds", "Changes to the preset"]]
    names = make_distinct_names(
        [search.label for search in searches], [search.varied for search in searches]
    )
    for name, search in zip(names, searches, strict=True):
        for index, trial in enumerate(search.trials):
            score, confirmation_score = (
                MISSING if value is None else format_float(value)
                for value in (trial.score, trial.confirmation_score)
            )
            changes = (f"{key} {format_setting(value)}" for key, value in trial.settings.items())
            chosen = "yes" if index == search.chosen else ""
            outcome = f"failed: {trial.error}" if trial.error else score
            table.append([name, chosen, outcome, confirmation_score, ", ".join(changes) or "none"])
    return table


def build_enhancement_table(comparison: Comparison) -> Table:
    return [["Method", "Preset", "Additions"]] + [
        [
            method.name,
            str(method.group.settings.get("preset") or MISSING),
            "; ".join(format_enhancements(method.group.settings))
            or ("none" if method.group.finished else MISSING),
        ]
        for method in comparison.methods
    ]


def build_settings_table(comparison: Comparison) -> Table:
    columns = [
        get_task_settings(group.settings)
        | {name: group.settings.get(name) for name in ("frames", "threads", "device")}
        | get_learning_settings(group.settings)
        | {"seeds": [run.seed for run in group.runs]}
        | {f"{name} version": value for name, value in group.runs[0].summary.versions.items()}
        for group in (method.group for method in comparison.methods)
    ]
    texts = [
        {name: format_setting(value) for name, value in column.items() if value is not None}
        for column in columns
    ]
    names = dict.fromkeys(name for column in texts for name in column)
    return [["Setting", *(method.name for method in comparison.methods)]] + [
        [name, *(column.get(name, MISSING) for column in texts)] for name in names
    ]


def _format_metric(metrics_by_seed: list[dict[str, float]], name: str) -> str:
    sample = np.array([metrics[name] for metrics in metrics_by_seed if name in metrics], float)
    if len(sample) in (0, len(metrics_by_seed)):
        return _format_mean(sample)
    return f"{_format_mean(sample)}, {len(sample)} of {len(metrics_by_seed)} seeds"


def _format_mean(sample: Array) -> str:
    return format_estimate(statistics.estimate_mean(sample)) if len(sample) else MISSING


def _format_median(sample: Array | Sequence[float], format_value: Callable[[float], str]) -> str:
    return format_value(float(np.median(sample))) if len(sample) else MISSING
