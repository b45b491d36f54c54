"""Epochs of shuffled minibatches, for on-policy algorithms."""

from collections.abc import Callable

import torch

from tabdeep.acceleration.loop import CapturedLoop, call_python
from tabdeep.config import Settings
from tabdeep.utils.tensor_batch import TensorBatch


def _shuffle_rows(rows: torch.Tensor) -> None:
    torch.randperm(len(rows), out=rows)


class EpochLoop:
    """Calls `update` on minibatches, from copies of the samples that a captured loop can read."""

    def __init__(self, update: Callable[[TensorBatch], TensorBatch], settings: Settings) -> None:
        self.update = update
        self.layout: tuple = ()
        self.samples: TensorBatch = {}
        self.rows = torch.empty(0)  # a permutation, of which the next two are views
        self.minibatch_rows = self.remaining_rows = self.rows
        self.loop = CapturedLoop(self._update_on_minibatch, settings)

    def __call__(self, samples: TensorBatch, epoch_count: int, minibatch_size: int) -> TensorBatch:
        row_count = len(samples["action"])
        if row_count <= minibatch_size:
            return [self.update(samples) for _ in range(epoch_count)][-1]
        self._store_samples(samples, minibatch_size)
        for _ in range(epoch_count):
            call_python(_shuffle_rows, self.rows)
            losses = self.loop(len(self.minibatch_rows))
            if len(self.remaining_rows):
                losses = self._update_on_rows(self.remaining_rows)
        return losses

    def _store_samples(self, samples: TensorBatch, minibatch_size: int) -> None:
        layout = minibatch_size, [(key, value.shape, value.dtype) for key, value in samples.items()]
        if layout != self.layout:
            self.layout = layout
            self.samples = {key: value.new_empty(value.shape) for key, value in samples.items()}
            self.rows = torch.empty(len(samples["action"]), dtype=torch.int64)
            self.minibatch_rows = self.rows.unfold(0, minibatch_size, minibatch_size)
            self.remaining_rows = self.rows[self.minibatch_rows.numel() :]
        for key, column in samples.items():
            self.samples[key].copy_(column.detach())

    def _update_on_minibatch(self) -> TensorBatch:
        return self._update_on_rows(self.minibatch_rows.index_select(0, self.loop.index)[0])

    def _update_on_rows(self, rows: torch.Tensor) -> TensorBatch:
        return self.update(
            {key: value.index_select(0, rows) for key, value in self.samples.items()}
        )
