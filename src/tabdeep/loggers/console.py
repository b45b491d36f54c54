"""Console output: a progress bar in a terminal or notebook, and plain lines elsewhere."""

import html
import sys
import time
from collections.abc import Mapping
from typing import Any, Self

import rich.progress
from rich.console import Console

from tabdeep.loggers.messages import format_evaluation
from tabdeep.optim.schedules import Progress
from tabdeep.utils.standard_streams import guard_stream

REDRAW_INTERVAL_SECONDS = 0.1
MAX_LINE_INTERVAL_SECONDS = 15.0
MIN_LINE_COUNT = 10


class ConsoleLogger:
    def __init__(self, quiet: bool = False) -> None:
        # User text is not parsed as markup, and a long path stays on one line.
        self.console = Console(
            file=guard_stream(sys.stdout),
            quiet=quiet,
            markup=False,
            emoji=False,
            highlight=False,
            soft_wrap=True,
            force_jupyter=False,  # rich would put each line in an HTML output of its own
        )

    def log(self, text: str) -> None:
        self.console.print(text)

    def log_evaluation(self, evaluation: Mapping[str, Any]) -> None:
        for line in format_evaluation(evaluation):
            self.log(line)


class _TerminalBar:
    def __init__(self, console: Console) -> None:
        self.bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=16),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=console,
            auto_refresh=False,
        )
        self.task_id = self.bar.add_task("starting", total=1.0)
        self.bar.start()

    def draw(self, fraction: float, text: str) -> None:
        self.bar.update(self.task_id, completed=fraction, description=text, refresh=True)

    def close(self) -> None:
        self.bar.stop()


class _NotebookBar:
    """An HTML output that is updated in place. rich's own bar would need ipywidgets."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle = display({"text/plain": "starting"}, raw=True, display_id=True)

    def draw(self, fraction: float, text: str) -> None:
        markup = f'<progress value="{fraction:.3f}"></progress> {html.escape(text)}'
        self.handle.update({"text/html": markup, "text/plain": text}, raw=True)

    def close(self) -> None:
        pass


class ProgressDisplay:
    """Shows the fraction of the budget, the latest training return, the speed and the time left."""

    def __init__(self, console: Console, start: Progress) -> None:
        self.console, self.start, self.last_progress = console, start, start
        self.start_time = self.last_time = time.perf_counter()
        self.train_return: float | None = None
        self.bar: _TerminalBar | _NotebookBar | None = None

    def __enter__(self) -> Self:
        if not self.console.quiet and Console().is_jupyter:
            self.bar = _NotebookBar()
        elif self.console.is_terminal:
            self.bar = _TerminalBar(self.console)
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self.bar:
            self.bar.close()

    def update(self, progress: Progress, row: Mapping[str, float | None] | None) -> None:
        if row and row["train_return"] is not None:
            self.train_return = row["train_return"]
        if not self._is_due(progress.progress_fraction):
            return
        self.last_progress, self.last_time = progress, time.perf_counter()
        if self.bar:
            self.bar.draw(progress.progress_fraction, self._format_line(progress))
        else:
            self.console.print(self._format_line(progress))

    def _is_due(self, fraction: float) -> bool:
        elapsed = time.perf_counter() - self.last_time
        if self.bar:
            return elapsed > REDRAW_INTERVAL_SECONDS or fraction >= 1
        line_count = int(self.last_progress.progress_fraction * MIN_LINE_COUNT)
        return elapsed > MAX_LINE_INTERVAL_SECONDS or int(fraction * MIN_LINE_COUNT) > line_count

    def _format_line(self, progress: Progress) -> str:
        seconds = self.last_time - self.start_time
        fraction = progress.progress_fraction
        gained = fraction - self.start.progress_fraction
        remaining = f"{max(1 - fraction, 0) / gained * seconds:.0f}" if gained else "?"
        train_return = "-" if self.train_return is None else f"{self.train_return:.4g}"
        speed = (progress.frames - self.start.frames) / seconds
        return (
            f"{min(fraction, 1):4.0%} {progress.frames:,} frames, return {train_return}, "
            f"{speed:,.0f}/s, {remaining} s left"
        )
