"""The learning curve of one run."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from tabdeep.visualization.layout import make_titled_axes, save_figure

Rows = Sequence[Mapping[str, float | None]]

LINE_STYLES: dict[str, dict[str, Any]] = {
    "train_return": {"label": "training, exploring", "color": "#999999"},
    "eval_return": {"label": "evaluation, greedy", "color": "#0072b2"},
}
MAX_MARKED_POINTS = 30
EARLY_FRACTION = 0.1  # of a run, whose training returns do not set the axis range
OUTLIER_SPANS = 2


def save_curve(path: Path, rows: Rows, title: str) -> None:
    save_figure(make_curve_figure(rows, title), path)


def make_curve_figure(rows: Rows, title: str) -> Figure:
    """Plot the `train_return` and `eval_return` of the rows of metrics.csv against `frames`."""
    figure, axes = make_titled_axes(6, 3.3, 0.3, title)
    series = {name: _get_points(rows, name) for name in LINE_STYLES}
    cutoff = _compute_outlier_cutoff(series["train_return"], series["eval_return"])
    for name, points in series.items():
        if len(points):
            marker = "o" if len(points) <= MAX_MARKED_POINTS else ""
            has_outliers = bool(points[:, 1].min() < cutoff)
            axes.plot(*points.T, marker=marker, ms=4, clip_on=has_outliers, **LINE_STYLES[name])
    _mark_outliers(axes, np.vstack(list(series.values())), cutoff)
    last_frame = rows[-1]["frames"] if rows else None
    axes.set(xlabel="frames", ylabel="mean return", xlim=(0, 1.01 * (last_frame or 1)))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e6e6")
    _add_legend(axes)
    return figure


def _get_points(rows: Rows, name: str) -> np.ndarray:
    points = [(row["frames"], row[name]) for row in rows if row.get(name) is not None]
    return np.array(points, float).reshape(-1, 2)


def _compute_outlier_cutoff(training: np.ndarray, evaluation: np.ndarray) -> float:
    """Return the level below which a point would flatten the rest of the curve.

    An early greedy policy often loops until the step limit, far below any later return.
    """
    is_late = training[:, 0] >= EARLY_FRACTION * training[:, 0].max(initial=0)
    returns = np.concatenate([training[is_late, 1], evaluation[-1:, 1]])
    if len(returns) == 0:
        return -math.inf
    span = max(np.ptp(returns), abs(returns.max())) or math.inf
    return returns.min() - OUTLIER_SPANS * span


def _mark_outliers(axes: Axes, points: np.ndarray, cutoff: float) -> None:
    """Fit the axis to the other points, and mark each outlier on its lower edge."""
    is_outlier = points[:, 1] < cutoff
    if not is_outlier.any():
        return
    low, high = points[~is_outlier, 1].min(), points[:, 1].max()
    margin = 0.08 * ((high - low) or abs(high))
    axes.set_ylim(low - margin, high + margin)
    frames, label = points[is_outlier, 0], f"off scale, down to {points[:, 1].min():,.6g}"
    bottom = np.full(len(frames), low - margin)
    axes.plot(frames, bottom, "v", ms=5, color="#d55e00", clip_on=False, label=label)


def _add_legend(axes: Axes) -> None:
    if axes.lines:
        # Above the axes it hides no part of any curve.
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=9,
            borderpad=0, columnspacing=1, handlelength=1.5,
        )  # fmt: skip
    else:
        note = "No episode ended, and evaluation was off."
        axes.text(0.5, 0.5, note, ha="center", transform=axes.transAxes)
        axes.set_yticks([])
        axes.grid(False)
