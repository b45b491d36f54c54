"""`state_dict` and `load_state_dict` for objects that are not torch modules."""

from collections.abc import Mapping
from typing import Any

import numpy as np


class Stateful:
    """Saves and restores the attributes in `checkpoint_fields`."""

    # Stored key -> attribute. The keys belong to the file format; attributes can be renamed.
    checkpoint_fields: Mapping[str, str] = {}

    def get_checkpoint_fields(self) -> Mapping[str, str]:
        return self.checkpoint_fields

    def state_dict(self) -> dict[str, Any]:
        values = {key: getattr(self, name) for key, name in self.get_checkpoint_fields().items()}
        return {
            key: value.state_dict() if hasattr(value, "state_dict") else value
            for key, value in values.items()
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for key, name in self.get_checkpoint_fields().items():
            value = getattr(self, name)
            if hasattr(value, "load_state_dict"):
                value.load_state_dict(state[key])
            elif hasattr(value, "shape") and not np.isscalar(value):
                copy_in_place(value, state[key])
            else:
                setattr(self, name, state[key])


def copy_in_place(destination: Any, source: Any) -> None:
    """Overwrite an array or tensor in place: views and captured updates point to its memory."""
    if destination.shape != source.shape:
        raise ValueError(
            f"expected the shape {tuple(destination.shape)}, found {tuple(source.shape)}"
        )
    if isinstance(destination, np.ndarray):
        destination[...] = source
    else:
        destination.data.copy_(source)
