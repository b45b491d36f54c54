"""The report's figures: the data, the labels and the caption of each."""

from collections.abc import Callable

import numpy as np

from tabdeep.report import curves
from tabdeep.report.baselines import get_random_return
from tabdeep.report.curves import ConfidenceBand
from tabdeep.report.document import ReportFigure
from tabdeep.report.drawing import (
    AxisLabels,
    Baselines,
    Image,
    Line,
    Style,
    draw_heatmap,
    draw_lines,
    draw_samples,
    make_style,
)
from tabdeep.report.factors import MethodGrid, build_method_grid
from tabdeep.report.formatting import format_float, format_optimum_name
from tabdeep.report.grouping import Comparison, Method, SeedGroup
from tabdeep.report.statistics import Array
from tabdeep.report.sweeps import Sweep
from tabdeep.utils.run_files import POLICY_FILE

MAX_PLOTTED_METHODS = 12
MAX_EPISODE_POINTS = 500
# Returns are noisy, so each point averages about this many episodes over all seeds.
EPISODES_PER_RETURN_POINT = 100
MIN_RETURN_POINTS = 20
MIN_GRID_SPAN_MARGINS = 5
# An episode of this task has length 1 if it goes right, and length 2 if it goes left.
MAXIMIZATION_BIAS = "maximization-bias"


def make_evaluation_figures(comparison: Comparison) -> list[ReportFigure]:
    """Plot the evaluations during training against frames and against seconds."""
    specs = {
        "frames": ("frames", "Evaluation return against frames."),
        "seconds": (
            "training seconds",
            "The same against seconds, without evaluation, start-up and compilation.",
        ),
    }
    figures = []
    for name, (x_label, caption) in specs.items():
        lines = _make_validation_lines(comparison, by_seconds=name == "seconds")
        if any(len(line.band.x) > 1 for line in lines):
            labels = AxisLabels(x_label, "evaluation return")
            image = draw_lines(lines, labels, "auto", get_baselines(comparison))
            figures.append(ReportFigure(name, caption, image))
    return figures


def make_training_figures(comparison: Comparison) -> list[ReportFigure]:
    """Plot the training episodes against the unit of the budget."""
    methods = _select_methods(comparison)
    if all(method.group.settings.get("episodes") for method in methods if method.group.finished):
        return [*_make_episode_return_figure(comparison), *_make_episode_length_figure(comparison)]
    if not (lines := _make_lines(comparison, _compute_training_band)):
        return []
    labels = AxisLabels("frames", "training return")
    image = draw_lines(lines, labels, "auto", _get_training_baselines(comparison))
    return [ReportFigure("training", "Return in training, with exploration.", image)]


def make_score_figure(comparison: Comparison) -> ReportFigure:
    styles = _get_styles(comparison)
    samples = {
        method.name: (styles[method], method.group.scores)
        for method in comparison.scored[:MAX_PLOTTED_METHODS]
    }
    image = draw_samples(samples, "final return", get_baselines(comparison))
    caption = (
        "Mean final return, with its 95% interval clipped to the seeds' range. Ticks are seeds."
    )
    return ReportFigure("scores", caption, image)


def make_transfer_figure(comparison: Comparison) -> ReportFigure:
    """Plot the final return beside the return on each changed task."""
    labels = comparison.transfer_labels

    def compute_transfer_band(method: Method) -> ConfidenceBand | None:
        samples = [method.group.scores, *map(method.group.get_transfer_scores, labels)]
        indices = [index for index, sample in enumerate(samples) if len(sample)]
        return curves.compute_band(indices, [samples[i] for i in indices]) if indices else None

    lines = _make_lines(comparison, compute_transfer_band)
    image = draw_lines(lines, AxisLabels("", "final return"), ["as trained", *labels], Baselines())
    return ReportFigure("transfer", "The same agents on each changed task.", image)


def make_grid_figure(grid: MethodGrid, margin: float) -> ReportFigure:
    means = np.full((len(grid.algorithms), len(grid.models)), np.nan)
    for (algorithm, model), method in grid.cells.items():
        means[grid.algorithms.index(algorithm), grid.models.index(model)] = method.mean_score
    min_span = MIN_GRID_SPAN_MARGINS * margin
    image = draw_heatmap(means, grid.algorithms, grid.models, "mean final return", min_span)
    return ReportFigure("grid", "Mean final return. Darker is higher.", image)


def make_sweep_figures(
    sweep: Sweep, baselines: Baselines, names: tuple[str, str]
) -> list[ReportFigure]:
    """Plot the final return and the mean return over training, as the files `names`."""
    measures: dict[str, Callable[[SeedGroup], Array]] = {
        "final return": lambda group: group.scores,
        "mean return over training": lambda group: group.collect(
            curves.compute_mean_training_return
        ),
    }
    figures = []
    for name, (measure, get_sample) in zip(names, measures.items(), strict=True):
        if lines := _make_sweep_lines(sweep, get_sample):
            references = baselines if measure == "final return" else Baselines()
            image = draw_lines(lines, AxisLabels(sweep.setting, measure), "values", references)
            caption = f"{measure.capitalize()} against {sweep.setting}."
            figures.append(ReportFigure(name, caption, image))
    return figures


def make_budget_seconds_figure(comparison: Comparison) -> list[ReportFigure]:
    def compute_budget_band(method: Method) -> ConfidenceBand | None:
        groups = [group for group in method.groups_by_budget.values() if group.evaluations]
        seconds = [group.train_seconds.mean() for group in groups]
        return curves.compute_band(seconds, [group.scores for group in groups]) if groups else None

    if not (lines := _make_lines(comparison, compute_budget_band)):
        return []
    labels = AxisLabels("training seconds", "final return")
    image = draw_lines(lines, labels, "auto", get_baselines(comparison))
    caption = "Final return against the seconds that each budget took."
    return [ReportFigure("budget-seconds", caption, image)]


def load_policy_figures(comparison: Comparison) -> list[ReportFigure]:
    """Load the policy plot of each method's median seed."""
    figures = []
    for number, method in enumerate(comparison.scored[:MAX_PLOTTED_METHODS], start=1):
        scores = {
            run: run.evaluation.return_mean
            for run in method.group.runs
            if run.evaluation and (run.directory / POLICY_FILE).is_file()
        }
        if scores:
            run = sorted(scores, key=scores.__getitem__)[(len(scores) - 1) // 2]
            caption = f"{method.name}, seed {run.seed}: return {format_float(scores[run])}."
            image = Image((run.directory / POLICY_FILE).read_bytes())
            figures.append(ReportFigure(f"policy-{number}", caption, image))
    return figures


def get_baselines(comparison: Comparison) -> Baselines:
    optimum, random_return = comparison.optimum, get_random_return(comparison)
    return Baselines(
        optimum={format_optimum_name(optimum): optimum.value} if optimum else {},
        random={} if random_return is None else {"random": random_return},
    )


def _get_training_baselines(comparison: Comparison) -> Baselines:
    """The random policy's return depends on the step limit, and is measured under evaluation's."""
    baselines = get_baselines(comparison)
    has_one_limit = all(
        run.settings.get("max_steps") == run.settings.get("eval_max_steps")
        for run in comparison.runs
    )
    return baselines if has_one_limit else baselines._replace(random={})


def _make_episode_return_figure(comparison: Comparison) -> list[ReportFigure]:
    episode_count = max(
        sum(run.summary.episodes for run in method.group.finished) for method in comparison.methods
    )
    point_count = max(episode_count // EPISODES_PER_RETURN_POINT, MIN_RETURN_POINTS)
    if not (
        lines := _make_episode_lines(comparison, "return", min(point_count, curves.MAX_POINTS))
    ):
        return []
    labels = AxisLabels("episode", "training return")
    image = draw_lines(lines, labels, "linear", _get_training_baselines(comparison))
    return [ReportFigure("episodes", "Return in training, with exploration.", image)]


def _make_episode_length_figure(comparison: Comparison) -> list[ReportFigure]:
    if not (lines := _make_episode_lines(comparison, "length", MAX_EPISODE_POINTS)):
        return []
    name, y_label, caption = "length", "steps in the episode", "Length of each training episode."
    if comparison.env == MAXIMIZATION_BIAS:
        name, y_label, caption = "left", "% going left", "Training episodes that go left from A."
        lines = [
            Line(label, style, ConfidenceBand(x, *(100 * (length - 1) for length in lengths)))
            for label, style, (x, *lengths) in lines
        ]
    image = draw_lines(lines, AxisLabels("episode", y_label), "linear", log_y=name == "length")
    return [ReportFigure(name, caption, image)]


def _make_validation_lines(comparison: Comparison, by_seconds: bool) -> list[Line]:
    def compute_band(method: Method) -> ConfidenceBand | None:
        seed_curves = list(map(curves.get_validation_curve, method.group.finished))
        return curves.compute_curve_band(seed_curves, by_seconds, hold_last=True)

    return _make_lines(comparison, compute_band)


def _compute_training_band(method: Method) -> ConfidenceBand | None:
    return curves.compute_curve_band(list(map(curves.get_training_curve, method.group.finished)))


def _make_episode_lines(comparison: Comparison, column: str, max_points: int) -> list[Line]:
    return _make_lines(
        comparison,
        lambda method: curves.compute_episode_band(method.group.finished, column, max_points),
    )


def _make_sweep_lines(sweep: Sweep, get_sample: Callable[[SeedGroup], Array]) -> list[Line]:
    values = [value for groups in sweep.series.values() for value in groups]
    constants = {
        name: dict.fromkeys((min(values), max(values)), group)
        for name, group in sweep.constants.items()
    }
    lines = []
    for index, (name, groups) in enumerate((sweep.series | constants).items()):
        samples = {x: sample for x in sorted(groups) if len(sample := get_sample(groups[x]))}
        if samples:
            band = curves.compute_band(list(samples), list(samples.values()))
            lines.append(Line(name, make_style(index, line_index=name in constants), band))
    return lines[:MAX_PLOTTED_METHODS]


def _make_lines(
    comparison: Comparison, compute_band: Callable[[Method], ConfidenceBand | None]
) -> list[Line]:
    styles = _get_styles(comparison)
    bands = {method: compute_band(method) for method in _select_methods(comparison)}
    return [Line(method.name, styles[method], band) for method, band in bands.items() if band]


def _select_methods(comparison: Comparison) -> list[Method]:
    """Return the best `MAX_PLOTTED_METHODS` methods, in the comparison's order."""
    selected = comparison.ranked[:MAX_PLOTTED_METHODS]
    return [method for method in comparison.methods if method in selected]


def _get_styles(comparison: Comparison) -> dict[Method, Style]:
    """In a grid, the colour shows the model and the line style shows the algorithm."""
    styles = {method: make_style(index) for index, method in enumerate(_select_methods(comparison))}
    if grid := build_method_grid(comparison):
        for (algorithm, model), method in grid.cells.items():
            styles[method] = make_style(grid.models.index(model), grid.algorithms.index(algorithm))
    return styles
