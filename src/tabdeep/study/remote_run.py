"""Training on a machine with no shared disk: a run's files are sent with the job and its result."""

import tempfile
from contextlib import suppress
from pathlib import Path

from tabdeep.study.jobs import Values, format_error, train
from tabdeep.study.runs import Scoring
from tabdeep.utils import run_files
from tabdeep.utils.files import write_atomically

Files = dict[str, bytes]  # a directory's content, by relative path


def train_without_shared_disk(
    values: Values, scoring: Scoring, name: str, files: Files
) -> tuple[Files, str | None]:
    """Resume from `files`. Returns the run's files, and the error message if it failed."""
    with tempfile.TemporaryDirectory(prefix="tabdeep-") as temporary_directory:
        run_directory, error_message = Path(temporary_directory) / name, None
        write_files(files, run_directory)
        try:
            # A node that is shutting down interrupts the run, whose checkpoint is then returned.
            with suppress(KeyboardInterrupt):
                train(values, scoring, str(run_directory))
        except Exception as error:
            error_message = format_error(error)
        return read_files(run_directory), error_message


def read_files(run_directory: Path) -> Files:
    paths = (
        path for path in run_directory.rglob("[!.]*") if path.is_file() and not path.is_symlink()
    )
    return {path.relative_to(run_directory).as_posix(): path.read_bytes() for path in paths}


def write_files(files: Files, run_directory: Path) -> None:
    """Write `files`. The summary comes last, because it marks a run as done."""
    order = {run_files.CONFIG_FILE: -2, run_files.STATE_FILE: -1, run_files.SUMMARY_FILE: 1}
    for name in sorted(files, key=lambda name: order.get(name, 0)):
        run_files.make_directory((run_directory / name).parent)
        with write_atomically(run_directory / name) as temporary_path:
            temporary_path.write_bytes(files[name])
