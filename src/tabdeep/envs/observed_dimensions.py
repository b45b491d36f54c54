"""What a sample of observations says about each dimension: its range, spacing and offset."""

from collections.abc import Iterator, Sequence

import numpy as np

from tabdeep.envs.spaces import Dimension

# A dimension has few values if they lie on a lattice, or if they recur.
MAX_LATTICE_POINTS = 4_096
MIN_LATTICE_VALUES = 5
LATTICE_TOLERANCE = 0.02  # of the spacing
MAX_RECURRING_VALUES = 256
# Values closer than this fraction of their range differ only by rounding.
ROUNDING_TOLERANCE = 1e-5
# float32 has 24 bits. An offset keeps at least 8 of them for each step between values.
MAX_MAGNITUDE_IN_STEPS = 2**16
CONTINUOUS_STEPS = 1_000
# Noise may exceed real bounds by this fraction of their width without making them useless.
MAX_OVERSHOOT = 0.1
MAX_NAMES_IN_NOTE = 3


def measure_dimension(declared: Dimension, samples: np.ndarray) -> Dimension:
    """Return `declared` with what its float64 `samples`, in the order seen, show."""
    samples = samples[np.isfinite(samples)]
    if len(samples) == 0:
        return declared
    low, high = float(samples.min()), float(samples.max())
    spacing = None if low == high else _compute_spacing(samples)
    measured = declared.model_copy(update={"observed_range": (low, high), "spacing": spacing})
    if declared.kind == "category":
        return measured
    if declared.kind == "integer" and not _are_integers(samples):
        measured = measured.model_copy(update={"kind": "real"})
    is_continuous = measured.kind == "real" and spacing is None and low < high
    if _exceeds_bounds(measured, MAX_OVERSHOOT if is_continuous else ROUNDING_TOLERANCE):
        measured = measured.model_copy(update={"low": None, "high": None})
    resolution = spacing or (high - low) / CONTINUOUS_STEPS or 1.0
    magnitude = max(low, -high, 0.0)  # the distance of the range from zero
    return (
        measured.with_offset(low) if magnitude > MAX_MAGNITUDE_IN_STEPS * resolution else measured
    )


def _are_integers(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _compute_spacing(samples: np.ndarray) -> float | None:
    # A value that is drawn once and stays for an episode counts as one visit.
    values, visits = np.unique(samples[np.diff(samples, prepend=np.nan) != 0], return_counts=True)
    width, is_integer = values[-1] - values[0], _are_integers(values)
    is_distinct = np.diff(values, prepend=-np.inf) > (
        0 if is_integer else ROUNDING_TOLERANCE * width
    )
    gaps = np.diff(values[is_distinct])
    if len(gaps) == 0:
        return None
    multiples = gaps / gaps.min()
    is_lattice = np.abs(multiples - np.round(multiples)).max() < LATTICE_TOLERANCE
    point_count = np.round(multiples).sum()
    visits = np.add.reduceat(visits, np.flatnonzero(is_distinct))
    is_recurring = len(visits) <= MAX_RECURRING_VALUES and np.median(visits) > 1
    is_evident = is_integer or (is_lattice and len(visits) >= MIN_LATTICE_VALUES)
    if not (is_recurring or (is_evident and point_count < MAX_LATTICE_POINTS)):
        return None
    # On a lattice, the mean step has far less rounding error than the smallest gap.
    return float(width / point_count if is_lattice and not is_integer else gaps.min())


def _exceeds_bounds(dimension: Dimension, tolerance: float) -> bool:
    assert dimension.observed_range is not None
    low, high = dimension.observed_range
    bounds = dimension.bounds or dimension.observed_range
    margin = tolerance * (bounds[1] - bounds[0])
    declared_low, declared_high = dimension.interval
    return low < declared_low - margin or high > declared_high + margin


def describe_dimensions(
    declared: Sequence[Dimension], measured: Sequence[Dimension]
) -> Iterator[str]:
    """Yield a sentence for each kind of finding that the declared spaces do not state."""
    findings: dict[str, list[str]] = {}
    for before, after in zip(declared, measured, strict=True):
        if after.kind != "category" and after.observed_range:
            for title, text in _describe_dimension(before, after.with_offset(0.0), after.offset):
                findings.setdefault(title, []).append(f"{after.name} {text}")
    for title, texts in findings.items():
        more = len(texts) - MAX_NAMES_IN_NOTE
        suffix = f"; and {more:,} more" if more > 0 else ""
        yield f"{title}: {'; '.join(texts[:MAX_NAMES_IN_NOTE])}{suffix}."


def _describe_dimension(
    declared: Dimension, measured: Dimension, offset: float
) -> Iterator[tuple[str, str]]:
    assert measured.observed_range is not None
    observed = "from {:.10g} to {:.10g}" if offset else "from {:g} to {:g}"
    observed = observed.format(*measured.observed_range)
    unchanged = declared.model_copy(update={"observed_range": measured.observed_range})
    if _exceeds_bounds(unchanged, ROUNDING_TOLERANCE):
        is_kept = (measured.low, measured.high) != (None, None)
        title = "Slightly outside the declared bounds" if is_kept else (
            "Outside the declared bounds, so the observed range is used"
        )  # fmt: skip
        low, high = declared.interval
        yield title, f"is declared from {low:g} to {high:g} and ranges {observed}"
    elif declared.bounds is None:
        yield "Unbounded, so the observed range is used", observed
    if measured.spacing and declared.kind == "real":
        yield "Few distinct values", f"{observed}, at least {measured.spacing:g} apart"
    if offset:
        yield "Offset subtracted before the conversion to float32", f"{offset:.10g}"
