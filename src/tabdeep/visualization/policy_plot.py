"""The plot of an agent's state values and greedy actions."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.path import Path as MarkerPath
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, IdentityTransform

from tabdeep.algorithms import Algorithm
from tabdeep.envs.policy_grid import PlotLayout
from tabdeep.envs.task import Task
from tabdeep.visualization.layout import (
    DOTS_PER_INCH,
    fix_label_positions,
    make_titled_axes,
    save_figure,
)
from tabdeep.visualization.policy_map import PolicyMap, make_policy_map
from tabdeep.visualization.projection import NO_ACTION

ARROW = MarkerPath([(0.5, 0), (-0.4, 0.375), (-0.175, 0), (-0.4, -0.375), (0.5, 0)], closed=True)
SYMBOLS = {
    name: ARROW.transformed(Affine2D().rotate_deg(90 * index))
    for index, name in enumerate(("right", "up", "left", "down"))
} | {"stay": MarkerPath.circle(radius=0.25)}
COLORMAP = colormaps["viridis"].with_extremes(under="#d9d9d9")
WALL_COLORMAP = ListedColormap(["none", "black"])
COLORBAR_MARGIN, MIN_AXES_WIDTH = 1.3, 6.0  # in inches; the subtitle needs that width
POINTS_PER_INCH = 72


def save_policy(path: Path, task: Task, algorithm: Algorithm, title: str) -> None:
    policy_map = make_policy_map(task, algorithm)
    save_figure(make_policy_figure(policy_map, task, format_value_label(algorithm), title), path)


def make_policy_figure(policy_map: PolicyMap, task: Task, value_label: str, title: str) -> Figure:
    values, actions, layout = policy_map
    is_tied = np.isfinite(values) & (actions == NO_ACTION)
    notes = [layout.subtitle]
    notes += [f"{name[0].upper()}: {name}." for name in task.action_names if name not in SYMBOLS]
    notes += ["Grey: all actions tie."] if is_tied.any() else []
    width, height = layout.inches
    right_margin = COLORBAR_MARGIN + max(MIN_AXES_WIDTH - width, 0)
    figure, axes = make_titled_axes(width, height, right_margin, title, " ".join(notes))
    image = _draw_values(axes, layout, values, is_tied)
    if layout.is_wall is not None and layout.is_wall.any():
        axes.imshow(layout.is_wall, WALL_COLORMAP, vmin=0, aspect="auto", interpolation="nearest")
    _draw_actions(axes, image, policy_map, task)
    for x, y, text in layout.annotations:
        axes.text(x, y, text, ha="center", va="center", size=9)
    if layout.axis_options:
        axes.locator_params(nbins=5)
        axes.set(**layout.axis_options)
    else:
        axes.set_axis_off()
    _draw_colorbar(figure, axes, image, value_label)
    return figure


def format_value_label(algorithm: Algorithm) -> str:
    if getattr(algorithm.settings, "normalize_rewards", False):
        return "normalised value (no unit)"
    return f"expected return, γ = {algorithm.settings.gamma:g}"


def _draw_values(
    axes: Axes, layout: PlotLayout, values: np.ndarray, is_tied: np.ndarray
) -> AxesImage:
    """Initial values can exceed all learnt ones, so tied cells are left out of the colour range."""
    learnt_values = values[np.isfinite(values) & ~is_tied]
    low, high = (learnt_values.min(), learnt_values.max()) if learnt_values.size else (0.0, 1.0)
    below_range = low - 1 - (high - low) - abs(low)
    image = axes.imshow(
        np.where(is_tied, below_range, values), COLORMAP, vmin=low, vmax=high,
        extent=layout.extent, aspect="auto", interpolation="nearest",
    )  # fmt: skip
    axes.set_autoscale_on(False)
    return image


def _draw_actions(axes: Axes, image: AxesImage, policy_map: PolicyMap, task: Task) -> None:
    """Draw an arrow or a label in each cell, with one artist for each action."""
    values, actions, layout = policy_map
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    rows, columns = np.indices(actions.shape)
    x = left + (right - left) * (columns + 0.5) / actions.shape[1]
    y = top + (bottom - top) * (rows + 0.5) / actions.shape[0]
    stride = layout.marker_stride
    has_marker = (rows % stride == stride // 2) & (columns % stride == stride // 2)
    cell_inches = min(layout.inches[0] / actions.shape[1], layout.inches[1] / actions.shape[0])
    size = min(0.62 * stride * cell_inches * POINTS_PER_INCH, 16)
    for action in np.unique(actions[has_marker & (actions != NO_ACTION)]).tolist():
        label = format_action(task, action)
        selected = has_marker & (actions == action)
        if label in SYMBOLS:
            # With only two directions, a colour for each separates their regions.
            is_black = label == "right" and "up" not in task.action_names
            face, edge = ("black", "white") if is_black else ("white", "black")
            style = {"facecolors": face, "edgecolors": edge, "linewidths": size / 25}
            marker = SYMBOLS[label]
        else:
            is_light = np.asarray(image.norm(values[selected])) > 0.55
            style = {"facecolors": np.where(is_light, "black", "white").tolist(), "linewidths": 0}
            marker = _make_text_marker(label)
        markers = PathCollection(
            [marker], [size**2], offsets=np.column_stack([x[selected], y[selected]]),
            offset_transform=axes.transData, transform=IdentityTransform(), label=label, **style,
        )  # fmt: skip
        axes.add_collection(markers, autolim=False)


def format_action(task: Task, action: int) -> str:
    """Return a direction, a name's initial, or the action that the environment receives."""
    if task.action_names:
        name = task.action_names[action]
        return name if name in SYMBOLS else name[0].upper()
    if sizes := task.spaces.action_sizes:
        parts = np.unravel_index(action, sizes) + np.array(task.spaces.first_actions).ravel()
        return ",".join(map(str, parts))
    return str(action + task.spaces.first_action)


def _make_text_marker(text: str) -> MarkerPath:
    """Return the outline of `text`, centred and scaled to fit a cell."""
    outline = TextPath((0, 0), text, size=1)
    low, high = outline.vertices.min(axis=0), outline.vertices.max(axis=0)
    scale = min(1.25, 1.45 / (high[0] - low[0]))
    return outline.transformed(Affine2D().translate(*-(low + high) / 2).scale(scale))


def _draw_colorbar(figure: Figure, axes: Axes, image: AxesImage, label: str) -> None:
    box, inch = axes.get_position(), DOTS_PER_INCH / figure.bbox.width
    bar_axes = figure.add_axes((box.x1 + 0.15 * inch, box.y0, 0.18 * inch, box.height))
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10])
    figure.colorbar(image, cax=bar_axes, label=label, ticks=ticks, format="%.4g")
    fix_label_positions(bar_axes)
    bar_axes.yaxis.set_label_coords(4.4, 0.5)
