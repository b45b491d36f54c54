"""Expanding a study's specification into runs with validated settings."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from tabdeep.config import (
    Settings,
    get_settings_class,
    limits,
    load_settings,
    merge_settings,
    validate_settings,
)
from tabdeep.config.algorithms import UnsupportedPairError, normalize_algorithm_name
from tabdeep.config.evaluation import EvaluationSettings
from tabdeep.config.models import normalize_model_name
from tabdeep.config.parameter_names import suggest_setting
from tabdeep.config.task import normalize_task_name
from tabdeep.config.task_registry import TASK_REGISTRY, get_inapplicable_settings
from tabdeep.errors import InputError
from tabdeep.study.budgets import scale_budget, scale_schedules_to_budget
from tabdeep.study.runs import PRESET_KEYS, SkippedMethod, StudyRun, Transfer
from tabdeep.study.spec import MAX_RUNS, STUDY_KEYS, PanelSpec, RunOverrides, StudySpec

DEFAULT_ALGOS = ["qlearning", "dqn", "ppo"]
# Every run is evaluated at these frame counts: six per decade, about evenly on a log scale.
EVALUATION_GRID = [
    tenths * 10**power for power in range(2, 9) for tenths in (10, 15, 20, 30, 50, 70)
]
EVALUATION_SIZES = ("eval_episodes", "curve_episodes")
STUDY_DEFAULTS = {"threads": 1, "eval_at": EVALUATION_GRID}


@dataclass(frozen=True)
class _MethodSpec:
    """One algorithm and model on one task in one panel. `settings` may hold lists to vary."""

    label: str
    panel: str
    overrides: RunOverrides
    settings: dict[str, Any]
    settings_class: type[Settings]


def expand_study(
    study: StudySpec, flags: Mapping[str, Any]
) -> tuple[list[StudyRun], list[SkippedMethod]]:
    """Expand a study into a run for each panel, task, method, varied value and seed.

    Returns:
        The runs, and the pairs of algorithm and model that cannot be combined.
    """
    items = list(_iterate_methods(study, flags))
    methods = [item for item in items if isinstance(item, _MethodSpec)]
    skipped = [item for item in items if isinstance(item, SkippedMethod)]
    if not methods:
        raise InputError(skipped[0].reason)
    _reject_unused_settings(methods)
    run_count = sum(
        len(method.overrides.seed_list) * math.prod(map(len, _get_axes(method).values()))
        for method in methods
    )
    limits.check_limit("The number of runs", run_count, MAX_RUNS, "Use fewer seeds or values.")
    runs = [run for method in methods for run in _expand_method(method)]
    return _equalize_eval_episodes(runs), skipped


def get_values_by_task(
    value: float | dict[str, float] | None, runs: list[StudyRun]
) -> dict[str, float] | None:
    """Expand `target` or `margin`, which may be one number for all tasks, to a mapping."""
    if isinstance(value, dict):
        return {normalize_task_name(env): number for env, number in value.items()}
    return None if value is None else {run.settings.env: value for run in runs}


def _iterate_methods(
    study: StudySpec, flags: Mapping[str, Any]
) -> Iterator[_MethodSpec | SkippedMethod]:
    for panel_name, panel_values in (study.panels or {"": {}}).items():
        panel = validate_settings(PanelSpec, merge_settings(panel_values or {}))
        shared_values = merge_settings(study.model_extra or {}, panel.model_extra or {})
        methods = panel.methods or (None if "algo" in (panel_values or {}) else study.methods)
        for label, values in (methods if methods and "algo" not in flags else {"": {}}).items():
            method_values = merge_settings(values or {})
            overrides = validate_settings(
                RunOverrides, merge_settings(shared_values, method_values, flags)
            )
            items = list(_split_by_task_and_pair(label, panel_name, overrides))
            _check_method_settings(items, method_values)
            yield from items


def _check_method_settings(
    items: list[_MethodSpec | SkippedMethod], values: dict[str, Any]
) -> None:
    """Reject a setting that a labelled method declares, if none of its runs would use it."""
    methods = [item for item in items if isinstance(item, _MethodSpec)]
    unused = values.keys() - {"model", *STUDY_KEYS}.union(*(method.settings for method in methods))
    if methods and unused:  # loading the setting raises the error that says where it applies
        method = methods[0]
        preset_values = {name: method.settings[name] for name in PRESET_KEYS & {*method.settings}}
        load_settings(preset_values | {name: values[name] for name in unused})
        raise InputError(f"{min(unused)} is not a setting of {method.settings['env']}.")


def _split_by_task_and_pair(
    label: str, panel: str, overrides: RunOverrides
) -> Iterator[_MethodSpec | SkippedMethod]:
    """Yield each task with each pair of algorithm and model, with the settings that apply."""
    values = overrides.settings
    if "seed" in values:
        raise InputError("A study takes seeds, and not seed. For seed 7 alone, give --seeds '[7]'.")
    envs = _convert_to_list("env", values.get("env", "gridworld"))
    algos = _convert_to_list("algo", values.get("algo", label or DEFAULT_ALGOS))
    models = _convert_to_list("model", values.get("model"))
    for env, algo, model in itertools.product(map(str, envs), map(str, algos), models):
        env, pair_label = normalize_task_name(env), label or normalize_algorithm_name(algo)
        if model is not None and (len(models) > 1 or not label):
            pair_label += f" + {normalize_model_name(str(model))}"
        try:
            settings_class = get_settings_class(algo, model)
        except UnsupportedPairError as error:
            yield SkippedMethod(env, panel, pair_label, str(error))
            continue
        names = settings_class.model_fields.keys() - get_inapplicable_settings(env) - {"model"}
        settings = {name: value for name, value in values.items() if name in names}
        settings |= {"env": env, "algo": algo} | ({} if model is None else {"model": model})
        yield _MethodSpec(pair_label, panel, overrides, settings, settings_class)


def _reject_unused_settings(methods: list[_MethodSpec]) -> None:
    used_names = {"model"}.union(*(method.settings for method in methods))
    known_names = set(STUDY_KEYS).union(*(method.settings_class.model_fields for method in methods))
    for name in (name for method in methods for name in method.overrides.settings):
        if name not in used_names:
            hint = suggest_setting(name, sorted(known_names - {name}), cutoff=0.75)
            if name in TASK_REGISTRY["gridworld"].arguments:
                hint = " It needs --env gridworld."
            raise InputError(
                f"No algorithm, model or task in this study has a setting {name}.{hint}"
            )


def _convert_to_list(name: str, value: Any) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple | range) else [value]
    if not values:
        raise InputError(f"{name} is an empty list. Give it at least one value.")
    return values


def _get_axes(method: _MethodSpec) -> dict[str, list[Any]]:
    """Return each varied setting's values. A list-typed one, such as `goals`, is not varied."""
    fields = method.settings_class.model_fields
    return {
        name: _convert_to_list(name, value)
        for name, value in method.settings.items()
        if isinstance(value, list | tuple | range) and not _is_list_type(fields[name].annotation)
    }


def _is_list_type(annotation: Any) -> bool:
    member_types = {get_origin(member) or member for member in get_args(annotation)} - {type(None)}
    return get_origin(annotation) in (list, tuple) or member_types in ({list}, {tuple})


def _expand_method(method: _MethodSpec) -> Iterator[StudyRun]:
    axes, overrides = _get_axes(method), method.overrides
    is_budget_sweep = len(axes.get("frames", ())) > 1
    for combination in itertools.product(*axes.values()):
        values = method.settings | dict(zip(axes, combination, strict=True))
        explicit_names = frozenset(values)
        values |= scale_budget(load_settings(values), overrides.budget_scale)
        schedules = scale_schedules_to_budget(values) if is_budget_sweep else {}
        settings = load_settings(values, defaults=merge_settings(STUDY_DEFAULTS, schedules))
        run = StudyRun(
            settings,
            label=method.label,
            panel=method.panel,
            varied=settings.model_dump(mode="json", include=set(axes)),
            sample=overrides.sample,
            explicit_names=explicit_names,
            budget_scale=overrides.budget_scale,
            transfer=_validate_transfer(overrides.transfer),
        )
        yield from (run.replace_settings(seed=seed) for seed in overrides.seed_list)


def _validate_transfer(transfer: Transfer) -> Transfer:
    """Return the options of `evaluate` for each changed task, as JSON."""
    validated = {}
    for label, options in transfer.items():
        try:
            settings = validate_settings(EvaluationSettings, merge_settings(options))
        except InputError as error:
            raise InputError(f"transfer: {label}: {error}") from None
        if settings.render or settings.video:
            raise InputError(f"transfer: {label}: a study cannot render or record episodes.")
        validated[label] = settings.model_dump(mode="json", exclude_unset=True)
    return validated


def _equalize_eval_episodes(runs: list[StudyRun]) -> list[StudyRun]:
    """Give all methods on a task the largest evaluation sizes among their presets."""
    max_sizes: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for run, name in itertools.product(runs, EVALUATION_SIZES):
        sizes = max_sizes[run.task_key]
        sizes[name] = max(sizes.get(name, 0), getattr(run.settings, name))

    def equalize_run(run: StudyRun) -> StudyRun:
        sizes = max_sizes[run.task_key]
        return run.replace_settings(**{name: sizes[name] for name in sizes.keys() - run.varied})

    return list(map(equalize_run, runs))
