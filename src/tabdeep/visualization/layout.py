"""Figure layout in fixed inches. Every run draws figures, and automatic layout is slow."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tabdeep.utils.files import write_atomically

DOTS_PER_INCH = 100
# In inches: margins for the tick labels, the axis labels and the title.
LEFT_MARGIN, BOTTOM_MARGIN, TOP_MARGIN = 0.9, 0.6, 0.65


def make_titled_axes(
    width: float, height: float, right_margin: float, title: str, subtitle: str = ""
) -> tuple[Figure, Axes]:
    """Return a figure and its axes. All sizes are in inches."""
    figure = Figure(
        (LEFT_MARGIN + width + right_margin, BOTTOM_MARGIN + height + TOP_MARGIN), DOTS_PER_INCH
    )
    full_width, full_height = figure.get_size_inches()
    axes = figure.add_axes(
        (
            LEFT_MARGIN / full_width,
            BOTTOM_MARGIN / full_height,
            width / full_width,
            height / full_height,
        )
    )
    text_options: dict[str, Any] = {"transform": figure.dpi_scale_trans, "parse_math": False}
    figure.text(LEFT_MARGIN, full_height - 0.3, title, size=12, **text_options)
    figure.text(LEFT_MARGIN, full_height - 0.52, subtitle, size=9, color="#555555", **text_options)
    fix_label_positions(axes)
    return figure, axes


def fix_label_positions(axes: Axes) -> None:
    """Automatic positions of labels and titles would make matplotlib measure every tick again."""
    width, height = axes.bbox.width / DOTS_PER_INCH, axes.bbox.height / DOTS_PER_INCH
    axes.xaxis.set_label_coords(0.5, -0.32 / height)
    axes.yaxis.set_label_coords(-0.62 / width, 0.5)
    axes.set_title("", y=1)


def save_figure(figure: Figure, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 1})
