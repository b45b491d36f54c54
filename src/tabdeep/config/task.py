"""The settings that select and configure a task."""

from typing import Annotated, Any, Literal

from pydantic import ValidationInfo, field_validator

from tabdeep.config import limits
from tabdeep.config.env_kwargs import EnvKwargs
from tabdeep.config.env_specs import find_spec, pin_random_map
from tabdeep.config.fields import (
    CaseInsensitive,
    Category,
    FrozenModel,
    NonNegativeInt,
    PositiveInt,
    ScalarOrList,
    setting,
)
from tabdeep.config.grid_map import GridMap
from tabdeep.config.task_registry import TASK_REGISTRY

MAX_PROBE_STEPS = 1_000_000

Reduction = Annotated[Literal["sum", "mean", "max"], CaseInsensitive]


def normalize_task_name(env: str) -> str:
    """Lowercase the name of a built-in task. Gymnasium's ids are case-sensitive."""
    env = env.strip()
    return env.lower() if env.lower() in TASK_REGISTRY else env


class TaskSettings(FrozenModel):
    """Task"""

    env: str = setting(
        "gridworld",
        f"{', '.join(TASK_REGISTRY)}, a Gymnasium id, or your own module:Name or file.py:Name",
        category=Category.TASK,
    )
    env_kwargs: EnvKwargs = setting(
        {},
        "keyword arguments of a Gymnasium task, such as '{is_slippery: false}'",
        category=Category.TASK,
    )
    wrappers: Annotated[list[str], ScalarOrList] = setting(
        [], "Gymnasium wrappers as module:Name, innermost first", category=Category.TASK
    )
    train_wrappers: Annotated[list[str], ScalarOrList] = setting(
        [], "wrappers for training only, such as reward shaping; returns stay the task's own"
    )
    action_mask: Annotated[Literal["auto", "off"], CaseInsensitive] = setting(
        "auto", "auto uses action_masks() or info['action_mask'] if the environment has one"
    )
    info_metrics: dict[str, Reduction] = setting(
        {},
        "info keys to reduce over each evaluation episode, such as '{stockout: sum}'",
        category=Category.EVALUATION,
    )
    probe_steps: NonNegativeInt = setting(
        10_000,
        "random steps that measure a Gymnasium task before training; 0 trusts its declared spaces",
        le=MAX_PROBE_STEPS,
    )
    env_backend: Annotated[Literal["auto", "gymnasium"], CaseInsensitive] = setting(
        "auto",
        "gymnasium runs a Gymnasium id on Gymnasium's code even if it has a compiled version",
    )
    max_steps: PositiveInt | None = setting(
        None,
        "step limit of a training episode; the task's own if unset",
        le=limits.MAX_EPISODE_STEPS,
    )
    eval_max_steps: PositiveInt | None = setting(
        None, "step limit in evaluation; the task's own if unset", le=limits.MAX_EPISODE_STEPS
    )
    grid_size: PositiveInt | None = setting(
        None,
        "GridWorld's side, 10 if unset; its other unset settings scale with it",
        category=Category.TASK,
        le=limits.MAX_GRID_SIZE,
    )
    goals: list[tuple[NonNegativeInt, NonNegativeInt]] | None = setting(
        None,
        "GridWorld's goals in order, such as '[[2, 2], [5, 5]]'",
        category=Category.TASK,
        max_length=limits.MAX_GOALS,
    )
    obstacles: NonNegativeInt | None = setting(
        None, "number of GridWorld's moving obstacles", category=Category.TASK
    )
    grid_map: GridMap | None = setting(
        None,
        "GridWorld from a text file: # wall, . floor, S start, G or 1 to 9 goals",
        category=Category.TASK,
    )
    random_goals: bool = setting(
        False,
        "draw GridWorld's goals for each episode, and observe the current one",
        category=Category.TASK,
    )

    _normalize_env = field_validator("env")(normalize_task_name)

    @field_validator("env_kwargs")
    @classmethod
    def _pin_random_map(cls, kwargs: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Make a random map a setting, so that it is stored and a study's runs all share it."""
        env = info.data.get("env")
        if env is None or ":" in env:  # validating stored settings must not import a module
            return kwargs
        return pin_random_map(find_spec(env), kwargs, info.data.get("seed", 0))
