"""The optimizer that suits a model, and what the learning rate means for it.

| Model | Optimizer | A minibatch's loss | Learning rate |
|---|---|---|---|
| table, tiles | SGD | each sample's loss times its step size, summed | the textbook's α |
| network | Adam | the mean | Adam's |
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models import QTable
from tabdeep.optim.optimizers import SGD, FlatAdam


class NetworkOptimizer(FlatAdam):
    """Adam on the mean loss."""

    def reduce_losses(
        self, losses: torch.Tensor, observations: Any, columns: torch.Tensor | None = None
    ) -> torch.Tensor:
        return losses.mean(-1)


class TableOptimizer(SGD):
    """Moves an output by `step_size` times its error, shared equally among its active rows."""

    def __init__(self, tables: Sequence[QTable], step_size: torch.Tensor) -> None:
        super().__init__(table.weight for table in tables)
        self.table, self.step_size = tables[0], step_size
        for table in tables:
            table.always_sparse = True
        column_count = sum(table.weight.shape[1] for table in tables)
        self.visit_counts = np.zeros((len(self.table.weight), column_count), np.int32)

    def reduce_losses(
        self, losses: torch.Tensor, observations: torch.Tensor, columns: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return the sum over the batch of the losses, each times its sample's step size.

        An entry that k samples visit moves 1 - (1 - α)^k of the way to their mean target. That is
        where k textbook steps towards that mean would take it, so that repeats cannot overshoot.

        Args:
            losses: [..., batch].
            observations: [batch, observation_size].
            columns: [batch], the output that each loss depends on. None if it depends on all.
        """
        rows = self.table.find_rows(observations)
        columns = torch.zeros(len(rows), dtype=torch.int64) if columns is None else columns
        visits = torch.empty(len(rows))
        get_cached_kernel(_count_visits)(rows, columns.contiguous(), self.visit_counts, visits)
        step_sizes = (1 - (1 - self.step_size) ** visits) / (visits * rows.shape[1])
        return (step_sizes * losses).sum(-1)


def make_optimizer(
    models: Sequence[Any], settings: Any, learning_rate: torch.Tensor
) -> TableOptimizer | NetworkOptimizer:
    """Return one optimizer for `models`, which are all of one kind.

    Args:
        learning_rate: A schedule's tensor, on the models' device.
    """
    if isinstance(models[0], QTable):
        return TableOptimizer(models, learning_rate)
    parameters = [item for model in models for item in model.parameters() if item.requires_grad]
    return NetworkOptimizer(parameters, learning_rate, settings.max_grad_norm)


@compiled
def _count_visits(
    rows: np.ndarray, columns: np.ndarray, counts: np.ndarray, visits: np.ndarray
) -> None:
    """Write how many samples share each sample's entries, averaged over its tilings.

    `counts` has a value for each entry of the table, and is all zeros before and after.
    """
    for sample in range(len(rows)):
        for row in rows[sample]:
            counts[row, columns[sample]] += 1
    for sample in range(len(rows)):
        total = 0
        for row in rows[sample]:
            total += counts[row, columns[sample]]
        visits[sample] = total / rows.shape[1]
    for sample in range(len(rows)):
        for row in rows[sample]:
            counts[row, columns[sample]] = 0
