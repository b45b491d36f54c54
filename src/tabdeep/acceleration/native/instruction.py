"""An instruction before assembly, when the addresses of temporary tensors may still change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(eq=False)
class Buffer:
    """The storage of a temporary tensor, which may be placed inside another buffer."""

    size: int
    parent: "Buffer | None" = None
    offset: int = 0

    def resolve(self) -> tuple["Buffer", int]:
        """The outermost buffer, and this one's offset in it."""
        buffer, offset = self, 0
        while buffer.parent:
            buffer, offset = buffer.parent, offset + buffer.offset
        return buffer, offset


# All memory that outlasts a call. An offset in this buffer is an address.
EXTERNAL = Buffer(0)


class Region(NamedTuple):
    """The bytes from a tensor's first element to its last."""

    origin: Buffer
    offset: int
    size: int
    layout: tuple  # the dtype, and the size and stride of each dimension longer than 1
    is_dense: bool

    @property
    def buffer(self) -> Buffer:
        return self.origin.resolve()[0]

    @property
    def start(self) -> int:
        return self.origin.resolve()[1] + self.offset

    @property
    def is_whole_temporary(self) -> bool:
        return self.is_dense and self.buffer is not EXTERNAL and self.size == self.buffer.size

    def overlaps(self, other: "Region") -> bool:
        return self.buffer is other.buffer and -self.size < self.start - other.start < other.size


@dataclass(eq=False)
class Instruction:
    kernel: Any  # has the `address` of a C function
    fields: list[int | Region]  # a region stands for its address
    reads: list[Region]
    writes: list[Region]
    name: str  # of the operation, for error messages
    cost: float = 0.0  # estimated nanoseconds, for scheduling
    is_elementwise: bool = False
    is_copy: bool = False
    # A barrier may touch any external memory, and runs on the calling thread.
    is_barrier: bool = False
    # Raises the exception of a call that returned CALL_ERROR, and keeps that call's objects alive.
    raise_error: Callable[[], None] | None = None

    @property
    def regions(self) -> list[Region]:
        return self.reads + self.writes
