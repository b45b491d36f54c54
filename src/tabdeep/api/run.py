"""The result of `train`."""

import base64
import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabdeep.loggers.messages import format_evaluation
from tabdeep.utils.run_files import list_figures


@dataclass(frozen=True)
class Run:
    """A finished run. It is accepted wherever the path of its directory is.

    A notebook displays it as its final evaluation and its figures.

    Attributes:
        path: The run directory.
        summary: The content of summary.json.
    """

    path: Path
    summary: dict[str, Any] = field(repr=False)

    @property
    def evaluation(self) -> dict[str, Any] | None:
        """The final evaluation, or None if `eval_episodes` is 0."""
        return self.summary.get("evaluation")

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        summary = self.summary
        lines = [
            f"{summary['algo']} on {summary['env']}: {summary['frames']:,} frames "
            f"in {summary['train_seconds']:.1f} s, saved in {self.path}",
            *(format_evaluation(self.evaluation) if self.evaluation else ()),
        ]
        text = html.escape("\n".join(lines))
        return f"<pre>{text}</pre>" + "".join(map(_format_image, list_figures(self.path)))


def _format_image(path: Path) -> str:
    data = base64.b64encode(path.read_bytes()).decode()
    return f'<img alt="{path.stem}" style="max-width: 100%" src="data:image/png;base64,{data}">'
