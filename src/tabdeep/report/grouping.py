"""Grouping runs: a `Comparison` has `Method`s, and a method has a `SeedGroup` for each budget."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from tabdeep.report.records import MethodEntry, RunRecord, SkippedRecord, StudyRecord, TuningRecord
from tabdeep.report.settings import (
    NON_LEARNING_SETTINGS,
    format_setting,
    get_learning_settings,
    get_task_settings,
    make_distinct_names,
)
from tabdeep.report.statistics import Array
from tabdeep.utils.summary import EvaluationRecord, ModelInfo, OptimumRecord

Item = TypeVar("Item")


@dataclass(eq=False)
class SeedGroup:
    """Runs that differ only in their seed: the sample of every statistic."""

    runs: list[RunRecord]
    duplicates: list[RunRecord]  # further runs of a seed in `runs`, excluded from statistics

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].settings

    @property
    def budget(self) -> int:
        """The budget in frames, or 0 if it is in episodes."""
        return int(self.settings.get("frames") or 0)

    @property
    def varied(self) -> dict[str, Any]:
        """The settings that the study varies, except the budget."""
        return {name: value for name, value in self.runs[0].varied.items() if name != "frames"}

    @cached_property
    def finished(self) -> list[RunRecord]:
        return [run for run in self.runs if run.done]

    @cached_property
    def evaluations(self) -> list[EvaluationRecord]:
        """The final evaluations, by increasing seed."""
        runs = sorted(self.finished, key=lambda run: run.seed or 0)
        return [run.evaluation for run in runs if run.evaluation]

    @cached_property
    def scores(self) -> Array:
        """The mean return of each seed's final evaluation."""
        return np.array([evaluation.return_mean for evaluation in self.evaluations])

    @property
    def train_seconds(self) -> Array:
        return np.array([run.summary.train_seconds for run in self.finished])

    @property
    def agents(self) -> list[ModelInfo]:
        return [run.summary.agent for run in self.finished if run.summary.agent]

    @property
    def has_no_success(self) -> bool:
        """Whether the task defines success and no evaluation episode had any."""
        return all(evaluation.metrics.get("success_rate") == 0 for evaluation in self.evaluations)

    def collect(self, get_value: Callable[[RunRecord], float | None]) -> Array:
        """Return the values of the finished runs that have one."""
        return np.array([value for value in map(get_value, self.finished) if value is not None])

    def get_transfer_scores(self, label: str) -> Array:
        """Return each seed's mean return on the changed task `label`."""
        transfers = (run.summary.transfer for run in self.finished)
        return np.array(
            [transfer[label].return_mean for transfer in transfers if label in transfer]
        )


@dataclass(eq=False)
class Method:
    """An algorithm with its learning settings."""

    name: str
    groups_by_budget: dict[int, SeedGroup]  # in increasing order
    group: SeedGroup  # represents the method wherever one budget is shown

    @property
    def mean_score(self) -> float:
        return float(self.group.scores.mean())

    @property
    def label(self) -> str:
        return self.group.runs[0].label

    @property
    def model_kind(self) -> str | None:
        """Whether the model is a "table", "tiles" or a "network"."""
        return self.group.agents[0].kind if self.group.agents else None

    @property
    def model(self) -> str:
        return str(self.group.settings.get("model") or self.model_kind)


@dataclass(eq=False)
class Comparison:
    """The methods that ran on one task, in one panel of a study."""

    title: str
    methods: list[Method]

    @cached_property
    def groups(self) -> list[SeedGroup]:
        return [group for method in self.methods for group in method.groups_by_budget.values()]

    @cached_property
    def runs(self) -> list[RunRecord]:
        return [run for group in self.groups for run in group.runs]

    @property
    def env(self) -> str:
        return self.runs[0].settings.get("env", "")

    @cached_property
    def studies(self) -> list[StudyRecord]:
        return get_studies(self.runs)

    @cached_property
    def scored(self) -> list[Method]:
        """The methods that have a score, by decreasing mean."""
        methods = [method for method in self.methods if method.group.evaluations]
        return sorted(methods, key=lambda method: -method.mean_score)

    @property
    def ranked(self) -> list[Method]:
        """`scored`, followed by the methods that have no score."""
        return list(dict.fromkeys([*self.scored, *self.methods]))

    @cached_property
    def shared_budgets(self) -> list[int]:
        """The budgets at which every scored method has a score."""
        return _get_shared_budgets([method.groups_by_budget for method in self.methods])

    @property
    def is_budget_sweep(self) -> bool:
        return len(self.shared_budgets) > 1

    @cached_property
    def is_paired(self) -> bool:
        """Whether all methods' scores are, index by index, from the same evaluation seeds."""
        seeds = {tuple(item.seed for item in method.group.evaluations) for method in self.scored}
        return len(seeds) == 1

    @property
    def has_equal_episode_budgets(self) -> bool:
        budgets = {run.settings.get("episodes") for run in self.runs if run.done}
        return len(budgets) == 1 and None not in budgets

    @cached_property
    def optimum(self) -> OptimumRecord | None:
        """None if unknown, or if the runs' step limits give them different optima."""
        evaluations = (run.evaluation for run in self.runs if run.evaluation)
        optima = [evaluation.optimum for evaluation in evaluations if evaluation.optimum]
        return optima[0] if len({(item.value, item.kind) for item in optima}) == 1 else None

    @property
    def transfer_labels(self) -> list[str]:
        runs = (run for method in self.scored for run in method.group.finished)
        return list(dict.fromkeys(label for run in runs for label in run.summary.transfer))

    @property
    def skipped(self) -> list[SkippedRecord]:
        entries = (entry for study in self.studies for entry in study.skipped)
        return list(filter(self._is_own_entry, entries))

    @property
    def tuning(self) -> list[TuningRecord]:
        entries = (entry for study in self.studies for entry in study.tuning)
        return list(filter(self._is_own_entry, entries))

    def _is_own_entry(self, entry: MethodEntry) -> bool:
        return (entry.env, entry.panel) == (self.env, self.runs[0].panel)


def get_studies(runs: Iterable[RunRecord]) -> list[StudyRecord]:
    return list({id(run.study): run.study for run in runs if run.study}.values())


def group_runs(runs: list[RunRecord]) -> list[Comparison]:
    """Return a comparison for each task and panel, in order of first appearance."""
    tasks = group_by(runs, lambda run: (run.panel, format_setting(get_task_settings(run.settings))))
    titles = make_distinct_names(
        [_format_task_label(task_runs[0]) for task_runs in tasks],
        [get_task_settings(task_runs[0].settings) for task_runs in tasks],
    )
    return list(map(Comparison, titles, map(_make_methods, tasks)))


def collect_samples(
    methods: Iterable[Method], get_value: Callable[[RunRecord], float | None]
) -> dict[Method, Array]:
    """Return `SeedGroup.collect` of each method for which it is not empty."""
    return {method: sample for method in methods if len(sample := method.group.collect(get_value))}


def group_by(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Partition `items` by `key`, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _format_task_label(run: RunRecord) -> str:
    env = str(run.settings.get("env", "an unknown task"))
    return f"{env} ({run.panel})" if run.panel else env


def _make_methods(runs: list[RunRecord]) -> list[Method]:
    groups = list(map(_make_seed_group, group_by(runs, _get_group_key)))
    sweeps = [
        {group.budget: group for group in sorted(method_groups, key=lambda group: group.budget)}
        for method_groups in _group_by_method(groups)
    ]
    shared_budgets = _get_shared_budgets(sweeps)
    main_groups = [_select_main_group(sweep, shared_budgets) for sweep in sweeps]
    names = make_distinct_names(
        [group.runs[0].label for group in main_groups], list(map(_get_naming_settings, main_groups))
    )
    return list(map(Method, names, sweeps, main_groups))


def _get_group_key(run: RunRecord) -> Hashable:
    # A run whose settings are lost is a group of its own.
    key = format_setting(get_learning_settings(run.settings)) if run.settings else run.directory
    # Threads or a device distinguish methods only in a study that varies them.
    varied = {name: value for name, value in run.varied.items() if name in NON_LEARNING_SETTINGS}
    return run.label, key, format_setting(varied), run.settings.get("frames")


def _make_seed_group(runs: list[RunRecord]) -> SeedGroup:
    by_seed = group_by(sorted(runs, key=lambda run: not run.done), lambda run: run.seed)
    duplicates = [run for seed_runs in by_seed for run in seed_runs[1:]]
    return SeedGroup([seed_runs[0] for seed_runs in by_seed], duplicates)


def _group_by_method(groups: list[SeedGroup]) -> list[list[SeedGroup]]:
    """Collect the groups that are one method at different budgets."""
    sweeps = []
    for candidates in group_by(groups, _get_method_key):
        has_distinct_budgets = len({group.budget for group in candidates}) == len(candidates)
        sweeps += [candidates] if has_distinct_budgets else [[group] for group in candidates]
    return sweeps


def _get_method_key(group: SeedGroup) -> Hashable:
    run = group.runs[0]
    if run.study and "frames" in run.varied:
        # A study may scale other settings with the budget, so its manifest defines the method.
        return run.label, id(run.study), format_setting(group.varied)
    return run.label, format_setting(get_learning_settings(run.settings))


def _get_scored_budgets(sweep: dict[int, SeedGroup]) -> set[int]:
    return {budget for budget, group in sweep.items() if group.evaluations}


def _get_shared_budgets(sweeps: list[dict[int, SeedGroup]]) -> list[int]:
    budget_sets = [budgets for budgets in map(_get_scored_budgets, sweeps) if budgets]
    return sorted(set.intersection(*budget_sets) - {0}) if budget_sets else []


def _select_main_group(sweep: dict[int, SeedGroup], shared_budgets: list[int]) -> SeedGroup:
    """Prefer the largest budget that all methods share, so that their budgets are equal."""
    budgets = (set(shared_budgets) & set(sweep)) or _get_scored_budgets(sweep) or set(sweep)
    return sweep[max(budgets)]


def _get_naming_settings(group: SeedGroup) -> dict[str, Any]:
    """Return the settings that may distinguish a method's name, in order of preference."""
    preferred = group.varied | {"preset": group.settings.get("preset")}
    return preferred | get_learning_settings(group.settings) | preferred
