"""The settings of a resumed run, and the checks that it continues the stored one."""

from pathlib import Path
from typing import Any

from tabdeep.config import (
    Category,
    Settings,
    get_setting_names,
    get_settings_class,
    merge_settings,
    validate_settings,
)
from tabdeep.config.algorithms import normalize_algorithm_name
from tabdeep.config.config_files import read_run_config
from tabdeep.errors import InputError
from tabdeep.utils import run_files
from tabdeep.utils.shell import format_command
from tabdeep.utils.source_hashes import SourceHashes, check_sources_unchanged
from tabdeep.utils.user_code import check_trusted, get_code_names, registered_objects

CHANGEABLE_CATEGORIES = (
    Category.BUDGET,
    Category.EVALUATION,
    Category.LOGGING,
    Category.TRACKING,
    Category.HARDWARE,
    Category.COMPILATION,
)


def load_resumed_settings(run_directory: Path, user_settings: dict[str, Any]) -> Settings:
    """Apply `user_settings` to the stored settings, or raise InputError if they conflict."""
    path = run_directory / run_files.CONFIG_FILE
    if not path.is_file():
        raise InputError(f"{run_directory} is not a run directory: it has no {path.name}.")
    stored = merge_settings(read_run_config(path))
    latest = read_run_config(run_files.get_resume_path(run_directory, run_files.CONFIG_FILE))
    for key, names in get_code_names(stored).items():
        check_trusted(key, names if isinstance(stored[key], list) else names[0], str(run_directory))
    overrides = dict(user_settings)
    if "algo" in overrides:
        overrides["algo"] = normalize_algorithm_name(str(overrides["algo"]))
    if overrides.get("precision") == "auto":
        del overrides["precision"]
    settings_class = get_settings_class(str(stored.get("algo")), stored.get("model"))
    try:
        stored_settings = validate_settings(settings_class, stored)
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from None
    settings = validate_settings(settings_class, merge_settings(latest, overrides))
    check_resumable(stored_settings, settings)
    return settings


def check_resumable(stored: Settings, requested: Settings) -> None:
    """Raise InputError if `requested` shrinks the budget or changes what is learnt."""
    budgets = get_setting_names(type(stored), Category.BUDGET)
    changeable = get_setting_names(type(stored), *CHANGEABLE_CATEGORIES)
    for name, old in stored:
        new = getattr(requested, name)
        if name in budgets and old is not None and (new is None or new < old):
            raise InputError(f"{name} may only grow on resuming, and it was {old:,}.")
        if new != old and name not in changeable:
            raise InputError(
                f"{name} cannot change on resuming: it was {old!r}, and is now {new!r}."
            )


def check_code_unchanged(run_directory: Path) -> None:
    advice = "Restore the code, or add --allow-code-changes to resume with the edited code."
    check_sources_unchanged(read_source_hashes(run_directory), f"{run_directory} was saved", advice)


def read_source_hashes(run_directory: Path) -> SourceHashes:
    """Return the hashes of the code behind a run's results: none without results or in format 1."""
    if not run_files.has_saved(run_directory):
        return {}
    return run_files.load_summary(run_directory).source_hashes


def format_resume_command(run_directory: Path, settings: Settings) -> str:
    """Return a shell command, or a Python call if the run uses an object from this process."""
    arguments = ["tabdeep", "train", "--resume", str(run_directory)]
    for key, names in get_code_names(dict(settings)).items():
        if registered_objects.keys() & set(names):
            return f"tabdeep.train(resume={str(run_directory)!r})"
        if any(":" in name for name in names):
            arguments += [f"--{key.replace('_', '-')}", *names]
    return format_command(arguments)
