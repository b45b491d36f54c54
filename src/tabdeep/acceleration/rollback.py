"""Undoing what a traced call did to tensors, arrays and torch's generators."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import torch

from tabdeep.acceleration.guard import get_base_array
from tabdeep.acceleration.native.storage import get_storages

PAGE_BYTES = 4_096


class Rollback:
    def __init__(self) -> None:
        self.undo_steps: dict[Any, Callable[[], Any]] = {}
        self.save([torch.default_generator], set())

    def save(self, values: Iterable[Any], new_addresses: set[int]) -> None:
        """Save each of `values` that is not saved yet, except the storages at `new_addresses`."""
        for value in values:
            if isinstance(value, torch.Generator):
                self.undo_steps.setdefault(id(value), partial(value.set_state, value.get_state()))
            elif isinstance(value, np.ndarray) and value.flags.writeable and value.size:
                base = get_base_array(value)
                if base.flags.forc:
                    self._save_bytes(id(base), base.ravel("A").view(np.uint8))
                else:
                    self.undo_steps.setdefault(id(base), partial(np.copyto, base, base.copy()))
            for address, storage in get_storages(value).items():
                if address not in new_addresses and storage.device.type == "cpu":
                    memory = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
                    self._save_bytes((address, len(memory)), memory)

    def _save_bytes(self, key: Any, memory: np.ndarray) -> None:
        """Pages of zeros are neither copied nor written, so a sparse table stays unallocated."""
        if key in self.undo_steps:
            return
        paged_size = len(memory) // PAGE_BYTES * PAGE_BYTES
        pages = memory[:paged_size].view(np.uint64).reshape(-1, PAGE_BYTES // 8)
        was_used = pages.max(1) != 0
        used_pages, remainder = pages[was_used], memory[paged_size:].copy()

        def restore_bytes() -> None:
            pages[(pages.max(1) != 0) & ~was_used] = 0
            pages[was_used], memory[paged_size:] = used_pages, remainder

        self.undo_steps[key] = restore_bytes

    def restore(self) -> None:
        for undo in reversed(self.undo_steps.values()):  # where two overlap, the earlier is right
            undo()
