"""Transitions as a plain dictionary of tensors, under TorchRL's keys.

Building a TensorDict takes longer than a small update does, so one is built only for the loss,
where capture removes it.
"""

from typing import Any

import torch
from tensordict import TensorDictBase

TensorBatch = dict[Any, torch.Tensor]


def flatten_batch(batch: TensorDictBase, *keys: Any) -> TensorBatch:
    """Select `keys` of a [num_envs, num_steps] batch, and merge those two dimensions."""
    return {key: batch.get(key).flatten(0, 1) for key in keys}
