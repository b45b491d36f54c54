"""The files of a run directory, and the checks that keep one run from overwriting another."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from tabdeep.errors import InputError
from tabdeep.utils.files import get_latest_path, write_json
from tabdeep.utils.summary import RunSummary

CONFIG_FILE = "config.yaml"
SUMMARY_FILE = "summary.json"
EPISODES_FILE = "episodes.csv"
METRICS_FILE = "metrics.csv"
STATE_FILE = "state.safetensors"
AGENT_FILE = "agent.safetensors"
BEST_FILE = "best.safetensors"
CURVE_FILE = "curve.png"
POLICY_FILE = "policy.png"
VIDEO_FILE = "video.mp4"
EVAL_EPISODES_FILE = "eval.csv"
EVAL_SUMMARY_FILE = "eval.json"
MANIFEST_FILE = "study.json"
LOCK_FILE = ".lock"
FIGURE_FILES = (CURVE_FILE, POLICY_FILE)
# While a finished run is extended, the new files have this prefix and the finished ones stay.
EXTENSION_PREFIX = "extension."


def load_summary(run_directory: Path) -> RunSummary:
    """Read summary.json. A run that has not written one has the status `unfinished`."""
    path = get_latest_path(run_directory / SUMMARY_FILE)
    if not path.exists():
        return RunSummary(status="unfinished")
    try:
        return RunSummary.model_validate_json(path.read_bytes())
    except ValidationError as error:
        details = error.errors()[0]
        cause = ": ".join([*map(str, details["loc"]), details["msg"]])
        raise InputError(f"{path} is damaged ({cause}). Delete it and try again.") from None


def update_summary(run_directory: Path, **fields: Any) -> RunSummary:
    """Set `fields` of `RunSummary` in summary.json, creating the file if necessary."""
    summary = RunSummary.model_validate(load_summary(run_directory).to_dict() | fields)
    write_json(run_directory / SUMMARY_FILE, summary.to_dict())
    return summary


def list_figures(run_directory: Path) -> list[Path]:
    return [run_directory / name for name in FIGURE_FILES if (run_directory / name).exists()]


def get_agent_path(path: Path) -> Path:
    """Return `path` if it is a file, and the final agent's file if it is a run directory."""
    if (path / MANIFEST_FILE).is_file():
        raise InputError(f"{path} is a study. Give one of the run directories in {path / 'runs'}.")
    return path / AGENT_FILE if path.is_dir() else path


def get_resume_path(run_directory: Path, name: str) -> Path:
    """The file `name` of an unfinished extension if there is one, and otherwise of the run."""
    extension_path = run_directory / f"{EXTENSION_PREFIX}{name}"
    return extension_path if extension_path.exists() else run_directory / name


def is_finished(run_directory: Path) -> bool:
    return load_summary(run_directory).status == "done"


def has_extension(run_directory: Path) -> bool:
    return any(
        (run_directory / f"{EXTENSION_PREFIX}{name}").exists() for name in (CONFIG_FILE, STATE_FILE)
    )


def has_saved(run_directory: Path) -> bool:
    """Whether the run has results, which a start from frame 0 would overwrite."""
    names = (STATE_FILE, AGENT_FILE, BEST_FILE, METRICS_FILE, EPISODES_FILE)
    return is_finished(run_directory) or any((run_directory / name).exists() for name in names)


def check_state_exists(run_directory: Path) -> None:
    if has_saved(run_directory) and not get_resume_path(run_directory, STATE_FILE).exists():
        raise InputError(
            f"Cannot resume {run_directory}: {run_directory / STATE_FILE} is missing, and a start "
            "from frame 0 would overwrite the run's results. Restore that file, or train a new run."
        )


def check_unused(directory: Path) -> None:
    with _wrap_os_errors(directory):
        if (directory / CONFIG_FILE).exists():
            raise InputError(
                f"{directory} holds a run. Choose another directory, or --resume this one."
            )
        # A run that was killed at start-up leaves only hidden files.
        if directory.exists() and any(
            not path.name.startswith(".") for path in directory.iterdir()
        ):
            raise InputError(f"{directory} is not empty. Choose a new directory.")


def make_directory(directory: Path) -> Path:
    with _wrap_os_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
    return directory


def make_unique_directory(parent: Path, label: str) -> Path:
    """Create a new timestamped directory, unique even among concurrent processes."""
    name = re.sub(r"[^\w.]+", "-", f"{datetime.now():%Y%m%d-%H%M%S}-{label}")
    candidates = (parent / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    with _wrap_os_errors(make_directory(parent)):
        return next(filter(_try_create_directory, candidates))


def _try_create_directory(directory: Path) -> bool:
    try:
        directory.mkdir()
    except FileExistsError:
        return False
    return True


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` against other processes. The lock is released if this one exits."""
    lock = FileLock(directory / LOCK_FILE, blocking=False)
    with _wrap_os_errors(directory):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _wrap_os_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"Another process is writing to {directory}.") from None
    except OSError as error:
        raise InputError(f"Cannot use {directory} as a directory: {error.strerror}.") from None
