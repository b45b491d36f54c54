"""`compare`: validate a study's runs, train the pending ones, and build the report."""

import secrets
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabdeep.config import setting, validate_settings
from tabdeep.errors import convert_system_exit, log_and_suppress_errors
from tabdeep.study.commands import (
    format_equivalent_command,
    make_logger,
    suggest_resume_on_interrupt,
)
from tabdeep.study.continuation import restore_stored_seeds, restore_stored_settings
from tabdeep.study.equal_tuning import plan_tuning, resolve_trial_counts, tune_methods
from tabdeep.study.expansion import expand_study, get_values_by_task
from tabdeep.study.local_pool import LocalPool
from tabdeep.study.manifest import (
    Manifest,
    assign_run_directories,
    get_stored_paths,
    read_record,
)
from tabdeep.study.pool import Pool, WorkerSettings
from tabdeep.study.ray_pool import RayPool
from tabdeep.study.runs import StudyRun
from tabdeep.study.scheduler import list_pending_paths, train_pending_runs
from tabdeep.study.spec import is_shipped_study, load_study_spec, name_nested_objects
from tabdeep.study.validation import check_methods, check_stored_runs
from tabdeep.study.wandb_summary import log_summary
from tabdeep.study.warmup import fit_warmups
from tabdeep.utils import run_files
from tabdeep.utils.source_hashes import SOURCE_HASHES_KEY

if TYPE_CHECKING:
    from tabdeep.report import Report


class ExecutorSettings(WorkerSettings):
    """Workers"""

    ray: str | None = setting(None, "address of a Ray cluster that you have started")


@convert_system_exit()
def compare(
    study: PathLike | str | None = None,
    *,
    out: PathLike | str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    quiet: bool = False,
    **settings: Any,
) -> "Report":
    """Run a study and report on it, as `tabdeep compare` does.

    Args:
        study: A YAML file or the name of a shipped study.
        out: The study directory. The same call with the same `out` resumes an interrupted study.
        workers: Number of concurrent runs. The default is one per CPU core.
        ray: Address of a running Ray cluster, to use instead of local worker processes.
        quiet: Whether to suppress progress output.
        **settings: Keys of a study file, and settings of `train`. A list varies a setting.
            `env`, `wrappers`, `algo` and `model` also take Python objects, as in `train`.

    Returns:
        The report. A failed run raises nothing, and is listed in the report's `failed`.
    """
    executor = validate_settings(ExecutorSettings, {"workers": workers, "ray": ray})
    settings, log = name_nested_objects(settings), make_logger(quiet)
    directory = None if out is None else Path(out).expanduser()
    plan, metadata, stored = _plan_study(study, settings, directory)
    hashes = check_stored_runs(plan, stored, directory)
    with _make_pool(executor, list(plan.values())) as pool:
        pending_paths = set(list_pending_paths(plan, directory))
        pool.start_workers(len(pending_paths))
        checks = check_methods(pool, plan, pending_paths)
        metadata["precision"] = checks.precisions | metadata["precision"]
        metadata["skipped"] += [method._asdict() for method in checks.skipped]
        runs = fit_warmups(pool, checks.runnable, get_stored_paths(stored))
        directory = run_files.make_directory(
            directory or run_files.make_unique_directory(Path("runs"), metadata["name"])
        )
        resume_flags = settings | executor.model_dump(exclude_none=True) | {"out": directory}
        with (
            suggest_resume_on_interrupt("compare", study, flags=resume_flags),
            run_files.lock_directory(directory),
        ):
            stored = read_record(directory, run_files.MANIFEST_FILE, "runs")  # now under the lock
            plan = assign_run_directories(_apply_study_defaults(runs, metadata), stored, directory)
            manifest = Manifest(directory, metadata, plan)
            manifest.tunings = plan_tuning(manifest, stored, checks.unbinned_titles)
            manifest.save()
            for method in metadata["skipped"]:
                log("Skipping {label} on {env}: {reason}".format_map(method))
            tuning_errors = tune_methods(pool, manifest, log, hashes)
            train_pending_runs(pool, manifest, log, hashes, tuning_errors)
    return _publish_report(directory, list(plan.values()), log)


def _plan_study(
    study: PathLike | str | None, settings: dict[str, Any], directory: Path | None
) -> tuple[dict[str, StudyRun], dict[str, Any], dict[str, Any]]:
    """Return the runs by path, the study-level keys of study.json, and the stored study.json."""
    spec, flags = load_study_spec(study, settings)
    runs, skipped = expand_study(spec, flags)
    stored = read_record(directory, run_files.MANIFEST_FILE, "runs")
    if stored and is_shipped_study(study) and "seeds" not in flags:
        runs = restore_stored_seeds(runs, stored)
    metadata = {
        "name": spec.name,
        "command": format_equivalent_command("compare", study, flags=settings),
        "target": get_values_by_task(spec.target, runs),
        "margin": get_values_by_task(spec.margin, runs),
        "group": stored.get("group") or f"{spec.name}-{secrets.token_hex(3)}",
        "precision": stored.get("precision", {}),
        "tune_trials": resolve_trial_counts(spec.tune_trials, runs, stored),
        "skipped": [method._asdict() for method in skipped],
        SOURCE_HASHES_KEY: stored.get(SOURCE_HASHES_KEY, {}),
    }
    runs = restore_stored_settings(_apply_study_defaults(runs, metadata), stored)
    return assign_run_directories(runs, stored, directory), metadata, stored


def _apply_study_defaults(runs: list[StudyRun], metadata: Mapping[str, Any]) -> list[StudyRun]:
    """Set what is resolved once per study: each device's precision, and the W&B group."""

    def apply_defaults(run: StudyRun) -> StudyRun:
        precision, group = run.settings.precision, run.settings.wandb_group
        if precision == "auto":
            precision = metadata["precision"].get(run.settings.device, precision)
        return run.replace_settings(precision=precision, wandb_group=group or metadata["group"])

    return list(map(apply_defaults, runs))


def _make_pool(executor: ExecutorSettings, runs: list[StudyRun]) -> Pool:
    threads = max(run.settings.threads or 1 for run in runs)
    if executor.ray is None:
        return LocalPool(executor.workers, threads)
    return RayPool(executor.ray, executor.workers, threads)


def _publish_report(directory: Path, runs: list[StudyRun], log: Callable[[str], None]) -> "Report":
    from tabdeep.report import build_report  # a slow import, which invalid input must not wait for

    report = build_report([directory], directory)
    if tracked_run := next((run for run in runs if run.settings.wandb != "off"), None):
        with log_and_suppress_errors("W&B"):
            log_summary(report, tracked_run.settings)
    log(f"\n{report}")
    return report
