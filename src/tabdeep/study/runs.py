"""The runs of a study, and the methods that they belong to."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from tabdeep.config import Category, Settings, get_setting_names
from tabdeep.utils import run_files

PRESET_KEYS = {"algo", "model", "env", "preset"}  # the settings that select a preset
TRACKING_SETTINGS = get_setting_names(Settings, Category.TRACKING)

Transfer = dict[str, dict[str, Any]]  # the options of `evaluate` for each changed task, by label


class Scoring(TypedDict):
    """How a run is evaluated after training."""

    sample: bool
    transfer: Transfer


@dataclass(frozen=True)
class StudyRun:
    """One seed of one method."""

    settings: Settings
    label: str
    panel: str
    varied: dict[str, Any]  # its value of each setting that the study varies
    sample: bool
    explicit_names: frozenset[str] = frozenset()  # settings from the caller, not from a preset
    budget_scale: float = 1.0
    transfer: Transfer = field(default_factory=dict)

    def replace_settings(self, **settings: Any) -> "StudyRun":
        return replace(self, settings=self.settings.model_copy(update=settings))

    @property
    def values(self) -> dict[str, Any]:
        return self.settings.model_dump(mode="json")

    @property
    def scoring(self) -> Scoring:
        return {"sample": self.sample, "transfer": self.transfer}

    @property
    def task_key(self) -> tuple[str, str]:
        """The runs with the same key are compared with each other."""
        return self.settings.env, self.panel

    @property
    def variant_label(self) -> str:
        # A multi-line value, such as a map, is abbreviated to its first line.
        values = [f"{name} {value}".partition("\n")[0] for name, value in self.varied.items()]
        return ", ".join([self.label, *values])

    @property
    def method_title(self) -> str:
        return ", ".join(filter(None, [*self.task_key, self.variant_label]))

    @property
    def title(self) -> str:
        return f"{self.method_title}, seed {self.settings.seed}"


class SkippedMethod(NamedTuple):
    """One entry of `skipped` in study.json: a method that cannot run on a task."""

    env: str
    panel: str
    label: str
    reason: str


def is_done(run_directory: Path, scoring: Scoring) -> bool:
    summary = run_files.load_summary(run_directory)
    return (
        summary.status == "done"
        and (not summary.evaluation or summary.evaluation.sample == scoring["sample"])
        and scoring["transfer"].keys() <= summary.transfer.keys()
    )


def group_by_method(plan: Mapping[str, StudyRun]) -> list[list[str]]:
    """Group the paths of the runs that differ only in their seed."""
    groups = defaultdict(list)
    for path, run in plan.items():
        groups[run.label, run.panel, run.settings.model_dump_json(exclude={"seed"})].append(path)
    return list(groups.values())
