"""Placing temporaries in one arena, where each reuses memory that is likely still in cache."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from tabdeep.acceleration.native.instruction import EXTERNAL, Buffer, Instruction
from tabdeep.acceleration.native.scheduling import Stage

CACHE_LINE_BYTES = 64


class Arena:
    def __init__(self) -> None:
        self.memory = torch.empty(0, dtype=torch.uint8, device="cpu")

    def reserve(self, byte_count: int) -> torch.Tensor:
        """Earlier programs keep the earlier memory. Spare pages cost nothing until written."""
        if len(self.memory) < byte_count:
            self.memory = torch.empty(2 * byte_count, dtype=torch.uint8, device="cpu")
        return self.memory


@dataclass
class _Lifetime:
    """Two sets of instructions, as bit masks."""

    users: int = 0
    completed_before: int = -1  # those that are complete before any user starts


def _order_instructions(stages: list[Stage]) -> Iterator[tuple[Instruction, int, int]]:
    """Each instruction, its bit, and the bits of all that are sure to complete before it."""
    bit = 1
    for stage in stages:
        earlier_stages = bit - 1
        completed_after: list[int] = []
        for task in stage:
            completed = earlier_stages
            for index in task.predecessors:
                completed |= completed_after[index]
            for instruction in task.instructions:
                yield instruction, bit, completed
                completed, bit = completed | bit, bit << 1
            completed_after.append(completed)


def allocate_temporaries(stages: list[Stage], arena: Arena) -> torch.Tensor:
    """Place every temporary in the returned memory, adding no dependency between tasks."""
    lifetimes: dict[Buffer, _Lifetime] = defaultdict(_Lifetime)
    for instruction, bit, completed in _order_instructions(stages):
        for region in instruction.regions:
            lifetimes[region.buffer].users |= bit
            lifetimes[region.buffer].completed_before &= completed
    lifetimes.pop(EXTERNAL, None)

    users_by_offset: dict[int, dict[int, int]] = defaultdict(dict)  # for each block size
    offsets, arena_size = {}, 0
    for buffer, lifetime in lifetimes.items():
        size = -(-buffer.size // CACHE_LINE_BYTES) * CACHE_LINE_BYTES
        blocks = users_by_offset[size]
        free = [
            offset for offset, users in blocks.items() if not users & ~lifetime.completed_before
        ]
        offsets[buffer] = max(free, key=blocks.__getitem__, default=arena_size)  # the latest used
        blocks[offsets[buffer]] = lifetime.users
        if not free:
            # The extra line keeps large blocks from mapping to the same cache sets.
            arena_size += size + CACHE_LINE_BYTES * (size >= 4096)

    memory = arena.reserve(arena_size)
    for buffer, offset in offsets.items():
        buffer.parent, buffer.offset = EXTERNAL, memory.data_ptr() + offset
    return memory
