"""Finding the runs below some directories, including those that a study planned but never made."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tabdeep.errors import InputError
from tabdeep.report.normalization import normalize_settings
from tabdeep.report.records import PlannedRun, RunRecord, StudyRecord, read_runs
from tabdeep.report.settings import get_task_settings
from tabdeep.utils.files import get_latest_path
from tabdeep.utils.run_files import EPISODES_FILE, MANIFEST_FILE, SUMMARY_FILE


def find_runs(directories: Sequence[Path]) -> list[RunRecord]:
    """Return the runs of each study in its manifest's order, then the runs outside any study."""
    for directory in directories:
        if not directory.is_dir():
            raise InputError(f"{directory} is not a directory. Give run or study directories.")
    runs = [
        run
        for study_directory in _find_directories_containing(directories, MANIFEST_FILE)
        for run in _read_study(study_directory)
    ]
    planned_paths = {run.directory.resolve() for run in runs}
    # config.yaml is too common a name to identify a run directory.
    run_directories = _find_directories_containing(directories, SUMMARY_FILE, EPISODES_FILE)
    runs += read_runs(path for path in run_directories if path.resolve() not in planned_paths)
    if not runs:
        names = ", ".join(map(str, directories)) or "an empty list of directories"
        raise InputError(f"Found no runs in {names}. A run directory contains a {SUMMARY_FILE}.")
    normalize_settings(runs)
    return runs


def _find_directories_containing(directories: Iterable[Path], *names: str) -> list[Path]:
    """Search at any depth for any of the files `names`, and deduplicate by resolved path."""
    paths = sorted(path for root in directories for name in names for path in root.rglob(name))
    return list({path.parent.resolve(): path.parent for path in paths}.values())


def _read_study(study_directory: Path) -> list[RunRecord]:
    path = get_latest_path(study_directory / MANIFEST_FILE)
    try:
        study = StudyRecord.model_validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged. Move it away to report on the runs alone.") from error
    runs = read_runs(study_directory / entry.directory for entry in study.runs)
    readable = [(entry, run) for entry, run in zip(study.runs, runs, strict=True) if run.settings]
    for entry, run in zip(study.runs, runs, strict=True):
        run.label, run.panel, run.varied = entry.label or entry.algo, entry.panel, entry.varied
        run.study = study
        run.settings = run.settings or _infer_settings(entry, readable)
    return runs


def _infer_settings(
    entry: PlannedRun, readable: list[tuple[PlannedRun, RunRecord]]
) -> dict[str, Any]:
    """Infer the settings of a run without a config.yaml, so that it groups with its other seeds."""
    task_key = (entry.env, entry.panel, get_task_settings(entry.varied))
    same_task = [
        (other, run)
        for other, run in readable
        if (other.env, other.panel, get_task_settings(other.varied)) == task_key
    ]
    for other, run in same_task:
        if (other.algo, other.label, other.varied) == (entry.algo, entry.label, entry.varied):
            return run.settings | {"seed": entry.seed}
    settings = {**entry.varied, "algo": entry.algo, "env": entry.env, "seed": entry.seed}
    return settings | get_task_settings(same_task[0][1].settings) if same_task else settings
