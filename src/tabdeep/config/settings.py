"""The settings common to all algorithms."""

import os
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from tabdeep.config import limits
from tabdeep.config.fields import (
    CaseInsensitive,
    Category,
    FrozenModel,
    NonNegative,
    NonNegativeInt,
    PathAsString,
    Positive,
    PositiveInt,
    ScalarOrList,
    UnitInterval,
    setting,
)
from tabdeep.config.task import TaskSettings

WANDB_PROJECT_PATTERN = re.compile(r"[^/\\#?%:]{1,128}")


class RunSettings(FrozenModel):
    """Run"""

    algo: str = setting("ppo", "a built-in algorithm, or your own module:Class")
    preset: str = setting(
        "tuned", "starting values: tuned, classic, textbook or frugal", category=Category.PRESET
    )
    frames: PositiveInt | None = setting(
        None,
        "budget in frames; a frame is one step of one environment",
        le=limits.MAX_BUDGET,
        category=Category.BUDGET,
    )
    episodes: PositiveInt | None = setting(
        None, "budget in episodes, instead", le=limits.MAX_BUDGET, category=Category.BUDGET
    )
    num_envs: PositiveInt = setting(16, "environments stepped together", le=limits.MAX_NUM_ENVS)
    batch_frames: PositiveInt = setting(
        256, "frames collected before each round of updates", le=limits.MAX_BATCH_FRAMES
    )
    seed: NonNegativeInt = setting(
        0, "the same seed and settings give a bit-identical run", lt=2**63, category=Category.SEED
    )
    model: str | None = setting(
        None, "table, tiles, mlp or your own module:Class; the algorithm's usual one if unset"
    )


class LearningSettings(FrozenModel):
    """Learning"""

    gamma: UnitInterval = setting(0.99, "discount γ")
    learning_rate: Positive = setting(1e-3, "step size α of a table, or Adam's rate, at the start")
    final_learning_rate: NonNegative | None = setting(
        None, "final value of the rate; constant if unset"
    )
    learning_rate_fraction: Positive = setting(
        1.0, "fraction of the budget over which the rate decays", le=1
    )
    learning_rate_power: Positive = setting(
        1.0, "the rate decays as (1 - progress) to this power; 1 is linear", le=100
    )
    learning_rate_decay: UnitInterval | None = setting(
        None, "instead, multiply the rate by this after each episode"
    )
    reward_scale: Positive = setting(
        1.0, "multiplies the rewards for learning; reported returns are unscaled"
    )
    init_from: Annotated[str | None, PathAsString] = setting(
        None, "start from the weights of this agent file or run directory"
    )


class LoggingSettings(FrozenModel):
    """Evaluation and logging"""

    eval_episodes: NonNegativeInt = setting(
        100,
        "episodes in the final evaluation; 0 turns all evaluation off",
        le=limits.MAX_EVALUATION_EPISODES,
        category=Category.EVALUATION,
    )
    curve_episodes: PositiveInt = setting(
        100,
        "maximum episodes in each evaluation during training",
        le=limits.MAX_EVALUATION_EPISODES,
        category=Category.LOGGING,
    )
    eval_every: PositiveInt | None = setting(
        None,
        "frames between evaluations; a tenth of the budget if unset",
        category=Category.LOGGING,
    )
    eval_at: Annotated[list[PositiveInt] | None, ScalarOrList] = setting(
        None, "instead, the frames at which to evaluate", category=Category.LOGGING
    )
    log_every: PositiveInt | None = setting(
        None,
        "frames between rows of metrics.csv; a hundredth of the budget if unset",
        category=Category.LOGGING,
    )
    save_every: NonNegative | None = setting(
        None,
        "seconds between saves; if unset 60, or as many as keep saving to 1% of the run",
        category=Category.TRACKING,
    )
    figures: bool = setting(
        True, "write curve.png, policy.png and, for W&B, video.mp4", category=Category.TRACKING
    )
    wandb: Annotated[Literal["off", "offline", "online"], CaseInsensitive] = setting(
        "off", "log to Weights & Biases; offline needs no account", category=Category.TRACKING
    )
    wandb_project: str = setting(
        "tabdeep", "the W&B project; WANDB_PROJECT, where set, if unset", category=Category.TRACKING
    )
    wandb_group: str | None = setting(None, "the W&B group", category=Category.TRACKING)
    tensorboard: bool = setting(
        False, "log to TensorBoard, in the run directory", category=Category.TRACKING
    )

    @model_validator(mode="before")
    @classmethod
    def _read_wandb_project(cls, values: Any) -> Any:
        project = os.environ.get("WANDB_PROJECT")
        if not project or not isinstance(values, dict):
            return values
        # An invalid variable is an error only for a run that would use it.
        is_used = str(values.get("wandb", "off")).strip().lower() != "off"
        if is_used or WANDB_PROJECT_PATTERN.fullmatch(project):
            return {"wandb_project": project} | values
        return values

    @field_validator("wandb_project")
    @classmethod
    def _check_wandb_project(cls, project: str) -> str:
        if not WANDB_PROJECT_PATTERN.fullmatch(project):
            raise ValueError(
                "should be 1 to 128 characters with none of / \\ # ? % : "
                "(name a team in the variable WANDB_ENTITY)"
            )
        return project


class HardwareSettings(FrozenModel):
    """Hardware"""

    device: Annotated[str, CaseInsensitive] = setting(
        "cpu", "where networks learn: cpu, cuda or cuda:N", category=Category.HARDWARE
    )
    threads: PositiveInt | None = setting(
        None,
        "CPU threads; if unset, up to 4 for a large network and 1 otherwise",
        le=limits.MAX_THREADS,
        category=Category.HARDWARE,
    )
    precision: Annotated[Literal["auto", "float32", "bfloat16"], CaseInsensitive] = setting(
        "auto",
        "of large hidden layers in training; auto is bfloat16 where that is faster",
        category=Category.PRECISION,
    )
    capture: bool = setting(
        True,
        "replay the traced update; --no-capture runs eager PyTorch, for debugging",
        category=Category.HARDWARE,
    )
    compile: bool = setting(
        True,
        "run traced updates in the native executor; --no-compile replays them with PyTorch",
        category=Category.COMPILATION,
    )

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", device):
            raise ValueError("should be cpu, cuda or cuda:N")
        return device


class Settings(HardwareSettings, LoggingSettings, LearningSettings, TaskSettings, RunSettings):
    """The base class of each algorithm's settings."""

    default_model: ClassVar[str | None] = None  # None if the algorithm builds its own

    @model_validator(mode="before")
    @classmethod
    def _fill_default_model(cls, values: Any) -> Any:
        is_unset = isinstance(values, dict) and values.get("model") is None
        return values | {"model": cls.default_model} if is_unset else values

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if (self.frames is None) == (self.episodes is None):
            raise ValueError("Give the budget as frames or as episodes, and not as both.")
        return self
