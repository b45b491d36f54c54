"""Building a trainer from settings, and training without a run directory."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from tabdeep.config import Settings, validate_settings
from tabdeep.config.warmup import has_update
from tabdeep.envs.registration import make_task
from tabdeep.envs.spaces import Spaces
from tabdeep.streams import RngPhase
from tabdeep.training.resolution import resolve_settings
from tabdeep.training.trainer import Trainer
from tabdeep.training.warm_start import WarmStart
from tabdeep.utils.torch_globals import configure_torch
from tabdeep.utils.user_code import record_object_use


@contextmanager
def open_trainer(
    settings: Settings, stored_task: dict[str, Any] | None = None
) -> Iterator[Trainer]:
    """Yield a trainer under its torch configuration, and close its environments afterwards.

    Args:
        stored_task: The result of `describe_task`, for a run that is about to be restored.

    Raises:
        InputError: If `settings` cannot be trained with. Nothing has been written by then.
    """
    warm_start = WarmStart(settings.init_from) if settings.init_from and not stored_task else None
    with closing(make_task(settings)) as task:
        if stored_task:
            task.set_probe_result(stored_task["probe"])
            if stored_task["spaces"]:
                task.spaces = validate_settings(Spaces, stored_task["spaces"])
        if warm_start:
            warm_start.adapt_task(task)
        settings = resolve_settings(settings, task)
        with configure_torch(settings.threads, settings.device):
            trainer = Trainer(settings, task)
            try:
                if warm_start:
                    warm_start.load_weights(trainer)
                yield trainer
            finally:
                trainer.collector.shutdown()
                for name in filter(None, (settings.algo, settings.model)):
                    record_object_use(name)  # the task records its own objects


def describe_task(trainer: Trainer) -> dict[str, Any]:
    """Return what the run has decided about its task, and what its settings do not determine."""
    spaces = trainer.task.spaces.model_dump() if trainer.settings.init_from else None
    return {"probe": trainer.task.get_probe_result(), "spaces": spaces}


def train_and_validate(settings: Settings) -> dict[str, Any]:
    """Train in memory, and evaluate the final agent on `eval_episodes` validation episodes."""
    with open_trainer(_disable_evaluation(settings)) as trainer:
        for _ in trainer.run():
            pass
        trainer.check_weights()
        evaluator = trainer.make_evaluator(RngPhase.VALIDATION)
        return evaluator(trainer.agent, settings.eval_episodes).summary


def count_frames_without_update(settings: Settings) -> int | None:
    """Return the frames of a run whose episode budget ends before its first update, else None.

    Episode lengths are not known in advance, so this trains up to that update.
    """
    if settings.episodes is None or has_update(settings, settings.episodes):
        return None
    with open_trainer(_disable_evaluation(settings)) as trainer:
        settings = trainer.settings
        is_updated = any(has_update(settings, trainer.progress.frames) for _ in trainer.run())
        return None if is_updated else trainer.progress.frames


def _disable_evaluation(settings: Settings) -> Settings:
    return settings.model_copy(update={"eval_episodes": 0})
