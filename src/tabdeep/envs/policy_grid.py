"""A task's observations arranged on a plane, for the policy plot. This imports no matplotlib."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

MAX_COLUMNS = 100  # more would leave no space for arrows
MIN_INCHES = 1.8  # the length of the colour bar's label


class Annotation(NamedTuple):
    x: float
    y: float
    text: str


@dataclass
class PlotLayout:
    """How a grid of values is displayed.

    Attributes:
        inches: The width and height of the axes.
        extent: The left, right, bottom and top edges, if the axes do not count cells.
        axis_options: Keywords of `Axes.set`, such as `xlabel`. With none, the axes are hidden.
        marker_stride: An action is drawn in every `marker_stride`-th row and column.
        is_wall: [rows, columns], the blank cells to draw as walls.
    """

    inches: tuple[float, float]
    subtitle: str
    extent: tuple[float, float, float, float] | None = None
    axis_options: dict[str, Any] = field(default_factory=dict)
    annotations: list[Annotation] = field(default_factory=list)
    marker_stride: int = 1
    is_wall: np.ndarray | None = None


class PolicyGrid(NamedTuple):
    observations: np.ndarray  # [rows from the top, columns, observation_size]; NaN for a blank cell
    layout: PlotLayout


class Panel(NamedTuple):
    observations: np.ndarray  # as in PolicyGrid
    title: str = ""
    annotations: Sequence[Annotation] = ()  # x is a column of this panel, and y a row
    is_wall: np.ndarray | bool = False


def count_panel_columns(panel_count: int) -> int:
    return math.ceil(math.sqrt(panel_count))


def arrange_panels(panels: Sequence[Panel], subtitle: str) -> PolicyGrid:
    """Tile panels of one shape into a single image, which draws much faster than separate axes."""
    height, width, observation_size = panels[0].observations.shape
    panel_columns = count_panel_columns(len(panels))
    panel_rows = math.ceil(len(panels) / panel_columns)
    gap = math.ceil(width * panel_columns / 30) if panels[0].title else 0
    row_count, column_count = panel_rows * (height + gap), panel_columns * (width + gap) - gap
    observations = np.full((row_count, column_count, observation_size), np.nan)
    annotations, is_wall = [], np.zeros((row_count, column_count), bool)
    for index, panel in enumerate(panels):
        top = gap + index // panel_columns * (height + gap)
        left = index % panel_columns * (width + gap)
        cells = np.s_[top : top + height, left : left + width]
        observations[cells], is_wall[cells] = panel.observations, panel.is_wall
        annotations += [Annotation(left + x, top + y, text) for x, y, text in panel.annotations]
        if panel.title:
            annotations.append(Annotation(left + (width - 1) / 2, top - (gap + 1) / 2, panel.title))
    longest_side = max(row_count, column_count)
    cell_inches = (6 if longest_side <= MAX_COLUMNS / 2 else 9) / longest_side
    inches = max(column_count * cell_inches, MIN_INCHES), max(row_count * cell_inches, MIN_INCHES)
    layout = PlotLayout(inches, subtitle, annotations=annotations, is_wall=is_wall)
    return PolicyGrid(observations, layout)
