"""One update: the loss, its gradient, and the optimizer's step."""

from collections.abc import Callable, Mapping, Sequence

import torch
from tensordict import TensorDict
from torch import nn

from tabdeep.acceleration.compilation import accelerate
from tabdeep.acceleration.deduplication import (
    DeduplicatedFunction,
    ObservationDeduplicator,
    accept_packed_observations,
    expand_unique_observations,
)
from tabdeep.checkpoint.reflection import is_user_defined
from tabdeep.config import Settings
from tabdeep.envs.spaces import Spaces
from tabdeep.optim.minibatches import EpochLoop
from tabdeep.optim.optimizers import Optimizer
from tabdeep.utils.tensor_batch import TensorBatch


class GradientStep:
    """Minimizes the sum of the values that `loss` returns under names that start with "loss".

    Args:
        loss: Maps a TensorDict with one row per sample to scalars. Those under other names are
            only logged.
        optimizer: Updates its `parameters` from their gradients.
        settings: The run's settings, which select how the step is executed.
        spaces: With `networks`, enables deduplication on a finite task.
        networks: All the modules that `loss` passes observations to. Each is then evaluated once
            for each unique observation. A user's `loss` always gets plain observations.
    """

    def __init__(
        self,
        loss: Callable[[TensorDict], Mapping[str, torch.Tensor]],
        optimizer: Optimizer,
        settings: Settings,
        spaces: Spaces | None = None,
        networks: Sequence[nn.Module] = (),
    ) -> None:
        self.loss, self.optimizer = loss, optimizer
        self.device = optimizer.parameters[0].device
        # Finding duplicates is work for the CPU, so a GPU gets every row.
        can_deduplicate = self.device.type == "cpu" and not is_user_defined(loss)
        self.networks = tuple(networks) if can_deduplicate else ()
        self.step = self.packed_step = accelerate(self._run_step, settings)
        if spaces and self.networks:
            deduplicator = ObservationDeduplicator(spaces, self.networks)
            self.packed_step = DeduplicatedFunction(self.step, deduplicator)
        self.epoch_loop = EpochLoop(self, settings)

    def __call__(self, minibatch: TensorBatch) -> TensorBatch:
        """Take one step on `minibatch`, and return the values of `loss` before the step."""
        if self.device.type != "cpu":
            minibatch = {
                key: column.to(self.device, non_blocking=True) for key, column in minibatch.items()
            }
        # The next replay overwrites the captured outputs.
        return {name: value.clone() for name, value in self.packed_step(minibatch).items()}

    def run_epochs(
        self, samples: TensorBatch, epoch_count: int, minibatch_size: int
    ) -> TensorBatch:
        """Take a step on each shuffled minibatch of each epoch, and return the last losses."""
        return self.epoch_loop(samples, epoch_count, minibatch_size)

    def _run_step(self, minibatch: TensorBatch) -> TensorBatch:
        columns = expand_unique_observations(minibatch)
        with torch.enable_grad(), accept_packed_observations(self.networks):
            values = dict(self.loss(TensorDict(columns, batch_size=len(minibatch["action"]))))
            first, *others = (value for name, value in values.items() if name.startswith("loss"))
            gradients = torch.autograd.grad(sum(others, start=first), self.optimizer.parameters)
        with torch.no_grad():
            self.optimizer.step(gradients)
        return {name: value.detach() for name, value in values.items()}
