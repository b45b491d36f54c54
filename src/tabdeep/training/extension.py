"""Replacing the files of a finished run with those of its completed extension."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from tabdeep.utils import run_files
from tabdeep.utils.files import get_latest_path, move_file

# The summary comes last, because it describes the others.
RESULT_FILES = (
    run_files.AGENT_FILE,
    run_files.BEST_FILE,
    run_files.EPISODES_FILE,
    run_files.METRICS_FILE,
    *run_files.FIGURE_FILES,
    run_files.VIDEO_FILE,
    run_files.SUMMARY_FILE,
)


def commit_extension(run_directory: Path) -> None:
    """Move each `extension.*` file to its final name, and roll the results back on an error.

    The state moves last, so that a resume can repeat a commit that a kill interrupted.
    """
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=run_directory) as directory:
        backups = {name: Path(directory, f"{name}.backup") for name in RESULT_FILES}
        for name, backup_path in backups.items():
            # A file may be absent, or unreadable while a spreadsheet has it open.
            with suppress(FileNotFoundError, PermissionError):
                shutil.copyfile(get_latest_path(run_directory / name), backup_path)
        committed_names = []
        try:
            for name in RESULT_FILES:
                _commit_file(run_directory, name)
                committed_names.append(name)
        except BaseException:
            for name in committed_names:
                if backups[name].exists():
                    move_file(backups[name], run_directory / name)
            raise
    _commit_file(run_directory, run_files.CONFIG_FILE)
    _commit_file(run_directory, run_files.STATE_FILE)


def _commit_file(run_directory: Path, name: str) -> None:
    path = get_latest_path(run_directory / f"{run_files.EXTENSION_PREFIX}{name}")
    if path.exists():
        move_file(path, run_directory / name)
