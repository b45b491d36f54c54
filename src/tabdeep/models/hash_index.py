"""A hash table from 64-bit keys to consecutive row indices, for compiled code.

Its arrays are allocated once, at their largest size, so that their addresses never change. The
operating system commits a page of zeros only when it is written, so memory follows the rows in use.
"""

from typing import NamedTuple

import numpy as np

from tabdeep.errors import RunError
from tabdeep.jit import compiled, get_cached_kernel

MAX_ROWS = 2**22
MISSING_ROW = 0  # reserved: the result for a key that was never inserted
MIN_SLOTS = 1_024
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, and 2^64 over the golden ratio


class HashIndex(NamedTuple):
    """Open addressing with linear probing. The first `slot_count` slots are at most half full."""

    keys: np.ndarray  # by row
    slots: np.ndarray  # the row of the key in each slot, or MISSING_ROW
    row_count: np.ndarray  # one element; includes MISSING_ROW
    slot_count: np.ndarray  # one element; a power of 2

    @classmethod
    def allocate(cls, capacity: int) -> "HashIndex":
        """Return an empty index for up to `capacity` rows. One of capacity 0 is a placeholder."""
        return cls(
            keys=np.zeros(capacity, np.uint64),
            slots=np.zeros(max(4 * capacity, MIN_SLOTS), np.int32),
            row_count=np.array([1], np.int64),
            slot_count=np.array([MIN_SLOTS], np.int64),
        )

    def get_keys(self) -> np.ndarray:
        """Return the keys of the rows in use, as int64. They are the whole state."""
        return self.keys[: self.row_count[0]].view(np.int64)

    def set_keys(self, keys: np.ndarray) -> None:
        """Replace the content with a result of `get_keys`."""
        if keys.dtype != np.int64 or keys.ndim != 1 or not 1 <= len(keys) <= len(self.keys):
            raise ValueError(f"expected 1 to {len(self.keys):,} int64 keys, found {keys.shape}")
        self.keys[: len(keys)] = keys.view(np.uint64)
        self.row_count[0] = len(keys)
        get_cached_kernel(_rehash)(self)

    def __deepcopy__(self, memo: dict) -> "HashIndex":
        """Copy only the rows in use."""
        clone = self.allocate(len(self.keys))
        if len(self.keys):
            clone.set_keys(self.get_keys())
        return clone


@compiled
def extend_key(key: np.uint64, value: int) -> np.uint64:
    """Return the key of a sequence of integers, from the key of all before its last `value`."""
    # `np.multiply` and `np.add` wrap around. Without the JIT, the operators would warn of it.
    key = np.multiply(np.add(key, _MULTIPLIER) ^ np.uint64(np.int64(value)), _MULTIPLIER)
    key = np.multiply(key ^ (key >> np.uint64(32)), _MULTIPLIER)
    return key ^ (key >> np.uint64(29))


@compiled
def find_row(index: HashIndex, key: np.uint64) -> int:
    """Return the row of `key`, or MISSING_ROW."""
    return int(index.slots[_find_slot(index, key)])


@compiled
def insert_key(index: HashIndex, key: np.uint64) -> int:
    """Return the row of `key`, which is the next unused one if `key` is new."""
    slot = _find_slot(index, key)
    row = int(index.slots[slot])
    if row == MISSING_ROW:
        row = index.row_count[0]
        if row == len(index.keys):
            raise RunError(
                "The visited states exceed the limit of 4,194,304 rows or 50,000,000 entries. "
                "Lower bins or bin_scale, or use a network."
            )
        index.keys[row], index.slots[slot], index.row_count[0] = key, row, row + 1
        if 2 * index.row_count[0] > index.slot_count[0]:
            _rehash(index)
    return row


@compiled
def _find_slot(index: HashIndex, key: np.uint64) -> int:
    """Return the slot that holds `key`, or else the empty slot where it belongs."""
    mask = index.slot_count[0] - 1
    slot = int(np.int64(key & np.uint64(mask)))
    while index.slots[slot] != MISSING_ROW and index.keys[index.slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def _rehash(index: HashIndex) -> None:
    for slot in range(index.slot_count[0]):
        index.slots[slot] = MISSING_ROW
    while 2 * index.row_count[0] > index.slot_count[0]:
        index.slot_count[0] *= 2
    for row in range(1, index.row_count[0]):
        index.slots[_find_slot(index, index.keys[row])] = row
