"""Passes that remove instructions and memory traffic, and change no result."""

from collections import defaultdict
from typing import NamedTuple

from tabdeep.acceleration.native.instruction import EXTERNAL, Buffer, Instruction, Region


class Access(NamedTuple):
    position: int
    is_write: bool
    region: Region


def list_accesses(instructions: list[Instruction]) -> dict[Buffer, list[Access]]:
    accesses = defaultdict(list)
    for position, instruction in enumerate(instructions):
        for is_write, regions in ((False, instruction.reads), (True, instruction.writes)):
            for region in regions:
                accesses[region.buffer].append(Access(position, is_write, region))
    return accesses


def optimize_instructions(instructions: list[Instruction]) -> list[Instruction]:
    merger = _BufferMerger(_remove_dead_instructions(instructions))
    remaining = merger.remove_copies()
    _BufferMerger(remaining).compute_in_place()
    return remaining


def _remove_dead_instructions(instructions: list[Instruction]) -> list[Instruction]:
    live_buffers, live_instructions = {EXTERNAL}, []
    for instruction in reversed(instructions):
        if instruction.is_barrier or any(r.buffer in live_buffers for r in instruction.writes):
            live_buffers.update(region.buffer for region in instruction.reads)
            live_instructions.append(instruction)
    return live_instructions[::-1]


class _BufferMerger:
    """Places one temporary in the memory of another tensor, where their lifetimes allow."""

    def __init__(self, instructions: list[Instruction]) -> None:
        self.instructions = instructions
        self.accesses = list_accesses(instructions)
        self.barriers = [index for index, item in enumerate(instructions) if item.is_barrier]

    def remove_copies(self) -> list[Instruction]:
        return [
            instruction
            for position, instruction in enumerate(self.instructions)
            if not (instruction.is_copy and self._merge_copy(position, *instruction.regions))
        ]

    def _merge_copy(self, position: int, source: Region, target: Region) -> bool:
        if source.layout != target.layout or source.buffer is target.buffer:
            return False
        if source.is_whole_temporary:
            # Compute the source in the target, as with a gradient in the concatenated vector.
            positions = self._get_positions(source)
            lifetime = range(positions[0], position)
            if positions[-1] == position and not self._is_accessed(target, lifetime):
                self._merge(source, target)
                return True
        if target.is_whole_temporary:
            # Read the source instead of the target, if neither changes meanwhile.
            positions = self._get_positions(target)
            lifetime = range(position + 1, positions[-1] + 1)
            is_changed = any(self._is_accessed(r, lifetime, True) for r in (source, target))
            if positions[0] == position and not is_changed:
                self._merge(target, source)
                return True
        return False

    def compute_in_place(self) -> None:
        """Let an elementwise result overwrite an input that nothing else reads."""
        for position, instruction in enumerate(self.instructions):
            if not instruction.is_elementwise:
                continue
            (result,) = instruction.writes
            if result.is_whole_temporary and self._get_positions(result)[0] == position:
                for source in instruction.reads:
                    if self._can_overwrite(position, source, result):
                        self._merge(result, source)
                        break

    def _can_overwrite(self, position: int, source: Region, result: Region) -> bool:
        if not source.is_whole_temporary or source.buffer is result.buffer:
            return False
        for access in reversed(self.accesses[source.buffer]):
            if access.position < position:
                # Overwriting what an earlier instruction reads would keep the two from overlapping.
                return access.is_write
            if access.position > position or access.region.layout != result.layout:
                return False
        return False

    def _get_positions(self, region: Region) -> list[int]:
        return [access.position for access in self.accesses[region.buffer]]

    def _is_accessed(self, region: Region, positions: range, only_writes: bool = False) -> bool:
        if region.buffer is EXTERNAL and any(barrier in positions for barrier in self.barriers):
            return True
        return any(
            access.position in positions
            and (access.is_write or not only_writes)
            and access.region.overlaps(region)
            for access in self.accesses[region.buffer]
        )

    def _merge(self, temporary: Region, host: Region) -> None:
        buffer = temporary.buffer
        self.accesses[host.buffer] += self.accesses.pop(buffer)
        self.accesses[host.buffer].sort(key=lambda access: access[:2])
        buffer.parent, buffer.offset = host.buffer, host.start
