"""Transitions as rows of floats, for the buffers that compiled code fills."""

from typing import Any

import numpy as np
import torch

from tabdeep.envs.spaces import Spaces
from tabdeep.jit import compiled
from tabdeep.utils.tensor_batch import TensorBatch

REWARD_COLUMN = 0
_INDEX_KEYS = ("action", "next_action")
_FLAG_KEYS = ("action_mask", ("next", "action_mask"), ("next", "terminated"), ("next", "done"))


class SampleLayout:
    """A row has the reward, what describes the start of a transition, and then its end.

    Attributes:
        start_width: The columns of the reward and the start. The next one is ("next", "done").
        width: All columns.
    """

    def __init__(self, spaces: Spaces, extra_keys: tuple[str, ...] = ()) -> None:
        """Each of `extra_keys` is one more column at the end."""
        state = {"observation": len(spaces.dimensions)}
        state |= {"action_mask": spaces.actions} if spaces.masked else {}
        start: dict[Any, int] = {("next", "reward"): 1, "action": 1, **state}
        end = {
            ("next", key): width for key, width in ({"done": 1, "terminated": 1} | state).items()
        }
        self.widths: dict[Any, int] = start | end | dict.fromkeys(extra_keys, 1)
        self.start_width, self.width = sum(start.values()), sum(self.widths.values())

    def pack(self, samples: TensorBatch) -> torch.Tensor:
        """Return float32 rows [batch, width]."""
        columns = [samples[key].reshape(-1, width).float() for key, width in self.widths.items()]
        return torch.cat(columns, dim=1).detach()

    def unpack(self, rows: torch.Tensor) -> TensorBatch:
        """Invert `pack`."""
        columns = rows.split_with_sizes(list(self.widths.values()), dim=1)
        samples = dict(zip(self.widths, columns, strict=True))
        samples |= {key: samples[key][:, 0].long() for key in _INDEX_KEYS if key in samples}
        return samples | {key: samples[key].bool() for key in _FLAG_KEYS if key in samples}


@compiled
def copy_columns(destination: np.ndarray, source: np.ndarray, start: int, stop: int) -> None:
    """`destination[start:stop] = source[start:stop]`, without numba's temporary array."""
    for column in range(start, stop):
        destination[column] = source[column]
