"""`tune`: set up or resume a search, run its trials, and store them."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from tabdeep.config import (
    Category,
    Settings,
    get_setting_names,
    load_settings,
    merge_settings,
    read_yaml,
    validate_settings,
    write_yaml,
)
from tabdeep.config.config_files import read_config
from tabdeep.errors import InputError, RunError, convert_system_exit
from tabdeep.study import jobs
from tabdeep.study.commands import (
    format_equivalent_command,
    format_overrides,
    make_logger,
    suggest_resume_on_interrupt,
)
from tabdeep.study.continuation import load_stored_settings
from tabdeep.study.extras import import_extra
from tabdeep.study.local_pool import LocalPool
from tabdeep.study.manifest import format_differences, read_record
from tabdeep.study.pool import Pool
from tabdeep.study.runs import PRESET_KEYS
from tabdeep.study.search import Search, SearchSettings
from tabdeep.study.search_space import get_default_space, list_boundary_values
from tabdeep.study.sources import check_study_sources, hash_user_code
from tabdeep.utils import run_files
from tabdeep.utils.files import write_json
from tabdeep.utils.source_hashes import SOURCE_HASHES_KEY
from tabdeep.utils.user_code import name_user_objects

TRIALS_FILE, BEST_SETTINGS_FILE = "trials.json", "best.yaml"
# Settings that never change what is learnt.
RECORDING_CATEGORIES = (Category.SEED, Category.EVALUATION, Category.LOGGING, Category.TRACKING)
# These define what is tuned and how it is scored, so a search may not vary them.
FIXED_SETTINGS = PRESET_KEYS | {
    *get_setting_names(Settings, Category.BUDGET, *RECORDING_CATEGORIES)
}
OMITTED_FROM_RESULT = set(
    get_setting_names(
        Settings, Category.HARDWARE, Category.COMPILATION, Category.PRECISION, *RECORDING_CATEGORIES
    )
)


@convert_system_exit()
def tune(
    *,
    config: PathLike | str | None = None,
    space: PathLike | str | None = None,
    out: PathLike | str | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Path:
    """Search for an algorithm's best settings, as `tabdeep tune` does.

    Args:
        config: A YAML file of settings to start from.
        space: A YAML file of choices and ranges. The default depends on the algorithm.
        out: The output directory. The same call with the same `out` resumes or extends a search.
        quiet: Whether to suppress progress output.
        **settings: `trials`, `seeds`, `search_seed`, `workers`, and settings of `train` to fix.

    Returns:
        The path of best.yaml, which `train(config=...)` accepts.
    """
    settings = name_user_objects(settings)
    search, log = _create_search(merge_settings(settings), config, space), make_logger(quiet)
    directory = None if out is None else Path(out).expanduser()
    _load_trials(search, directory)
    with LocalPool(search.options.workers, search.base_values["threads"]) as pool:
        pool.start_workers(search.options.seeds)
        pool.call_and_wait(jobs.check_settings, search.base_values, {})
        if not search.trials:
            search.base_values = search.fit_settings(pool, {}).model_dump(mode="json")
        name = f"tune-{search.base_values['env']}-{search.base_values['algo']}"
        directory = run_files.make_directory(
            directory or run_files.make_unique_directory(Path("runs"), name)
        )
        paths = {"config": config, "space": space, "out": directory}
        resume_flags = settings | {key: path for key, path in paths.items() if path is not None}
        with (
            suggest_resume_on_interrupt("tune", flags=resume_flags),
            run_files.lock_directory(directory),
        ):
            _run_trials(search, pool, directory, log)
    if search.best_trial is None:
        raise RunError(f"Every trial failed. The errors are in {directory / TRIALS_FILE}.")
    result_path = directory / BEST_SETTINGS_FILE
    command = format_equivalent_command("train", flags={"config": result_path})
    log(
        f"The best trial scored {search.best_trial['score']:.5g}, an overestimate: it was selected "
        f"for that score.\nTo use it:\n  {command}"
    )
    return result_path


def _create_search(
    flags: dict[str, Any], config: PathLike | str | None, space_file: PathLike | str | None
) -> Search:
    options = validate_settings(
        SearchSettings, {key: flags.pop(key) for key in SearchSettings.model_fields if key in flags}
    )
    if "seed" in flags:
        raise InputError("Tuning has its own seeds. Give --seeds or --search-seed instead of seed.")
    settings = load_settings(flags | {"threads": flags.get("threads") or 1}, config)
    if settings.eval_episodes == 0:
        raise InputError("eval_episodes is 0, and a trial needs a score.")
    space = merge_settings(read_yaml(space_file)) if space_file else get_default_space(settings)
    space = {name: entry for name, entry in space.items() if name not in flags}
    if not space:
        raise InputError("There is nothing to search: the space is empty, or flags fix all of it.")
    if names := space.keys() & FIXED_SETTINGS:
        raise InputError(f"space: {min(names)} is the same for every trial, so give it as a flag.")
    optuna = import_extra("optuna", extra="tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = Search(optuna, settings.model_dump(mode="json"), space, options)
    search.explicit_names = {*merge_settings(read_config(config)), *flags}
    search.explicit_names |= {"space"} if space_file else set()
    search.source_hashes = hash_user_code([search.base_values])
    for values in list_boundary_values(space):
        search.make_settings(values)
    return search


def _load_trials(search: Search, directory: Path | None) -> None:
    """Resume a stored search with its stored configuration. Only explicit values are compared."""
    record = read_record(directory, TRIALS_FILE, "trials")
    if not record:
        return
    search.trials = record["trials"]
    if search.best_trial:
        check_study_sources(record.get(SOURCE_HASHES_KEY, {}))
    stored = record.get("terms", {})
    if stored.get("algo") == search.base_values["algo"]:
        stored_settings = load_stored_settings(stored)
        stored = stored | stored_settings.model_dump(mode="json")
    search.explicit_names |= set(record.get("given", []))
    compared_names = search.explicit_names | PRESET_KEYS | {"seeds", "search_seed"}
    # A flag removes its setting from the space, even if it repeats the stored value.
    if (search.explicit_names & stored.get("space", {}).keys()) - search.space.keys():
        compared_names.add("space")
    current = stored | {key: value for key, value in search.config.items() if key in compared_names}
    if changes := format_differences(stored, current):
        raise InputError(f"{directory} holds a different search: {changes[0]}. Choose a new --out.")
    search.base_values = {name: stored[name] for name in search.base_values}
    search.space = stored.get("space", search.space)


def _run_trials(search: Search, pool: Pool, directory: Path, log: Callable[[str], None]) -> None:
    _save_search(search, directory)
    while len(search.trials) < search.options.trials:
        trial = search.run_trial(pool, search.suggest_values())
        search.trials.append(trial)
        _save_search(search, directory)
        outcome = trial.get("error") or f"return {trial['score']:.5g}"
        counter = f"[{len(search.trials)}/{search.options.trials}]"
        log(f"{counter} {outcome}: {format_overrides(trial['settings'])}")


def _save_search(search: Search, directory: Path) -> None:
    record = {
        "terms": search.config,
        "given": sorted(search.explicit_names),
        SOURCE_HASHES_KEY: search.source_hashes,
        "trials": search.trials,
    }
    write_json(directory / TRIALS_FILE, record)
    if search.best_trial:
        settings = search.make_settings(search.best_trial["settings"])
        values = settings.model_dump(mode="json", exclude=OMITTED_FROM_RESULT)
        write_yaml(directory / BEST_SETTINGS_FILE, values)
