"""Dispatching a study's runs to the workers, and recording each outcome."""

from collections.abc import Callable, Mapping
from pathlib import Path

from tabdeep.errors import InputError, RunError
from tabdeep.study.manifest import Manifest
from tabdeep.study.pool import Pool
from tabdeep.study.runs import StudyRun, is_done
from tabdeep.study.sources import check_study_sources
from tabdeep.utils import run_files
from tabdeep.utils.files import flush_pending_files
from tabdeep.utils.source_hashes import SOURCE_HASHES_KEY, SourceHashes


def list_pending_paths(plan: Mapping[str, StudyRun], study_directory: Path | None) -> list[str]:
    """Return the runs that are not done, in the order in which to train them."""
    paths = [
        path
        for path, run in plan.items()
        if not (study_directory and is_done(study_directory / path, run.scoring))
    ]
    # In seed order, so that background load slows all methods equally, and an interrupted study
    # has results for all of them.
    return sorted(paths, key=lambda path: plan[path].settings.seed)


def train_pending_runs(
    pool: Pool,
    manifest: Manifest,
    log: Callable[[str], None],
    hashes: SourceHashes,
    tuning_errors: Mapping[str, str],
) -> None:
    """Train or resume each run that is not done. A failure is recorded, not raised."""
    plan, directory = manifest.plan, manifest.directory

    def train_run(path: str) -> None:
        if path in tuning_errors:
            raise RunError(tuning_errors[path])
        values = plan[path].values | {SOURCE_HASHES_KEY: hashes}
        pool.train(values, plan[path].scoring, directory / path)

    pending = list_pending_paths(plan, directory)
    log(f"{len(pending):,} of {len(plan):,} runs to train in {directory}, {pool.size} at a time.")
    futures = pool.map_unordered(train_run, pending)
    for done_count, (path, future) in enumerate(futures, start=len(plan) - len(pending) + 1):
        try:
            future.result()
        except (InputError, RunError) as error:
            check_study_sources(hashes)  # a source edit stops the study, and fails no run
            # A worker that crashed wrote no summary, and the report must still count its run.
            failure = {"status": "failed", "error": str(error), "evaluation": None}
            run_files.update_summary(run_files.make_directory(directory / path), **failure)
        counter = f"[{done_count:>{len(str(len(plan)))}}/{len(plan)}]"
        log(f"{counter} {plan[path].title}: {_format_outcome(directory / path)}")
    for path in plan:
        flush_pending_files(directory / path)


def _format_outcome(run_directory: Path) -> str:
    summary = run_files.load_summary(run_directory)
    if summary.status != "done":
        return f"failed. {summary.error}"
    result = f"return {summary.evaluation.return_mean:.5g}" if summary.evaluation else "done"
    return f"{result} after {summary.frames:,} frames in {summary.train_seconds:.2f} s"
