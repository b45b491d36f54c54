"""The records that the report reads from run and study directories."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from tabdeep.config import read_yaml
from tabdeep.config.config_files import read_run_config
from tabdeep.config.limits import MAX_CONFIG_BYTES
from tabdeep.errors import InputError
from tabdeep.report.statistics import Array
from tabdeep.utils import run_files
from tabdeep.utils.files import get_latest_path
from tabdeep.utils.summary import EvaluationRecord, RunSummary

METRIC_COLUMNS = ("frames", "seconds", "episodes", "train_return", "eval_return")
EPISODE_COLUMNS = ("episode", "return", "length")
DIAGNOSTIC_METRICS = ("sampled_return", "cut_rate", "unseen_state_rate")
SEED_LINE = re.compile(rb"^seed: (\d+)\r?$", re.MULTILINE)

SettingsCache = dict[tuple[bytes, bytes], dict[str, Any]]  # by the text around the seed


class RunKey(BaseModel):
    """The settings that are required to assign a run to a group."""

    algo: str
    env: str
    seed: int
    frames: int | None = None


class PlannedRun(RunKey):
    """An entry of `runs` in study.json."""

    directory: str = Field(alias="folder")
    label: str = ""
    panel: str = ""
    varied: dict[str, Any] = {}


class MethodEntry(BaseModel):
    """Identifies a method of a study."""

    env: str
    label: str
    panel: str = ""


class SkippedRecord(MethodEntry):
    """An entry of `skipped` in study.json: a method that cannot run on its task."""

    reason: str


class TrialRecord(BaseModel):
    settings: dict[str, Any]
    score: float | None = None
    confirmation_score: float | None = None
    error: str | None = None


class TuningRecord(MethodEntry):
    """An entry of `tuning` in study.json: the candidate settings of one method."""

    varied: dict[str, Any] = {}
    frames: int | None = None
    seeds: list[int] = []  # the screening seed, then the confirmation seeds
    trials: list[TrialRecord]
    chosen: int | None = None  # an index of `trials`


class StudyRecord(BaseModel):
    """The keys of study.json that the report uses."""

    name: str
    command: str = ""
    target: dict[str, FiniteFloat] | None = None
    margin: dict[str, FiniteFloat] | None = None
    runs: list[PlannedRun]
    skipped: list[SkippedRecord] = []
    tuning: list[TuningRecord] = []


@dataclass(eq=False)
class RunRecord:
    """A run directory's settings and summary, and the run's role in its study."""

    directory: Path
    settings: dict[str, Any]
    summary: RunSummary
    label: str
    panel: str = ""
    varied: dict[str, Any] = field(default_factory=dict)
    study: StudyRecord | None = None

    @property
    def seed(self) -> int | None:
        return self.settings.get("seed")

    @property
    def done(self) -> bool:
        return self.summary.status == "done"

    @property
    def evaluation(self) -> EvaluationRecord | None:
        return self.summary.evaluation if self.done else None

    @cached_property
    def metric_log(self) -> dict[str, Array]:
        """The `METRIC_COLUMNS` of metrics.csv."""
        return _read_columns(self.directory / run_files.METRICS_FILE, METRIC_COLUMNS)

    @cached_property
    def episode_log(self) -> dict[str, Array]:
        """The `EPISODE_COLUMNS` of episodes.csv."""
        return _read_columns(self.directory / run_files.EPISODES_FILE, EPISODE_COLUMNS)


def get_evaluation_metrics(evaluation: EvaluationRecord) -> dict[str, float]:
    """Return the measured metrics. The prefix of a user's `info` key prevents name clashes."""
    metrics = (
        evaluation.metrics
        | {f"info_{key}": value for key, value in evaluation.info.items()}
        | {name: getattr(evaluation, name) for name in DIAGNOSTIC_METRICS}
    )
    return {name: value for name, value in metrics.items() if value is not None}


def read_runs(run_directories: Iterable[Path]) -> list[RunRecord]:
    """Read each run. A damaged directory gives a failed run, so that it is still counted."""
    cache: SettingsCache = {}
    return [_read_run(run_directory, cache) for run_directory in run_directories]


def _read_run(run_directory: Path, cache: SettingsCache) -> RunRecord:
    summary = _read_summary(run_directory)
    try:
        settings = _read_settings(run_directory / run_files.CONFIG_FILE, summary, cache)
        RunKey.model_validate(settings)
    except (OSError, ValueError):
        settings = {}
    if not settings and summary.status == "done":
        error = f"{run_files.CONFIG_FILE} is missing or damaged"
        summary = RunSummary(status="failed", error=error)
    return RunRecord(run_directory, settings, summary, label=str(settings.get("algo", "unknown")))


def _read_settings(path: Path, summary: RunSummary, cache: SettingsCache) -> dict[str, Any]:
    """Parse the files that differ only in their seed once. YAML takes 20 ms a file."""
    if not summary.run_id:  # only training writes run_id, and with it every setting
        return read_yaml(get_latest_path(path))
    with get_latest_path(path).open("rb") as file:
        text = file.read(MAX_CONFIG_BYTES + 1)
    if not (seed_line := SEED_LINE.search(text)):
        return read_run_config(path)
    key = text[: seed_line.start(1)], text[seed_line.end(1) :]
    if key not in cache:
        cache[key] = read_run_config(path)
    return cache[key] | {"seed": int(seed_line[1])}


def _read_summary(run_directory: Path) -> RunSummary:
    if not get_latest_path(run_directory / run_files.SUMMARY_FILE).exists():
        return RunSummary(status="unfinished", error=f"no {run_files.SUMMARY_FILE} was written")
    try:
        return run_files.load_summary(run_directory)
    except (OSError, InputError):
        return RunSummary(status="failed", error=f"{run_files.SUMMARY_FILE} is damaged")


def _read_columns(path: Path, names: tuple[str, ...]) -> dict[str, Array]:
    """Read columns of a CSV file, with NaN for empty cells. A damaged file gives no rows."""
    try:
        with get_latest_path(path).open(encoding="utf-8", newline="") as file:
            rows = [[row.get(name) or "nan" for name in names] for row in csv.DictReader(file)]
        values = np.array(rows, dtype=float)
    except (OSError, ValueError, csv.Error):
        values = np.empty(0)
    return dict(zip(names, values.reshape(-1, len(names)).T, strict=True))
