"""Weights & Biases: settings, curves against frames, the evaluation, figures and the agent."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from tabdeep.config import Settings
from tabdeep.errors import InputError
from tabdeep.loggers.final_metrics import get_final_metrics
from tabdeep.utils import run_files
from tabdeep.utils.summary import RunSummary

FINISH_TIMEOUT_SECONDS = 60.0
# By default W&B also records the machine, the git repository, the script and the packages.
PRIVACY_SETTINGS = {
    "console": "off",
    "host": "",
    "docker": "",
    "program": "tabdeep",
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "label_disable": True,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


def import_wandb() -> ModuleType:
    """Importing wandb takes most of a second, so it is deferred until W&B is enabled."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb


def make_run_id() -> str:
    """Return the id that links the segments of a resumed run. A sweep agent supplies its own."""
    sweep_run_id = os.environ.get("WANDB_RUN_ID") if "WANDB_SWEEP_ID" in os.environ else None
    return sweep_run_id or secrets.token_hex(6)


def check_login(mode: str) -> None:
    """Raise InputError for `online` without a login, where W&B would prompt or fail later."""
    if mode == "online" and not (
        import_wandb().run or import_wandb().login(prompt=False, verify=False)
    ):
        raise InputError(
            "--wandb online needs an account. Run `wandb login` first, or use --wandb offline."
        )


def start_run(settings: Settings, directory: Path, **init_arguments: Any) -> Any:
    """Start a W&B run that keeps its files in `directory` and records only what is logged."""
    wandb = import_wandb()
    return wandb.init(
        mode=settings.wandb,
        project=settings.wandb_project,
        group=settings.wandb_group,
        dir=directory,
        reinit="create_new",
        settings=wandb.Settings(
            quiet=True,
            finish_timeout=FINISH_TIMEOUT_SECONDS,
            finish_timeout_raises=True,
            **PRIVACY_SETTINGS,
        ),
        **init_arguments,
    )


def log_table(run: Any, key: str, header: list[str], cells: list[list[Any]]) -> None:
    table = import_wandb().Table(header, cells, allow_mixed_types=True)
    if run.offline:
        # A bound table is stored as a file of the run only, with no artifact at an absolute path.
        table.bind_to_run(run, key, step=0)
    with _set_staging_directory(Path(run.dir).parent):
        run.log({key: table})


@contextmanager
def _set_staging_directory(directory: Path) -> Iterator[None]:
    """W&B has no setting for where it stages a table's artifact, only this variable."""
    previous = os.environ.get("WANDB_DATA_DIR")
    os.environ["WANDB_DATA_DIR"] = str(directory)
    try:
        yield
    finally:
        if previous is None:
            del os.environ["WANDB_DATA_DIR"]
        else:
            os.environ["WANDB_DATA_DIR"] = previous


class WandbLogger:
    def __init__(self, settings: Settings, run_directory: Path, run_id: str) -> None:
        self.wandb, self.run_directory = import_wandb(), run_directory
        self.run = start_run(
            settings,
            run_directory,
            name=run_directory.resolve().name,
            id=run_id,
            resume="allow",
            config=settings.model_dump(mode="json"),
            allow_val_change=True,
        )
        # W&B drops a row whose own step goes back, as it would after a resume. A metric may.
        self.run.define_metric("*", step_metric="frames")

    def record(self, row: Mapping[str, float]) -> None:
        self.run.log(dict(row))

    def finish(self, summary: RunSummary) -> None:
        is_done = summary.status == "done"
        try:
            self.run.summary.update(summary.model_dump(include={"status", "train_seconds"}))
            if is_done:
                self._log_results(summary)
        finally:
            self.run.finish(exit_code=0 if is_done else 1)

    def _log_results(self, summary: RunSummary) -> None:
        evaluation = summary.evaluation.to_dict() if summary.evaluation else {}
        self.run.summary.update({f"evaluation/{name}": value for name, value in evaluation.items()})
        self.run.log({"frames": summary.frames, **get_final_metrics(summary), **self._load_media()})
        self._log_agent()

    def _log_agent(self) -> None:
        # Uploads read a copy, because extending the run replaces the original.
        path = Path(shutil.copy(self.run_directory / run_files.AGENT_FILE, self.run.dir))
        if self.run.offline:
            # `wandb sync` finds a run's files wherever the directory has moved. It resolves an
            # artifact's path from its working directory, so only a relative one is portable.
            self.run.save(path, base_path=self.run.dir, policy="now")
            if path.is_relative_to(Path.cwd()):
                path = path.relative_to(Path.cwd())
        artifact = self.wandb.Artifact(f"agent-{self.run.id}", type="model")
        artifact.add_file(str(path), policy="immutable", skip_cache=True)
        self.run.log_artifact(artifact)

    def _load_media(self) -> dict[str, Any]:
        media = {
            path.stem: self.wandb.Image(str(path))
            for path in run_files.list_figures(self.run_directory)
        }
        if (self.run_directory / run_files.VIDEO_FILE).exists():
            # A finished file needs no encoding, for which W&B requires moviepy.
            media["video"] = self.wandb.Video(
                str(self.run_directory / run_files.VIDEO_FILE), format="mp4"
            )
        return media
