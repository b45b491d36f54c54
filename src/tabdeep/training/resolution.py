"""Filling in the settings that depend on the task or on the hardware."""

from typing import Any, TypeVar

from tabdeep.config import Settings
from tabdeep.envs.task import Task
from tabdeep.training import hardware

AnySettings = TypeVar("AnySettings", bound=Settings)


def resolve_settings(settings: AnySettings, task: Task) -> AnySettings:
    """Replace each unset or `auto` value, so that the stored settings reproduce the run.

    Afterwards `max_steps`, `eval_max_steps` and `threads` are integers, and nothing downstream
    needs a fallback for them.
    """
    hardware.check_device(settings.device)
    resolved: dict[str, Any] = task.get_resolved_settings() | {
        "max_steps": settings.max_steps or task.max_steps,
        "eval_max_steps": settings.eval_max_steps or task.max_steps,
        "threads": settings.threads or hardware.select_thread_count(settings),
        "eval_at": settings.eval_at and sorted(settings.eval_at),
    }
    if settings.precision == "auto":
        resolved["precision"] = hardware.select_precision(settings)
    return settings.model_copy(update=resolved)
