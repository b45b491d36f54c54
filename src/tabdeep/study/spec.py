"""A study's specification, from its YAML file and from flags."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from tabdeep.config import (
    Positive,
    PositiveInt,
    get_configs_directory,
    merge_settings,
    setting,
    validate_settings,
)
from tabdeep.config.config_files import read_config
from tabdeep.config.fields import FrozenModel, NonNegativeInt, Number
from tabdeep.errors import InputError
from tabdeep.utils.user_code import name_user_objects

MAX_RUNS = 20_000
# Tuning uses seeds from this one up, so no study is scored on a seed that selected its settings.
FIRST_TUNING_SEED = 1_000_000_000
DEFAULT_TUNE_TRIALS = 4
MAX_TUNE_TRIALS = 20
# Keys that map labels to further settings.
NESTED_KEYS = ("panels", "methods", "transfer")

SeedCount = Annotated[PositiveInt, Field(le=MAX_RUNS)]
SeedList = Annotated[
    list[Annotated[NonNegativeInt, Field(lt=FIRST_TUNING_SEED)]], Field(min_length=1)
]
OverridesByLabel = Annotated[dict[str, dict[str, Any] | None], Field(min_length=1)]


class RunOverrides(FrozenModel, extra="allow"):
    """Runs"""

    seeds: SeedCount | SeedList = setting(5, "number of seeds, from 0, or a list; 5 if unset")
    budget_scale: Positive = setting(1.0, "multiplies each run's budget")
    sample: bool = setting(False, "evaluate the training policy instead of the greedy one")
    transfer: dict[str, dict[str, Any]] = setting(
        {}, "changed tasks on which to evaluate too: '{LABEL: {obstacles: 15}, ...}'"
    )

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seeds)) if isinstance(self.seeds, int) else self.seeds

    @property
    def settings(self) -> dict[str, Any]:
        """Every other key is a setting of `train`, or a list of values for one."""
        return dict(self.model_extra or {})


class PanelSpec(FrozenModel, extra="allow"):
    """Methods"""

    methods: OverridesByLabel | None = setting(
        None, "instead of algo: '{LABEL: {algo: dqn, width: 32}, ...}'"
    )


class StudySpec(PanelSpec):
    """Study"""

    name: str = setting("comparison", "the study's name in the report and in W&B")
    target: Number | dict[str, Number] | None = setting(
        None, "the return threshold, or one for each task, such as '{gridworld: 400}'"
    )
    margin: Positive | dict[str, Positive] | None = setting(
        None, "the largest difference in return that counts as equivalent, or one for each task"
    )
    tune_trials: NonNegativeInt | None = setting(
        None,
        "candidate settings that each method tries first; 0 turns tuning off; if unset, "
        f"{DEFAULT_TUNE_TRIALS} on a task with no preset of its own",
        le=MAX_TUNE_TRIALS,
    )
    panels: OverridesByLabel | None = setting(
        None, "separate comparisons: '{LABEL: {grid_size: 20}, ...}'"
    )


STUDY_KEYS = (*StudySpec.model_fields, *RunOverrides.model_fields)


def list_shipped_studies() -> dict[str, Path]:
    return {
        path.stem: path for path in sorted((get_configs_directory() / "studies").glob("*.yaml"))
    }


def load_study_spec(
    source: PathLike | str | None, settings: Mapping[str, Any]
) -> tuple[StudySpec, dict[str, Any]]:
    """Return the specification, and the flags that override every panel and method of it."""
    flags = merge_settings(settings)
    study_values = {key: flags.pop(key) for key in StudySpec.model_fields if key in flags}
    if source is None:
        return validate_settings(StudySpec, study_values), flags
    path = _find_study_file(source)
    # Bytes of a file name that the locale cannot decode are represented as surrogates.
    name = path.stem.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    values = merge_settings({"name": name}, name_nested_objects(read_config(path)), study_values)
    return validate_settings(StudySpec, values), flags


def name_nested_objects(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `name_user_objects` to a study's keys, and to those of its panels and methods."""
    named = name_user_objects(settings)
    for key in NESTED_KEYS:
        if isinstance(named.get(key), Mapping):
            named[key] = {
                label: name_nested_objects(values) if isinstance(values, Mapping) else values
                for label, values in named[key].items()
            }
    return named


def is_shipped_study(source: PathLike | str | None) -> bool:
    return source is not None and _find_study_file(source) in list_shipped_studies().values()


def _find_study_file(source: PathLike | str) -> Path:
    shipped_studies, path = list_shipped_studies(), Path(source).expanduser()
    if path.is_file():
        return path
    if str(source) not in shipped_studies:
        raise InputError(
            f"There is no study file {source}. "
            f"Give a YAML file, or one of {', '.join(shipped_studies)}."
        )
    return shipped_studies[str(source)]
