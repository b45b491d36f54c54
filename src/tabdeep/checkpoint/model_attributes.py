"""The plain attributes of a user's model, which its `forward` may read but `state_dict` omits."""

from typing import Any

import numpy as np
import torch
from torch import nn

from tabdeep.checkpoint.reflection import SCALAR_TYPES, is_user_defined


def get_model_attributes(model: nn.Module) -> dict[str, dict[str, Any]]:
    """The numbers, strings, arrays and tensors of each user-defined submodule, by its path."""
    internal = vars(nn.Module())
    return {
        path: {
            name: value.detach() if isinstance(value, torch.Tensor) else value
            for name, value in vars(module).items()
            if name not in internal and _is_plain(value)
        }
        for path, module in model.named_modules()
        if is_user_defined(type(module))
    }


def set_model_attributes(model: nn.Module, attributes: dict[str, dict[str, Any]]) -> None:
    for path, values in attributes.items():
        live = vars(model.get_submodule(path))
        for name, value in values.items():
            if isinstance(value, torch.Tensor) and isinstance(live.get(name), torch.Tensor):
                value = value.to(live[name].device)
            live[name] = value


def _is_plain(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    if type(value) is list:
        return all(map(_is_plain, value))
    return isinstance(value, torch.Tensor) or type(value) in SCALAR_TYPES
