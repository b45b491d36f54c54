"""Finding the numeric settings that a study varies, to plot scores against them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tabdeep.report.grouping import Comparison, Method, SeedGroup, group_by
from tabdeep.report.settings import format_setting, get_task_settings, make_distinct_names


class Sweep(NamedTuple):
    """For each series, its runs by the value of `setting`."""

    setting: str
    series: dict[str, dict[float, SeedGroup]]
    constants: dict[str, SeedGroup]  # methods to which the setting does not apply


def build_budget_sweep(comparison: Comparison) -> Sweep:
    series: dict[str, dict[float, SeedGroup]] = {
        method.name: {budget: group for budget, group in method.groups_by_budget.items() if budget}
        for method in comparison.methods
    }
    return Sweep("frames", series, {})


def find_method_sweeps(comparison: Comparison) -> list[Sweep]:
    """Return a sweep for each numeric setting that takes several values within a comparison."""
    names = dict.fromkeys(name for method in comparison.methods for name in method.group.varied)
    sweeps = [_build_method_sweep(comparison.methods, name) for name in names]
    return [sweep for sweep in sweeps if any(len(groups) > 1 for groups in sweep.series.values())]


def find_task_sweeps(comparisons: Sequence[Comparison]) -> dict[str, Sweep]:
    """Return a sweep, by title, for each set of comparisons that differ in one numeric setting."""
    settings = {comparison: _get_flat_task_settings(comparison) for comparison in comparisons}
    sweeps = []
    for name in dict.fromkeys(name for values in settings.values() for name in values):
        others = {
            comparison: format_setting(values | {name: None})
            for comparison, values in settings.items()
            if _is_number(values.get(name))
        }
        for members in group_by(others, others.__getitem__):
            points = [(settings[member][name], member) for member in members]
            if len({value for value, _ in points}) > 1:
                sweeps.append((settings[members[0]], _build_task_sweep(name, points)))
    titles = make_distinct_names(
        [f"{values['env']} by {sweep.setting}" for values, sweep in sweeps],
        [values | {sweep.setting: None} for values, sweep in sweeps],
    )
    return {title: sweep for title, (_, sweep) in zip(titles, sweeps, strict=True)}


def _build_method_sweep(methods: list[Method], name: str) -> Sweep:
    swept = [method for method in methods if _is_number(method.group.varied.get(name))]
    others = {method: method.group.varied | {name: None} for method in swept}
    families = group_by(swept, lambda method: (method.label, format_setting(others[method])))
    series_names = make_distinct_names(
        [family[0].label for family in families], [others[family[0]] for family in families]
    )
    series = {
        series_name: {method.group.varied[name]: method.group for method in family}
        for series_name, family in zip(series_names, families, strict=True)
    }
    return Sweep(name, series, {item.name: item.group for item in methods if item not in swept})


def _build_task_sweep(name: str, points: list[tuple[float, Comparison]]) -> Sweep:
    # A value that repeats is in several panels, which are then separate series.
    has_repeats = len({value for value, _ in points}) < len(points)
    series: dict[str, dict[float, SeedGroup]] = {}
    for value, comparison in points:
        suffix = f" ({comparison.runs[0].panel})" if has_repeats else ""
        for method in comparison.methods:
            series.setdefault(method.name + suffix, {})[value] = method.group
    return Sweep(name, series, {})


def _get_flat_task_settings(comparison: Comparison) -> dict[str, Any]:
    settings = get_task_settings(comparison.runs[0].settings)
    env_kwargs = settings.pop("env_kwargs", {})
    return settings | {f"env_kwargs.{name}": value for name, value in env_kwargs.items()}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
