"""The interface of experiment trackers. A tracker's failure never fails the run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from tabdeep.config import Settings
from tabdeep.errors import log_and_suppress_errors
from tabdeep.loggers.tensorboard import TensorBoardLogger
from tabdeep.loggers.wandb import WandbLogger
from tabdeep.utils.summary import RunSummary


class Logger(Protocol):
    def record(self, row: Mapping[str, float]) -> None: ...

    def finish(self, summary: RunSummary) -> None: ...


class CompositeLogger:
    """Forwards to each enabled logger. After a failure, a logger receives only `finish`."""

    def __init__(self, settings: Settings, run_directory: Path, run_id: str) -> None:
        self.started: dict[str, Logger] = {}
        if settings.wandb != "off":
            self._start_logger("W&B", lambda: WandbLogger(settings, run_directory, run_id))
        if settings.tensorboard:
            self._start_logger("TensorBoard", lambda: TensorBoardLogger(run_directory))
        self.healthy = dict(self.started)

    def _start_logger(self, name: str, factory: Callable[[], Logger]) -> None:
        with log_and_suppress_errors(name):
            self.started[name] = factory()

    def record(self, row: Mapping[str, float | None]) -> None:
        for name in list(self.healthy):
            logger = self.healthy.pop(name)
            with log_and_suppress_errors(name):
                logger.record({key: value for key, value in row.items() if value is not None})
                self.healthy[name] = logger

    def finish(self, summary: RunSummary) -> None:
        while self.started:
            name, logger = self.started.popitem()
            with log_and_suppress_errors(name):
                logger.finish(summary)
