"""The last W&B run of a study's group, which holds the results table and the answer."""

from typing import TYPE_CHECKING

from tabdeep.config import Settings
from tabdeep.loggers.wandb import log_table, start_run

if TYPE_CHECKING:
    from tabdeep.report import Report


def log_summary(report: "Report", settings: Settings) -> None:
    from tabdeep.report.results import build_results_table  # the package is slow to import

    with start_run(settings, report.html.parent, name="summary", job_type="summary") as run:
        log_table(run, "results", *build_results_table(report.rows))
        run.summary["answer"] = " ".join(report.answer)
