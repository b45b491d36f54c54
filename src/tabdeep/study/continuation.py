"""Resuming a stored study with its stored settings.

Presets and defaults change between releases. So a stored method is identified by the settings that
the caller gave, then or now. Every other setting keeps its stored value, and one that the stored
study does not have takes the default of its declaration, never a preset's value.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tabdeep.config import Settings, get_settings_class, validate_settings
from tabdeep.config.migrations import migrate_settings
from tabdeep.errors import InputError
from tabdeep.study.budgets import BUDGET_SETTINGS
from tabdeep.study.expansion import EVALUATION_SIZES
from tabdeep.study.runs import TRACKING_SETTINGS, StudyRun

Entry = dict[str, Any]
# A method that is added to a stored study takes these from the stored methods on its task.
SHARED_SETTINGS = {*EVALUATION_SIZES, "eval_at", "action_mask", "env_backend", "probe_steps"}


def restore_stored_settings(runs: list[StudyRun], record: Mapping[str, Any]) -> list[StudyRun]:
    """Give each run the stored settings of its method, also if its seed is new."""
    stored_methods: dict[tuple, dict[str, Entry]] = defaultdict(dict)
    settings_by_task = {}
    for entry in record.get("runs", []):
        values = migrate_settings(entry["settings"])
        key = entry.get("label"), entry.get("panel"), entry["env"], entry["algo"]
        stored_methods[key].setdefault(json.dumps(values | {"seed": 0}, sort_keys=True), entry)
        settings_by_task[entry.get("panel"), entry["env"]] = values
    command_flags = get_command_flags(record)

    def restore_run(run: StudyRun) -> StudyRun:
        key = run.label, run.panel, run.settings.env, run.settings.algo
        for entry in stored_methods[key].values():
            if restored := _match_entry(run, entry, command_flags):
                return restored
        stored = settings_by_task.get((run.panel, run.settings.env), {})
        names = (SHARED_SETTINGS - run.explicit_names) & stored.keys()
        if "eval_every" in run.explicit_names:
            names.discard("eval_at")
        return run.replace_settings(**{name: stored[name] for name in names})

    return list(map(restore_run, runs))


def restore_stored_seeds(runs: list[StudyRun], record: Mapping[str, Any]) -> list[StudyRun]:
    """Like a preset's values, a shipped study's seeds may change between releases."""
    seeds = defaultdict(set)
    for entry in record["runs"]:
        seeds[entry.get("panel")].add(entry["seed"])
    methods = {run.replace_settings(seed=0).title: run for run in runs}
    return [run for run in runs if run.panel not in seeds] + [
        run.replace_settings(seed=seed)
        for run in methods.values()
        for seed in sorted(seeds.get(run.panel, ()))
    ]


def get_command_flags(record: Mapping[str, Any]) -> set[str]:
    """Return the stored command's flags: format 1 has no other record of explicit settings."""
    arguments = record.get("command", "").split()
    return {argument[2:].replace("-", "_") for argument in arguments if argument.startswith("--")}


def load_stored_settings(values: Mapping[str, Any]) -> Settings:
    """Validate stored settings without any preset. Unknown keys are ignored.

    This imports a user's algorithm, so `values["algo"]` must be one that the caller has named.
    """
    values = migrate_settings(values)
    settings_class = get_settings_class(values["algo"], values.get("model"))
    names = (settings_class.model_fields.keys() & values.keys()) - {"seed", "wandb_project"}
    try:
        # As in expansion, the seed is set afterwards, so all seeds share a randomly drawn map.
        settings = validate_settings(settings_class, {name: values[name] for name in names})
    except InputError as error:
        raise InputError(f"Cannot use the stored study.json or trials.json: {error}") from None
    return settings.model_copy(update={"seed": values.get("seed", 0)})


def _match_entry(run: StudyRun, entry: Entry, command_flags: set[str]) -> StudyRun | None:
    """Return `run` with the settings of `entry`, or None if an explicit setting differs."""
    values = run.values
    stored = load_stored_settings(entry["settings"] | {"algo": run.settings.algo})
    if stored.model != run.settings.model:
        return None
    stored_values = stored.model_dump(mode="json")
    varied = entry.get("varied", {})
    explicit_names = run.explicit_names | (
        set(entry.get("given", [*command_flags, *varied])) & values.keys()
    )
    compared_names = explicit_names | {"preset"}
    if (
        entry.get("budget_scale", None if "budget_scale" in command_flags else 1)
        != run.budget_scale
    ):
        compared_names |= set(BUDGET_SETTINGS)
    if ("frames" in varied) != ("frames" in run.varied):  # a budget sweep rescales the schedules
        compared_names = frozenset(values)
    if entry["settings"].get("sample", False) != run.sample or any(
        values[name] != stored_values[name]
        for name in compared_names - {"seed", *TRACKING_SETTINGS}
    ):
        return None
    current = {name: getattr(run.settings, name) for name in ("seed", *TRACKING_SETTINGS)}
    return replace(run, settings=stored.model_copy(update=current), explicit_names=explicit_names)
