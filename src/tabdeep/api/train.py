"""`train`: from settings to a finished run directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from tabdeep.api.run import Run
from tabdeep.config import Settings
from tabdeep.config.warmup import check_has_update, shrink_warmup
from tabdeep.errors import InputError, convert_system_exit
from tabdeep.jit import notify_first_compilation
from tabdeep.loggers import messages
from tabdeep.loggers.console import ConsoleLogger
from tabdeep.loggers.wandb import check_login
from tabdeep.training.run_loop import Callback, RunLoop
from tabdeep.training.run_spec import RunSpec, make_run_spec
from tabdeep.training.run_state import open_restored_trainer
from tabdeep.training.run_writer import RunWriter
from tabdeep.training.session import count_frames_without_update, open_trainer
from tabdeep.training.trainer import Trainer
from tabdeep.utils import run_files
from tabdeep.utils.interrupts import defer_interrupts

COMPILATION_MESSAGE = "Compiling kernels, which takes several seconds. Later runs load them."


@convert_system_exit()
def train(
    *,
    config: PathLike | str | None = None,
    out: PathLike | str | None = None,
    resume: PathLike | str | None = None,
    allow_code_changes: bool = False,
    callback: Callback | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train and evaluate an agent, as `tabdeep train` does.

    Args:
        config: A YAML file of settings, which keywords override.
        out: The run directory. By default, a new one under `runs/`.
        resume: The directory of a run to continue or extend.
        allow_code_changes: Resume although the source of the user's code has changed.
        callback: Called as `callback(metrics, agent)` for each row of metrics.csv, with the row as
            a dict and the agent in training. Returning False ends the run as `done`, with its
            final evaluation. An exception saves the run and propagates.
        quiet: Print nothing.
        **settings: Any setting, such as `algo="dqn"` or `frames=100_000`. `env` also takes a
            class, a factory or an instance, `wrappers` callables, and `algo` and `model` classes.

    Raises:
        InputError: If an argument is invalid. No run directory is created.
        RunError: If training fails. The last save is kept.
    """
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of (metrics, agent), got {callback!r:.80}.")
    spec = make_run_spec(settings, config, out, resume, allow_code_changes)
    return run_training(spec, quiet, callback)


def run_training(spec: RunSpec, quiet: bool = False, callback: Callback | None = None) -> Run:
    console_logger = ConsoleLogger(quiet)
    check_login(spec.settings.wandb)
    open_run = _open_resumed_run if spec.resume else _open_new_run
    with (
        notify_first_compilation(lambda: console_logger.log(COMPILATION_MESSAGE)),
        open_run(spec) as writer,
        defer_interrupts() as interrupt,
    ):
        for line in _format_start_messages(spec, writer.trainer):
            console_logger.log(line)
        RunLoop(writer, console_logger, interrupt, callback).run()
    run = Run(writer.run_directory, writer.summary.to_dict())
    for line in messages.format_end_messages(writer.summary, writer.trainer.settings):
        console_logger.log(line)
    if run.evaluation:
        console_logger.log_evaluation(run.evaluation)
    console_logger.log(f"The run is in {run.path}")
    return run


@contextmanager
def _open_new_run(spec: RunSpec) -> Iterator[RunWriter]:
    # The trainer validates every size, so invalid input leaves nothing on disk.
    with open_trainer(_fit_warmup(spec)) as trainer:
        if spec.run_directory is None:
            label = f"{spec.settings.env}-{spec.settings.algo}"
            run_directory = run_files.make_unique_directory(Path("runs"), label)
        else:
            run_directory = run_files.make_directory(spec.run_directory)
        with run_files.lock_directory(run_directory):
            run_files.check_unused(run_directory)  # again, now that the lock is held
            yield RunWriter(trainer, run_directory)


@contextmanager
def _open_resumed_run(spec: RunSpec) -> Iterator[RunWriter]:
    assert spec.run_directory is not None
    with (
        run_files.lock_directory(spec.run_directory),
        open_restored_trainer(spec.settings, spec.run_directory) as trainer,
    ):
        yield RunWriter(trainer, spec.run_directory)


def _fit_warmup(spec: RunSpec) -> Settings:
    """Shorten a preset's warm-up if it outlasts a budget in episodes."""
    settings = spec.settings
    if frames := count_frames_without_update(settings):
        settings = settings if spec.has_explicit_warmup else shrink_warmup(settings, frames)
        check_has_update(settings, frames)
    return settings


def _format_start_messages(spec: RunSpec, trainer: Trainer) -> Iterator[str]:
    has_explicit_limit = spec.settings.max_steps is not None
    yield from messages.format_start_messages(trainer.settings, trainer.task, has_explicit_limit)
    yield from messages.format_schedules(trainer.algorithm.schedules)
    if spec.resume:
        yield messages.format_resume_message(trainer.progress.frames, trainer.algorithm.schedules)
