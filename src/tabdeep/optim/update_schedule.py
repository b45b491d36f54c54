"""When an off-policy algorithm takes gradient steps and updates its target network."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from tabdeep.acceleration.loop import CapturedLoop, call_python
from tabdeep.config import DQNSettings
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.utils.tensor_batch import TensorBatch

# Indices into `UpdateSchedule.counters`.
FRAME_COUNT, FIRST_UPDATE, DUE_COUNT, IS_TARGET_DUE = range(4)


class _Rates(NamedTuple):
    updates: int
    batch_frames: int
    warmup_frames: int
    target_every: int


@compiled
def _count_due_updates(rates: _Rates, frames: int, replay_size: int, counters: np.ndarray) -> None:
    first = max(counters[FRAME_COUNT], rates.warmup_frames) * rates.updates // rates.batch_frames
    counters[FRAME_COUNT] += frames
    end = counters[FRAME_COUNT] * rates.updates // rates.batch_frames
    counters[FIRST_UPDATE], counters[DUE_COUNT] = first, max(end - first, 0) if replay_size else 0


@compiled
def _get_target_period(rates: _Rates, update: int) -> int:
    return update * rates.batch_frames // rates.updates // rates.target_every


@compiled
def _check_target_due(rates: _Rates, index: int, counters: np.ndarray) -> None:
    update = counters[FIRST_UPDATE] + index
    is_due = _get_target_period(rates, update) > _get_target_period(rates, update - 1)
    counters[IS_TARGET_DUE] = is_due


class UpdateSchedule:
    """Spreads `updates` gradient steps evenly over each `batch_frames` frames after the warm-up.

    Args:
        settings: Gives `updates`, `batch_frames`, `warmup_frames` and `target_every`.
        update: Takes one gradient step, and returns its losses.
        update_target: Is called before the first step of each period of `target_every` frames.
    """

    def __init__(
        self,
        settings: DQNSettings,
        update: Callable[[], TensorBatch],
        update_target: Callable[[], None],
    ) -> None:
        self.rates = _Rates(*(getattr(settings, name) for name in _Rates._fields))
        self.update, self.update_target = update, update_target
        self.counters = torch.zeros(4, dtype=torch.int64)
        self.due_count, self.is_target_due = self.counters[DUE_COUNT], self.counters[IS_TARGET_DUE]
        self.loop = CapturedLoop(self._run_update, settings)

    def run_due_updates(self, frames: int, replay_size: torch.Tensor) -> TensorBatch:
        """Count `frames` new frames, take the steps that are due, and return the latest losses."""
        get_cached_kernel(_count_due_updates)(self.rates, frames, replay_size, self.counters)
        return self.loop(self.due_count)

    def _run_update(self) -> TensorBatch:
        get_cached_kernel(_check_target_due)(self.rates, self.loop.index, self.counters)
        call_python(self.update_target, condition=self.is_target_due)
        return self.update()

    def state_dict(self) -> int:
        return int(self.counters[FRAME_COUNT])

    def load_state_dict(self, frame_count: int) -> None:
        self.counters[FRAME_COUNT] = frame_count
