"""The steps from run directories to a written report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabdeep.errors import InputError
from tabdeep.report.conclusions import build_answer
from tabdeep.report.discovery import find_runs
from tabdeep.report.document import ReportDocument, render_notebook_html, write_document
from tabdeep.report.formatting import format_list, format_run_count
from tabdeep.report.grouping import get_studies, group_runs
from tabdeep.report.results import build_result_rows, write_results
from tabdeep.report.sections import (
    build_comparison_section,
    build_runs_section,
    build_task_sweep_section,
)
from tabdeep.report.sweeps import find_task_sweeps


@dataclass(frozen=True)
class Report:
    """A written report. In Jupyter it displays its answer and figures.

    Attributes:
        answer: The sentences of the answer. Those of each task start with its recommendation.
        html: The path of report.html.
        rows: The rows of results.csv.
    """

    answer: list[str]
    html: Path
    rows: list[dict[str, Any]] = field(repr=False)
    _document: ReportDocument = field(repr=False, compare=False)

    @property
    def failed(self) -> list[dict[str, Any]]:
        """The rows of the runs that are not done."""
        return [row for row in self.rows if row["status"] != "done"]

    def __str__(self) -> str:
        paragraphs = ["\n".join(sentences) for sentences in self._document.answers.values()]
        return "\n\n".join([*paragraphs, f"The report is {self.html}"])

    def _repr_html_(self) -> str:
        return render_notebook_html(self._document)


def build_report(folders: Sequence[Path], out: Path) -> Report:
    """Report on stored runs, as `tabdeep report` does.

    Args:
        folders: Run or study directories, which are searched at any depth.
        out: The directory for report.html, report.md, results.csv and the figures.
    """
    runs = find_runs(folders)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write a report into {out}: {error.strerror}.") from error
    comparisons, studies = group_runs(runs), get_studies(runs)
    rows = build_result_rows(comparisons, out)
    write_results(out / "results.csv", rows)

    names = dict.fromkeys(study.name for study in studies)
    source = f" from the study “{format_list(names)}”" if names else ""
    document = ReportDocument(
        subtitle=format_run_count(runs) + source,
        answers={comparison.title: build_answer(comparison) for comparison in comparisons},
        sections=[
            *map(build_comparison_section, comparisons),
            *(build_task_sweep_section(*item) for item in find_task_sweeps(comparisons).items()),
            build_runs_section(comparisons, studies),
        ],
    )
    answer = [sentence for sentences in document.answers.values() for sentence in sentences]
    return Report(answer, write_document(document, out), rows, document)
