"""Formatting of numbers and lists, shared by sentences, tables and figures."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tabdeep.report.grouping import Method
from tabdeep.report.records import RunRecord
from tabdeep.report.statistics import Estimate
from tabdeep.utils.summary import OptimumRecord

MISSING = "–"
MAX_EXTRA_DIGITS = 12
UNIT_FRACTIONS = (
    *("half", "a third", "a quarter", "a fifth", "a sixth", "a seventh", "an eighth", "a ninth"),
    *("a tenth", "an eleventh", "a twelfth", "a thirteenth", "a fourteenth", "a fifteenth"),
    *("a sixteenth", "a seventeenth", "an eighteenth", "a nineteenth", "a twentieth"),
)


def format_float(value: float, extra_digits: int = 0) -> str:
    """Format with three or four significant digits plus `extra_digits`, and no exponent."""
    magnitude = abs(value)
    if 0 < magnitude < 1:
        return np.format_float_positional(
            round(value, 9 + extra_digits) + 0, 3 + extra_digits, fractional=False, trim="-"
        )
    decimals = 0 if magnitude >= 1000 or value == 0 else 1 if magnitude >= 10 else 2
    return f"{value + 0:,.{decimals + extra_digits}f}"  # adding 0 removes the sign of -0.0


def count_distinguishing_digits(value: float, others: Iterable[float]) -> int:
    """Return the fewest `extra_digits` with which `value` prints unlike each of `others`."""
    others = list(others)
    for digits in range(MAX_EXTRA_DIGITS):
        if format_float(value, digits) not in {format_float(other, digits) for other in others}:
            return digits
    return MAX_EXTRA_DIGITS


def format_integer(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) else "never"


def format_duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return "never"
    return f"{format_float(seconds * 1e6)} µs" if seconds < 1e-3 else f"{format_float(seconds)} s"


def format_bytes(size: float) -> str:
    if size < 1e3:
        return f"{size:.0f} bytes"
    return f"{format_float(size / 1e3)} kB" if size < 1e6 else f"{format_float(size / 1e6)} MB"


def format_fraction(fraction: float) -> str:
    """Format a value in (0, 1) as "70%", "a fifteenth" or "1/40"."""
    if fraction > 0.52:
        return f"{fraction:.0%}"
    denominator = round(1 / fraction)
    return dict(enumerate(UNIT_FRACTIONS, start=2)).get(denominator, f"1/{denominator:,}")


def format_estimate(estimate: Estimate) -> str:
    if estimate.interval is None:
        return format_float(estimate.value)
    low, high = estimate.interval
    return f"{format_float(estimate.value)} [{format_float(low)}, {format_float(high)}]"


def format_optimum_name(optimum: OptimumRecord) -> str:
    return optimum.kind if optimum.kind == "upper bound" else f"{optimum.kind} optimum"


def format_list(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def format_methods(
    methods: Iterable[Method],
    format_value: Callable[[Method], str] | None = None,
    max_count: int = 3,
) -> str:
    """List methods with their values in parentheses, in at most `max_count` items."""
    names = [
        f"{method.name} ({format_value(method)})" if format_value else method.name
        for method in methods
    ]
    if len(names) > max_count:
        names[max_count - 1 :] = [f"{len(names) - max_count + 1} others"]
    return format_list(names)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_run_count(runs: Sequence[RunRecord]) -> str:
    """Return, for example, "10 runs (8 done, 1 failed, 1 interrupted)"."""
    statuses = Counter(run.summary.status for run in runs)
    parts = [f"{count} {status}" for status, count in sorted(statuses.items())]
    return f"{format_count(len(runs), 'run')} ({', '.join(parts)})"
