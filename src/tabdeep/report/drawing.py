"""Matplotlib drawing. Each figure is small and shows one quantity, to be legible on a phone."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FixedLocator, LogLocator, MaxNLocator, NullLocator

from tabdeep.report.curves import ConfidenceBand, compute_band
from tabdeep.report.formatting import format_float
from tabdeep.report.statistics import Array

# The Okabe-Ito palette, which is distinguishable with colour blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
LINE_STYLES = ("-", "--", "-.", ":")
WIDTH_INCHES = 4.2
DPI = 200
MAX_LABEL_LENGTH = 44
MAX_TWO_COLUMN_LABEL_LENGTH = 24
MAX_MARKED_POINTS = 10
MAX_BANDS = 6
# The return axis extends below the best value by at most this multiple of its magnitude.
MAX_RELATIVE_DEPTH = 8
# It extends below the random policy's return by at most this fraction of the distance to the best.
MAX_DEPTH_BELOW_RANDOM = 0.15
MIN_LOG_AXIS_RATIO = 8
RC_PARAMS: Any = {
    "font.size": 10,
    "text.parse_math": False,  # a dollar sign in a name is not TeX
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.columnspacing": 1.0,
}


class Image(NamedTuple):
    png: bytes
    pdf: bytes | None = None


class Style(NamedTuple):
    color: str
    linestyle: str


class Line(NamedTuple):
    label: str
    style: Style
    band: ConfidenceBand


class Baselines(NamedTuple):
    """Reference returns by label. A random return far below the curves is only in the legend."""

    optimum: Mapping[str, float] = {}
    random: Mapping[str, float] = {}


class AxisLabels(NamedTuple):
    x: str
    y: str


def make_style(color_index: int, line_index: int = 0) -> Style:
    """Return a style. Each further cycle through `COLORS` takes the next line style."""
    cycle, index = divmod(color_index, len(COLORS))
    return Style(COLORS[index], LINE_STYLES[(cycle + line_index) % len(LINE_STYLES)])


def draw_lines(
    lines: Sequence[Line],
    labels: AxisLabels,
    x_scale: Literal["linear", "auto", "values"] | list[str],
    baselines: Baselines | None = None,
    log_y: bool = False,
) -> Image:
    """Draw each line with its band.

    Args:
        lines: At least one line.
        labels: The labels of the axes.
        x_scale: "auto" is logarithmic if the range is large. "values" also puts a tick at each x.
            A list names the categories at x = 0, 1, ... With either, no return is cut off.
        baselines: Given if y is a return.
        log_y: Whether y is logarithmic if its range is large.
    """
    names = [_shorten_label(line.label) for line in lines]
    column_count = 2 if max(map(len, names)) <= MAX_TWO_COLUMN_LABEL_LENGTH else 1
    with _create_axes(height=2.9 + 0.2 * np.ceil((len(lines) + 2) / column_count)) as axes:
        for name, (_, style, band) in zip(names, lines, strict=True):
            marker = "o" if len(band.x) <= MAX_MARKED_POINTS else ""
            axes.plot(band.x, band.mean, marker=marker, ms=3.5, label=name, **style._asdict())
            if len(lines) <= MAX_BANDS:
                axes.fill_between(band.x, band.low, band.high, color=style.color, alpha=0.18, lw=0)
        _scale_x_axis(axes, np.unique(np.concatenate([line.band.x for line in lines])), x_scale)
        means = [line.band.mean for line in lines]
        if baselines:
            if x_scale in ("linear", "auto"):
                limits = compute_return_limits(means, baselines)
            else:
                bounds = [bound for line in lines for bound in (line.band.low, line.band.high)]
                limits = _compute_full_limits(np.concatenate(bounds), baselines)
            _draw_baselines(axes.axhline, baselines, limits)
            axes.set_ylim(limits)
        elif log_y and _needs_log_axis(np.concatenate(means)):
            axes.set_yscale("log")
            axes.set_ylim(min(map(np.min, means)) / 1.3, max(map(np.max, means)) * 1.3)
            _set_log_ticks(axes.yaxis)
        axes.set(xlabel=labels.x, ylabel=labels.y)
        _add_legend(axes, column_count)
        return _render(axes)


def draw_samples(
    samples: Mapping[str, tuple[Style, Array]], label: str, baselines: Baselines
) -> Image:
    """Draw a row for each name: a tick for each seed, and the mean with its bounds."""
    names = [textwrap.fill(_shorten_label(name), 24) for name in samples]
    with _create_axes(height=1.3 + 0.42 * len(samples)) as axes:
        for row, ((color, _), sample) in enumerate(samples.values()):
            _, (mean,), (low,), (high,) = compute_band([row], [sample])
            axes.plot(sample, np.full(len(sample), row + 0.24), "|", color=color, alpha=0.6)
            axes.plot([low, high], [row, row], color=color)
            axes.plot(mean, row, "o", color=color)
        values = np.concatenate([sample for _, sample in samples.values()])
        limits = _compute_full_limits(values, baselines)
        _draw_baselines(axes.axvline, baselines, limits)
        axes.set_yticks(range(len(samples)), names)
        axes.set(xlabel=label, xlim=limits, ylim=(len(samples) - 0.4, -0.5))
        axes.locator_params(axis="x", nbins=4)
        _add_legend(axes, column_count=1)
        return _render(axes)


def draw_heatmap(
    values: Array, rows: Sequence[str], columns: Sequence[str], label: str, min_span: float
) -> Image:
    """Draw `values` of shape [rows, columns], darker for higher. NaN leaves a cell empty.

    The colours cover a range of at least `min_span`, so that negligible differences stay faint.
    """
    with _create_axes(height=0.8 + 0.55 * len(rows)) as axes:
        low, high = _pad_limits(
            np.append(values[np.isfinite(values)], np.nanmax(values) - min_span)
        )
        # The darkest half of the colour map is unused, so that black text stays legible.
        axes.pcolormesh(values, cmap="Blues", vmin=low, vmax=2 * high - low, ec="white", lw=2)
        for row, column in np.argwhere(np.isfinite(values)):
            text = format_float(values[row, column])
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center")
        for axis, names in ((axes.xaxis, columns), (axes.yaxis, rows)):
            wrapped = [textwrap.fill(_shorten_label(name), 14) for name in names]
            axis.set_ticks(np.arange(len(names)) + 0.5, wrapped)
        axes.set_xlabel(label)
        axes.invert_yaxis()
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        axes.grid(False)
        return _render(axes)


def compute_return_limits(means: Sequence[Array], baselines: Baselines) -> tuple[float, float]:
    """Return axis limits that contain the end of every curve, but no very low early return."""
    best = max([*baselines.optimum.values(), *map(np.max, means)])
    worst_end = min(mean[-1] for mean in means)
    depth = max(MAX_RELATIVE_DEPTH * abs(best), 1.5 * (best - worst_end)) or np.inf
    nearby = [value for value in baselines.random.values() if value >= best - depth]
    if nearby and (span := best - min(worst_end, *nearby)):
        # Where the random policy is nearly optimal, learning happens below its return.
        depth = min(depth, max((1 + MAX_DEPTH_BELOW_RANDOM) * span, abs(best)))
    return _pad_limits(np.array([best, max(min(map(np.min, means)), best - depth), *nearby]))


def _compute_full_limits(values: Array, baselines: Baselines) -> tuple[float, float]:
    """Return axis limits that contain all `values`, the optimum and a nearby random return."""
    values = np.append(values, list(baselines.optimum.values()))
    low, high = _pad_limits(values)
    # A distant random return would compress the differences between the methods.
    nearby = [value for value in baselines.random.values() if value > low - 2 * (high - low)]
    return _pad_limits(np.append(values, nearby))


def _pad_limits(values: Array) -> tuple[float, float]:
    padding = 0.08 * (np.ptp(values) or abs(values[0]) or 1)
    return values.min() - padding, values.max() + padding


def _draw_baselines(draw_line: Any, baselines: Baselines, limits: tuple[float, float]) -> None:
    for returns, linestyle in ((baselines.optimum, ":"), (baselines.random, (0, (5, 3)))):
        for name, value in returns.items():
            suffix = "" if limits[0] <= value <= limits[1] else ", off scale"
            label = f"{name} ({format_float(value)}{suffix})"
            draw_line(value, color="grey", linestyle=linestyle, linewidth=1, label=label)


def _add_legend(axes: Axes, column_count: int) -> None:
    # Passing the handles keeps a method's name that starts with an underscore.
    handles = [line for line in axes.get_lines() if not str(line.get_label()).startswith("_child")]
    if handles:
        axes.figure.legend(handles=handles, loc="outside upper center", ncols=column_count)


def _needs_log_axis(values: Array) -> bool:
    return bool(values.min() > 0 and values.max() >= MIN_LOG_AXIS_RATIO * values.min())


def _scale_x_axis(axes: Axes, values: Array, x_scale: str | list[str]) -> None:
    if isinstance(x_scale, list):
        _set_category_ticks(axes, x_scale)
        return
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(_format_tick)
    if x_scale != "linear" and _needs_log_axis(values):
        axes.set_xscale("log")
        _set_log_ticks(axes.xaxis)
    if x_scale == "values" and len(values) <= MAX_MARKED_POINTS:
        positions = axes.xaxis.get_transform().transform(values)
        if np.all(np.diff(positions) >= 0.1 * np.ptp(positions)):  # else the labels overlap
            axes.xaxis.set_major_locator(FixedLocator(list(values)))


def _set_category_ticks(axes: Axes, names: list[str]) -> None:
    width = max(MAX_LABEL_LENGTH // len(names) - 2, 4)  # in characters, so that none overlap
    axes.set_xticks(
        range(len(names)), [textwrap.fill(_shorten_label(name), width) for name in names]
    )
    axes.set_xlim(-0.4, len(names) - 0.6)


def _set_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(_format_tick)


def _format_tick(value: float, _: float) -> str:
    return EngFormatter(sep="")(value) if value >= 1000 else f"{value:g}"


def _shorten_label(name: str) -> str:
    """Elide the middle of a long name, because its end distinguishes it from the others."""
    line, half = " ".join(name.split()), MAX_LABEL_LENGTH // 2
    return line if len(line) <= MAX_LABEL_LENGTH else f"{line[:half]}…{line[-half:]}"


@contextmanager
def _create_axes(height: float) -> Iterator[Axes]:
    with matplotlib.rc_context(RC_PARAMS), warnings.catch_warnings():
        # A glyph that the font lacks is drawn as a box, and the tables still spell the name.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((WIDTH_INCHES, height), dpi=DPI, layout="constrained").add_subplot()


def _render(axes: Axes) -> Image:
    figure: Any = axes.figure
    png, pdf = io.BytesIO(), io.BytesIO()
    # Otherwise each savefig would draw twice, the first time only for the layout.
    figure.get_layout_engine().execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(png, format="png", dpi=DPI)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Image(png.getvalue(), pdf.getvalue())
