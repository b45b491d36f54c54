"""A quick check that the Python values which a call read are still the same."""

from collections.abc import Callable, Iterable
from operator import getitem, is_
from typing import Any

import numpy as np
import torch

# Past this, comparing an array's content costs more than a replay saves.
MAX_ARRAY_BYTES = 65_536


def get_base_array(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class Guard:
    """Identities and sizes are in parallel lists, so that checking them is a loop in C."""

    def __init__(self) -> None:
        self.containers: list[Any] = []
        self.keys: list[Any] = []
        self.values: list[Any] = []
        self.empty: list[Any] = []
        self.sized: list[Any] = []
        self.lengths: list[int] = []
        self.tensors: list[torch.Tensor] = []
        self.addresses: list[int] = []
        self.checks: list[Callable[[], bool]] = []
        self.array_contents: list[tuple[np.ndarray, bytes | None]] = []

    def add_array(self, array: np.ndarray) -> None:
        """A large array makes the guard invalid, unless it is released."""
        content = array.tobytes() if array.nbytes <= MAX_ARRAY_BYTES else None
        self.array_contents.append((array, content))

    def holds_arrays(self, arrays: Iterable[np.ndarray]) -> bool:
        held_ids = {id(get_base_array(array)) for array, _ in self.array_contents}
        return all(id(get_base_array(array)) in held_ids for array in arrays)

    def release_arrays(self, arrays: Iterable[np.ndarray]) -> None:
        """Stop comparing the content of `arrays`, which a replay reads and writes itself."""
        released_ids = {id(get_base_array(array)) for array in arrays}
        self.array_contents = [
            entry
            for entry in self.array_contents
            if id(get_base_array(entry[0])) not in released_ids
        ]

    def add_scalar_reads(self, reads: list[tuple[torch.Tensor, Any]]) -> None:
        if reads:
            self.checks.append(lambda: all(tensor.item() == value for tensor, value in reads))

    def is_valid(self) -> bool:
        try:
            return (
                not any(self.empty)
                and list(map(len, self.sized)) == self.lengths
                and all(map(is_, map(getitem, self.containers, self.keys), self.values))
                and list(map(torch.Tensor.data_ptr, self.tensors)) == self.addresses
                and all(
                    content is not None and array.tobytes() == content
                    for array, content in self.array_contents
                )
                and all(check() for check in self.checks)
            )
        except (LookupError, AttributeError):
            return False
