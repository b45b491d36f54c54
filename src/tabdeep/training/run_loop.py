"""Driving a trainer to the end of its run, with saves, logging and interruption on the way."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from threading import Event
from typing import Any

import numpy as np
import torch

from tabdeep.errors import Interrupted, convert_system_exit
from tabdeep.loggers.base import CompositeLogger
from tabdeep.loggers.console import ConsoleLogger, ProgressDisplay
from tabdeep.policy.agent import Agent
from tabdeep.training import figures
from tabdeep.training.history import Row
from tabdeep.training.results import evaluate_agents, measure_model
from tabdeep.training.resume import format_resume_command
from tabdeep.training.run_writer import RunWriter
from tabdeep.utils import run_files
from tabdeep.utils.global_rng import preserve_global_rng_state
from tabdeep.utils.torch_globals import preserve_rng_state

DEFAULT_SAVE_INTERVAL_SECONDS = 60
MAX_SAVE_TIME_FRACTION = 0.01

Callback = Callable[[Row, Agent], Any]


@dataclass
class RunLoop:
    writer: RunWriter
    console_logger: ConsoleLogger
    interrupt: Event  # set by the first Ctrl-C
    callback: Callback | None = None

    def run(self) -> None:
        """Train, evaluate and draw. However that ends, the summary and the trackers record it."""
        writer, settings = self.writer, self.writer.trainer.settings
        with ExitStack() as stack:
            try:
                writer.start_run()
                trackers = CompositeLogger(settings, writer.run_directory, writer.run_id)
                stack.callback(lambda: trackers.finish(writer.summary))
                with convert_system_exit():
                    self._train_and_save(trackers)
                    self.interrupt.set()  # all is saved, so the next Ctrl-C need not be deferred
                    self._finalize_run()
            except KeyboardInterrupt:
                writer.write_summary("interrupted")
                command = format_resume_command(writer.run_directory, settings)
                raise Interrupted(f"Stopped. To resume from the last save:\n  {command}") from None
            except Exception as error:
                with suppress(OSError):  # the failure may be a full disk
                    writer.write_summary("failed", error=f"{type(error).__name__}: {error}")
                raise

    def _train_and_save(self, trackers: CompositeLogger) -> None:
        trainer = self.writer.trainer
        save_time = self._schedule_save(save_seconds=0)
        with ProgressDisplay(self.console_logger.console, trainer.progress) as display:
            for row in trainer.run():
                display.update(trainer.progress, row)
                if row:
                    trackers.record(row)
                if (row and self._is_stop_requested(row)) or self.interrupt.is_set():
                    break
                if (now := time.monotonic()) >= save_time:
                    self.writer.save()
                    save_time = self._schedule_save(time.monotonic() - now)
        self.writer.save()
        if self.interrupt.is_set():
            raise KeyboardInterrupt

    def _is_stop_requested(self, row: Row) -> bool:
        """Call the callback. What it draws from the global generators does not affect training."""
        if self.callback is None:
            return False
        trainer = self.writer.trainer
        device = torch.device(trainer.settings.device)
        try:
            with preserve_rng_state(device), preserve_global_rng_state():
                result = self.callback(dict(row), trainer.agent)
        except Exception:
            self.writer.save()
            raise
        return isinstance(result, bool | np.bool_) and not result

    def _schedule_save(self, save_seconds: float) -> float:
        """Return the time of the next save, given the duration of the last one."""
        interval = self.writer.trainer.settings.save_every
        if interval is None:
            interval = max(DEFAULT_SAVE_INTERVAL_SECONDS, save_seconds / MAX_SAVE_TIME_FRACTION)
        return time.monotonic() + interval

    def _finalize_run(self) -> None:
        writer, trainer = self.writer, self.writer.trainer
        results = evaluate_agents(trainer)
        model_info = measure_model(trainer, writer.get_output_path(run_files.AGENT_FILE))
        figures.save_figures(trainer, writer.get_output_path)
        if trainer.progress.progress_fraction < 1:
            results["stopped_early"] = True
        writer.finalize_run(agent=model_info, **results)
