"""Running the batches between two rows of metrics as one captured loop."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from tabdeep.acceleration.loop import CapturedLoop, break_loop
from tabdeep.algorithms import Algorithm
from tabdeep.checkpoint.reflection import is_user_defined
from tabdeep.config import Settings
from tabdeep.data.collector import EPISODES, FRAMES, POPPED_EPISODES, Collector
from tabdeep.data.episode_statistics import MAX_PENDING_EPISODES
from tabdeep.errors import RunError
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.jit.kernel import translate_errors_with
from tabdeep.optim.schedules import Progress
from tabdeep.training.intervals import find_next_row


def make_divergence_error(symptom: str, frames: int) -> RunError:
    return RunError(
        f"{symptom} in the updates up to frame {frames:,}. "
        "A lower learning_rate or reward_scale may help."
    )


@compiled
def _check_finite(value: float) -> None:
    if not math.isfinite(value):
        raise FloatingPointError


@compiled
def _break_at_limit(progress: np.ndarray, limits: np.ndarray, loop_counters: np.ndarray) -> None:
    is_full = progress[EPISODES] - progress[POPPED_EPISODES] > MAX_PENDING_EPISODES
    if is_full or progress[FRAMES] >= limits[FRAMES] or progress[EPISODES] >= limits[EPISODES]:
        break_loop(loop_counters)


class BatchLoop:
    """Learns from the collector's batch and collects the next, until one needs the trainer.

    That is a batch after which a row is due, or after which the next would be shortened.
    """

    def __init__(self, algorithm: Algorithm, collector: Collector, settings: Settings) -> None:
        self.algorithm, self.collector, self.settings = algorithm, collector, settings
        self.limits = np.zeros(2, np.int64)
        self.loop = CapturedLoop(self._train_on_batch, settings)

    def run(self, previous: Progress) -> Mapping[str, torch.Tensor]:
        """Return the latest losses. `previous` is the progress before the collector's batch."""
        methods = self.algorithm.learn, self.algorithm.update_schedules
        if not self.loop.is_enabled or any(map(is_user_defined, methods)):
            return {}
        if previous.frames >= self.limits[FRAMES] or previous.episodes >= self.limits[EPISODES]:
            self._set_limits(previous)
        frames, episodes, _ = self.collector.progress
        if frames >= self.limits[FRAMES] or episodes >= self.limits[EPISODES]:
            return {}
        if episodes - previous.episodes > MAX_PENDING_EPISODES:
            return {}
        self.loop.run_briefly()
        return self.loop.outputs

    def _set_limits(self, previous: Progress) -> None:
        frames, episodes = find_next_row(self.settings, previous)
        if self.settings.frames:
            frames = min(
                frames, self.settings.frames - self.collector.requested_frames_per_batch + 1
            )
        self.limits[:] = frames, episodes

    def _train_on_batch(self) -> Mapping[str, torch.Tensor]:
        losses = self.algorithm.learn(self.collector.get_batch())
        for name, value in losses.items():
            with translate_errors_with(partial(self._report_divergence, name, value)):
                get_cached_kernel(_check_finite)(value.reshape(()))
        self.algorithm.update_schedules(self.collector.live_progress)
        self.collector.refill_batch()
        get_cached_kernel(_break_at_limit)(self.collector.counters, self.limits, self.loop.counters)
        return losses

    @contextmanager
    def _report_divergence(self, name: str, value: torch.Tensor) -> Iterator[None]:
        try:
            yield
        except FloatingPointError:
            symptom = f"The {name} became {float(value)}"
            raise make_divergence_error(symptom, self.collector.frame_count) from None
