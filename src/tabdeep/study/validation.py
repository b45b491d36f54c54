"""The checks that a study passes before it writes any file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabdeep.config import TaskSettings, load_settings
from tabdeep.config.config_files import read_run_config
from tabdeep.errors import InputError, RunError
from tabdeep.study import jobs
from tabdeep.study.pool import Pool
from tabdeep.study.runs import PRESET_KEYS, SkippedMethod, StudyRun, group_by_method
from tabdeep.study.sources import check_study_sources, hash_user_code
from tabdeep.training.resume import read_source_hashes
from tabdeep.utils import run_files
from tabdeep.utils.source_hashes import SOURCE_HASHES_KEY, SourceHashes


@dataclass
class CheckResults:
    runnable: dict[str, StudyRun]  # the plan without the skipped methods
    skipped: list[SkippedMethod] = field(default_factory=list)
    precisions: dict[str, str] = field(default_factory=dict)  # what `auto` means, by device
    unbinned_titles: set[str] = field(default_factory=set)  # runs with no resolution to tune


def check_methods(
    pool: Pool, plan: Mapping[str, StudyRun], pending_paths: set[str]
) -> CheckResults:
    """Build one trainer in the workers for each method that has a pending run.

    A method that cannot run on its task is skipped. Raises InputError if the cause is one of the
    caller's settings, or if no method can run on a task.
    """
    groups = group_by_method(plan)
    methods = {paths[0]: paths for paths in groups if pending_paths & {*paths}}
    futures = dict(
        pool.map_unordered(
            lambda path: pool.call(jobs.check_settings, plan[path].values, plan[path].transfer),
            list(methods),
        )
    )
    errors = {path: future.exception() for path, future in futures.items()}
    feasible_tasks = [
        _get_task_values(plan[paths[0]]) for paths in groups if not errors.get(paths[0])
    ]
    results = CheckResults(dict(plan))
    for first_path, paths in methods.items():
        run, error = plan[first_path], errors[first_path]
        if _get_task_values(run) in feasible_tasks and _is_unsupported(pool, run, error):
            results.skipped.append(SkippedMethod(*run.task_key, run.variant_label, str(error)))
            for path in paths:
                del results.runnable[path]
            continue
        with prefix_errors(run):
            trainer_info = futures[first_path].result()
        if run.settings.precision == "auto":
            results.precisions.setdefault(run.settings.device, trainer_info["precision"])
        if not trainer_info["has_bins"]:
            results.unbinned_titles.update(plan[path].title for path in paths)
    return results


def _get_task_values(run: StudyRun) -> dict[str, Any]:
    names = run.explicit_names & TaskSettings.model_fields.keys()
    return run.settings.model_dump(mode="json", include=set(names))


def _is_unsupported(pool: Pool, run: StudyRun, error: BaseException | None) -> bool:
    """Whether the method's unmodified preset raises the same InputError on the task."""
    if not isinstance(error, InputError):
        return False
    preset = load_settings(_get_task_values(run) | run.settings.model_dump(include=PRESET_KEYS))
    try:
        pool.call_and_wait(jobs.check_settings, preset.model_dump(mode="json"), {})
    except InputError as preset_error:
        return str(preset_error) == str(error)
    return False


def check_stored_runs(
    plan: Mapping[str, StudyRun], record: Mapping, study_directory: Path | None
) -> SourceHashes:
    """Reject stored runs that cannot be resumed. Returns the hashes that every run must match."""
    hashes = hash_user_code([plan[paths[0]].values for paths in group_by_method(plan)])
    all_stored_hashes = [record.get(SOURCE_HASHES_KEY, {})]  # of the code behind tuning scores
    for run_directory in [study_directory / path for path in plan] if study_directory else []:
        if (run_directory / run_files.CONFIG_FILE).exists():
            read_run_config(run_directory / run_files.CONFIG_FILE)
        if not run_files.is_finished(run_directory):
            run_files.check_state_exists(run_directory)
        if (stored_hashes := read_source_hashes(run_directory)) not in all_stored_hashes:
            all_stored_hashes.append(stored_hashes)
    for stored_hashes in all_stored_hashes:
        check_study_sources(stored_hashes)
        hashes |= stored_hashes
    return hashes


@contextmanager
def prefix_errors(run: StudyRun) -> Iterator[None]:
    """Name the method and task of `run` in an InputError or RunError."""
    try:
        yield
    except (InputError, RunError) as error:
        raise type(error)(f"{run.label} on {run.settings.env}: {error}") from None
