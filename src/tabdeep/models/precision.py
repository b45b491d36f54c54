"""Choosing the floating-point format of a network's hidden layers."""

import torch

# Below this many multiplications, bfloat16 saves less time than converting to it takes.
MIN_BFLOAT16_PRODUCT = 2**22


def select_hidden_dtype(batch_size: int, width: int, training_dtype: torch.dtype) -> torch.dtype:
    """Return `training_dtype` where a layer's product is large enough to gain from it."""
    return training_dtype if batch_size * width**2 >= MIN_BFLOAT16_PRODUCT else torch.float32
