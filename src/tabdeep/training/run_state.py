"""state.safetensors: saving a trainer, and building one that continues from the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tabdeep import checkpoint
from tabdeep.config import Settings, validate_settings
from tabdeep.config.migrations import migrate_settings
from tabdeep.errors import InputError
from tabdeep.training.resume import check_resumable
from tabdeep.training.session import describe_task, open_trainer
from tabdeep.training.trainer import Trainer
from tabdeep.utils import run_files


def save_state(path: Path, trainer: Trainer) -> None:
    content = {
        "settings": trainer.agent.settings,
        "task": describe_task(trainer),
        "trainer": trainer.state_dict(),
    }
    checkpoint.write_checkpoint(path, "run", content)


@contextmanager
def open_restored_trainer(settings: Settings, run_directory: Path) -> Iterator[Trainer]:
    """Yield the trainer of the last save. Without one the run restarts, to the same result."""
    path = run_files.get_resume_path(run_directory, run_files.STATE_FILE)
    content = checkpoint.read_checkpoint(path, "run") if path.exists() else {}
    with open_trainer(settings, content.get("task")) as trainer:
        if content:
            with checkpoint.wrap_checkpoint_errors(path):
                _check_settings(content["settings"], trainer.settings)
                trainer.load_state_dict(content.pop("trainer"))  # frees its copy of the replay
        yield trainer


def _check_settings(stored: dict[str, Any], settings: Settings) -> None:
    stored_settings = validate_settings(type(settings), migrate_settings(stored))
    try:
        check_resumable(stored_settings, settings)
    except InputError as error:
        raise InputError(f"{error} Check the flags and {run_files.CONFIG_FILE}") from None
