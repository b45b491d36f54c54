"""Writing the checkpoints, logs and summary of a run."""

import functools
import importlib.metadata
import itertools
import platform
from pathlib import Path
from typing import Any

from tabdeep.config.config_files import write_run_config
from tabdeep.loggers.wandb import make_run_id
from tabdeep.training.extension import commit_extension
from tabdeep.training.run_state import save_state
from tabdeep.training.trainer import Trainer
from tabdeep.utils import run_files
from tabdeep.utils.files import flush_pending_files, write_json
from tabdeep.utils.source_hashes import compute_source_hashes
from tabdeep.utils.summary import RunSummary, Status
from tabdeep.utils.user_code import get_code_names
from tabdeep.version import __version__

LIBRARIES = ("torch", "torchrl", "tensordict", "gymnasium", "numba", "numpy")


@functools.cache
def get_versions() -> dict[str, str]:
    versions = {"tabdeep": __version__, "python": platform.python_version()}
    return versions | {name: importlib.metadata.version(name) for name in LIBRARIES}


class RunWriter:
    """state.safetensors alone is needed to resume. The other files are derived from it.

    The extension of a finished run writes its own set of files, which replace the finished ones
    only once it is done. The run's result thus stays valid however the extension ends.
    """

    def __init__(self, trainer: Trainer, run_directory: Path) -> None:
        self.trainer, self.run_directory = trainer, run_directory
        self.summary = run_files.load_summary(run_directory)
        self.run_id = self.summary.run_id or make_run_id()
        code_names = get_code_names(trainer.agent.settings).values()
        self.source_hashes = compute_source_hashes(*itertools.chain(*code_names))
        self.is_extension = self.summary.status == "done" or run_files.has_extension(run_directory)

    def get_output_path(self, name: str) -> Path:
        prefix = run_files.EXTENSION_PREFIX if self.is_extension else ""
        return self.run_directory / f"{prefix}{name}"

    def start_run(self) -> None:
        flush_pending_files(self.run_directory)
        write_run_config(self.get_output_path(run_files.CONFIG_FILE), self.trainer.agent.settings)
        self.write_summary("running")

    def save(self) -> None:
        trainer = self.trainer
        trainer.check_weights()
        save_state(self.get_output_path(run_files.STATE_FILE), trainer)
        trainer.agent.save(self.get_output_path(run_files.AGENT_FILE))
        if best_agent := trainer.make_best_agent():
            best_agent.save(self.get_output_path(run_files.BEST_FILE))
        trainer.episode_log.write(self.get_output_path(run_files.EPISODES_FILE))
        trainer.metric_log.write(self.get_output_path(run_files.METRICS_FILE))
        self.write_summary("running")

    def finalize_run(self, **results: Any) -> None:
        """Mark the saved run as done, with `results` as further fields of its summary."""
        self.write_summary("done", **results)
        if self.is_extension:
            commit_extension(self.run_directory)
        flush_pending_files(self.run_directory)

    def write_summary(self, status: Status, **fields: Any) -> None:
        trainer, settings = self.trainer, self.trainer.settings
        values = {
            "status": status,
            "algo": settings.algo,
            "env": settings.env,
            "seed": settings.seed,
            "frames": trainer.progress.frames,
            "episodes": trainer.progress.episodes,
            "train_seconds": trainer.train_seconds,
            "evaluation": None,
            "goal_reached": trainer.episode_log.goal_reached,
            "first_success": trainer.episode_log.first_success,
            "episodes_stride": trainer.episode_log.stride,
            "seconds": trainer.seconds,
            "notes": trainer.task.get_notes(),
            "run_id": self.run_id,
            "versions": get_versions(),
            "source_hashes": self.source_hashes,
        }
        self.summary = RunSummary.model_validate(values | fields)
        write_json(self.get_output_path(run_files.SUMMARY_FILE), self.summary.to_dict())
