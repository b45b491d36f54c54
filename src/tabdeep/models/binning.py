"""Choosing the bins of each dimension of an observation."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Literal, NamedTuple

from tabdeep.config import limits
from tabdeep.envs.spaces import Dimension
from tabdeep.errors import InputError

Range = tuple[float, float]
Bins = int | Sequence[int | None] | Literal["auto"]

DEFAULT_BINS = 20
# `auto` gives each continuous dimension the bins that make about this many states in all.
AUTO_STATE_COUNT = 8_192
MIN_AUTO_BINS, MAX_AUTO_BINS, MAX_AUTO_TILES = 3, 32, 8
# With more continuous dimensions than this, practically no state is visited twice.
MAX_CONTINUOUS_DIMENSIONS = 32
# An integer dimension with a wider observed range counts as continuous.
MAX_INTEGER_RANGE = 256
# Bins between two neighbouring values, for the values that the probe did not see.
BINS_PER_SPACING = 64
# Close to no simple fraction, so that in no tiling does a value lie on an edge, where a rounding
# error would change its bin.
LATTICE_OFFSET = 0.382


class Overflow(IntEnum):
    """The bin of a value outside an axis's range."""

    CLAMP = 0  # the nearest one in the range
    EXTEND = 1  # one of further bins of the same width
    WIDEN = 2  # one of further bins, whose width grows with the distance


class Axis(NamedTuple):
    """`bins` equal bins from `low` to `high`. `is_binned` says whether a bin merges values."""

    low: float
    high: float
    bins: int
    is_binned: bool
    overflow: Overflow = Overflow.CLAMP


def make_axes(
    dimensions: list[Dimension],
    bins: Bins,
    ranges: Sequence[Range | None] | None = None,
    bin_scale: float = 1.0,
    tilings: int = 1,
) -> list[Axis]:
    """Return an axis for each dimension. The arguments are the settings of the same names."""
    ranges = [None] * len(dimensions) if ranges is None else ranges
    _check_length("ranges", ranges, dimensions)
    if isinstance(bins, str):
        return _make_auto_axes(dimensions, ranges, bin_scale, tilings)
    if isinstance(bins, int):
        bins = [
            bins if _uses_common_bins(dimension, bins, tilings) else None
            for dimension in dimensions
        ]
    _check_length("bins", bins, dimensions)
    return list(map(_make_fixed_axis, dimensions, bins, ranges))


def _check_length(name: str, entries: Sequence[object], dimensions: list[Dimension]) -> None:
    if len(entries) != len(dimensions):
        raise InputError(f"{name} has {len(entries)} entries, for {len(dimensions)} dimensions.")


def _uses_common_bins(dimension: Dimension, bins: int, tilings: int) -> bool:
    """Whether one number of `bins` for all dimensions applies to `dimension`."""
    if dimension.kind == "integer" and tilings > 1:
        return (dimension.values or math.inf) > bins
    return dimension.kind == "real"


def _make_fixed_axis(dimension: Dimension, bins: int | None, user_range: Range | None) -> Axis:
    """Without `bins`, an integer or a category has a bin for each value."""
    bounds = user_range or dimension.bounds or dimension.observed_range
    if bounds is None:
        raise InputError(
            f"{dimension.name} is unbounded, so a table cannot cut it into bins. Give the setting "
            "ranges: a [low, high] for each dimension, or null to keep its own bounds."
        )
    low, high = bounds
    if low > high or (user_range and low == high):
        raise InputError(f"ranges: {dimension.name} needs a low below its high, not {low}, {high}.")
    if user_range:  # in the task's own units
        low, high = low - dimension.offset, high - dimension.offset
    if dimension.kind == "real" and low < high:
        return Axis(low, high, bins or DEFAULT_BINS, is_binned=True)
    value_count = int(high - low) + 1
    return Axis(low, high + 1, bins or value_count, is_binned=(bins or value_count) < value_count)


def _make_auto_axes(
    dimensions: list[Dimension], ranges: Sequence[Range | None], bin_scale: float, tilings: int
) -> list[Axis]:
    is_continuous = list(map(_is_continuous, dimensions, ranges))
    limits.check_limit(
        "The table's continuous dimensions",
        sum(is_continuous),
        MAX_CONTINUOUS_DIMENSIONS,
        "Use a network.",
    )
    bins = max(AUTO_STATE_COUNT ** (1 / max(sum(is_continuous), 1)), MIN_AUTO_BINS)
    bins = max(round(bin_scale * min(bins, MAX_AUTO_TILES if tilings > 1 else MAX_AUTO_BINS)), 1)
    return [
        _make_continuous_axis(dimension, bins, user_range)
        if continuous
        else _make_discrete_axis(dimension, user_range, tilings)
        for dimension, user_range, continuous in zip(dimensions, ranges, is_continuous, strict=True)
    ]


def _is_continuous(dimension: Dimension, user_range: Range | None) -> bool:
    if user_range or dimension.observed_range is None:
        return dimension.kind == "real"
    low, high = dimension.observed_range
    min_range = {"real": 0, "integer": MAX_INTEGER_RANGE, "category": math.inf}[dimension.kind]
    return dimension.spacing is None and high - low > min_range


def _make_continuous_axis(dimension: Dimension, bins: int, user_range: Range | None) -> Axis:
    if user_range or dimension.observed_range is None:
        return _make_fixed_axis(dimension, bins, user_range)
    # A trained policy may go far beyond what the probe's random one observed.
    return Axis(*dimension.observed_range, bins, is_binned=True, overflow=Overflow.WIDEN)


def _make_discrete_axis(dimension: Dimension, user_range: Range | None, tilings: int) -> Axis:
    """Return an axis on which every value has a bin, or a combination of tiles, of its own."""
    if user_range or dimension.kind == "category":
        return _make_fixed_axis(dimension, None, user_range)
    low, high = dimension.bounds or dimension.observed_range or (0, 0)
    spacing = 1.0 if dimension.kind == "integer" else dimension.spacing
    if spacing is None:  # constant in the probe, such as a flag that is set late in training
        spacing, high = min(high - low or 1, 1) / 4, low
    value_count = round((high - low) / spacing) + 1
    values_per_tile = min(tilings, math.ceil(value_count / MAX_AUTO_TILES))
    if dimension.values and dimension.observed_range is None:  # a compiled task keeps its bounds
        bins = math.ceil(value_count / values_per_tile)
        return Axis(low, low + bins * values_per_tile, bins, is_binned=values_per_tile > 1)
    origin = (dimension.observed_range or (0,))[0]
    is_tiled = values_per_tile > 1
    width = spacing * values_per_tile if is_tiled else min(spacing, 1) / BINS_PER_SPACING
    low = origin - min(spacing, width) * LATTICE_OFFSET
    return Axis(low, low + width, 1, is_tiled, Overflow.EXTEND)
