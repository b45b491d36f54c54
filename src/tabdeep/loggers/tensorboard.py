"""TensorBoard: the rows of metrics.csv against frames, then the final evaluation and figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabdeep.loggers.final_metrics import get_final_metrics
from tabdeep.utils.run_files import list_figures
from tabdeep.utils.summary import RunSummary

LOG_DIRECTORY = "tensorboard"
FLUSH_SECONDS = 5


class TensorBoardLogger:
    def __init__(self, run_directory: Path) -> None:
        self.run_directory = run_directory
        self.writer: Any = None

    def record(self, row: Mapping[str, float]) -> None:
        frames = int(row["frames"])
        self._open_writer(first_frame=frames)
        for name, value in row.items():
            if name != "frames":
                self.writer.add_scalar(name, value, frames)

    def finish(self, summary: RunSummary) -> None:
        try:
            if summary.status == "done":
                self._log_results(summary)
        finally:
            if self.writer is not None:
                self.writer.close()

    def _open_writer(self, first_frame: int) -> None:
        """A run that crashed may have logged past its last save. `purge_step` hides those rows."""
        if self.writer is None:
            from torch.utils.tensorboard import SummaryWriter

            self.writer = SummaryWriter(
                self.run_directory / LOG_DIRECTORY, purge_step=first_frame, flush_secs=FLUSH_SECONDS
            )

    def _log_results(self, summary: RunSummary) -> None:
        from imageio.v3 import imread

        frames = summary.frames
        self._open_writer(first_frame=frames + 1)
        self.record({"frames": frames, **get_final_metrics(summary)})
        for path in list_figures(self.run_directory):
            self.writer.add_image(path.stem, imread(path), frames, dataformats="HWC")
