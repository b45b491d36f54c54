"""results.csv: a row for each run, of any status."""

import os
from pathlib import Path
from typing import Any

from tabdeep.report.curves import compute_late_training_return, compute_mean_training_return
from tabdeep.report.grouping import Comparison
from tabdeep.report.records import RunRecord, get_evaluation_metrics
from tabdeep.report.settings import format_setting
from tabdeep.utils.csv_files import escape_formula, write_csv
from tabdeep.utils.summary import ModelInfo

Row = dict[str, Any]

SCORE_COLUMNS = (
    *("return_mean", "return_std", "return_ci95_low", "return_ci95_high"),
    *("optimum", "optimum_gap", "eval_episodes", "length_mean", "success_rate"),
)


def build_result_rows(comparisons: list[Comparison], output_directory: Path) -> list[Row]:
    """Return rows that all have the same columns, with None where a run has no value."""
    rows = [
        _get_outcome_columns(run)
        | {"comparison": comparison.title, "method": method.name, "counted": run in group.runs}
        | {"folder": _format_relative_path(run.directory, output_directory)}
        | _get_detail_columns(run)
        for comparison in comparisons
        for method in comparison.methods
        for group in method.groups_by_budget.values()
        for run in (*group.runs, *group.duplicates)
    ]
    columns = dict.fromkeys(column for row in rows for column in row)
    return [columns | row for row in rows]


def write_results(path: Path, rows: list[Row]) -> None:
    write_csv(path, *build_results_table(rows))


def build_results_table(rows: list[Row]) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the cells, with no text that a spreadsheet would evaluate."""
    header = [escape_formula(column) for column in rows[0]]
    return header, [[escape_formula(cell) for cell in row.values()] for row in rows]


def _format_relative_path(path: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # Windows has no relative path between two drives
        return path.resolve().as_posix()


def _get_outcome_columns(run: RunRecord) -> Row:
    row = {name: run.settings.get(name) for name in ("env", "algo", "seed")}
    row["status"] = run.summary.status
    # A value that the run never wrote is empty, not zero.
    written = run.summary.model_dump(exclude_unset=True)
    row |= {name: written.get(name) for name in ("frames", "episodes", "train_seconds")}
    return row | dict.fromkeys(SCORE_COLUMNS) | _get_score_columns(run)


def _get_score_columns(run: RunRecord) -> Row:
    evaluation = run.evaluation
    if not evaluation:
        return {}
    low, high = evaluation.return_ci95 or (None, None)
    optimum = evaluation.optimum
    return evaluation.metrics | {
        "return_mean": evaluation.return_mean,
        "return_std": evaluation.return_std,
        "return_ci95_low": low,
        "return_ci95_high": high,
        "optimum": optimum.value if optimum else None,
        "optimum_gap": optimum.value - evaluation.return_mean if optimum else None,
        "eval_episodes": evaluation.episodes,
    }


def _get_detail_columns(run: RunRecord) -> Row:
    summary, evaluation = run.summary, run.evaluation
    return {
        "label": run.label,
        "panel": run.panel,
        "preset": run.settings.get("preset"),
        "late_train_return": compute_late_training_return(run) if run.done else None,
        "first_success_frames": summary.first_success.frames if summary.first_success else None,
        **(summary.agent.model_dump() if summary.agent else dict.fromkeys(ModelInfo.model_fields)),
        "error": summary.error,
        **{
            f"varied_{name}": value if isinstance(value, int | float) else format_setting(value)
            for name, value in run.varied.items()
        },
        "model": run.settings.get("model"),
        "mean_train_return": compute_mean_training_return(run) if run.done else None,
        "random_return": evaluation.random_return if evaluation else None,
        **(get_evaluation_metrics(evaluation) if evaluation else {}),
        **{f"transfer_{label}": item.return_mean for label, item in summary.transfer.items()},
    }
