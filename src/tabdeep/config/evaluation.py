"""The options of `evaluate`."""

from pathlib import Path
from typing import Any

from pydantic import create_model, field_validator

from tabdeep.config import limits
from tabdeep.config.env_kwargs import EnvKwargs
from tabdeep.config.fields import FrozenModel, NonNegativeInt, PositiveInt, setting
from tabdeep.config.task import TaskSettings


class RenderSettings(FrozenModel):
    """Rendering"""

    render: bool = setting(False, "show the first episodes in a window")
    video: Path | None = setting(None, "write them to this .mp4 or .gif file; needs no display")
    show_episodes: PositiveInt = setting(3, "how many of the scored episodes to show; 3 if unset")

    @field_validator("video", mode="before")
    @classmethod
    def _check_video(cls, value: object) -> Path | None:
        if value is None:
            return None
        path = Path(str(value)).expanduser()
        if path.suffix.lower() not in (".mp4", ".gif"):
            raise ValueError("should be the name of a .mp4 or .gif file")
        return path


class EpisodeSettings(FrozenModel):
    """Evaluation"""

    episodes: PositiveInt | None = setting(
        None, "how many; as in the run's own evaluation if unset", le=limits.MAX_EVALUATION_EPISODES
    )
    seed: NonNegativeInt | None = setting(
        None, "selects the episodes; the run's seed if unset", lt=2**63
    )
    sample: bool = setting(False, "act as in training (ε-greedy or sampled) instead of greedily")
    env: str | None = setting(None, "another task with the same spaces, or the run's module:Name")
    algo: str | None = setting(None, "the run's module:Class, if it builds a model of its own")
    model: str | None = setting(None, "the run's module:Class, if its model is a user's class")
    env_kwargs: EnvKwargs | None = setting(
        None, "keyword arguments to change; the run's others stay"
    )
    max_steps: PositiveInt | None = setting(
        None, "step limit; the one stored with the agent if unset", le=limits.MAX_EPISODE_STEPS
    )


# The other task settings, without the validators that would fill in an unset one.
_override_fields: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in TaskSettings.model_fields.items()
    if name not in (*EpisodeSettings.model_fields, "eval_max_steps", "train_wrappers")
}
TaskOverrides: Any = create_model(
    "TaskOverrides",
    __base__=FrozenModel,
    __doc__="Changes to the task; each is the run's own if unset",
    **_override_fields,
)


class EvaluationSettings(RenderSettings, TaskOverrides, EpisodeSettings):
    """Every option of `evaluate`."""

    def get_task_overrides(self) -> dict[str, Any]:
        """Return the fields of `TaskOverrides` that the caller set."""
        return self.model_dump(include=self.model_fields_set & _override_fields.keys())
