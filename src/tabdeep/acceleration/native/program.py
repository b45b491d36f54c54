"""Assembling instructions into tables, and running them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from tabdeep.acceleration.kernels import operands as at
from tabdeep.acceleration.kernels.control import HEADER_BYTES, interpret
from tabdeep.acceleration.kernels.tasks import SUCCESSORS, run_task_graph
from tabdeep.acceleration.native.instruction import Instruction, Region
from tabdeep.acceleration.native.scheduling import Stage
from tabdeep.acceleration.native.workers import get_queue_address

_ERRORS = {
    at.INDEX_ERROR: (IndexError, "an index is out of range"),
    at.ZERO_DIVISION: (ZeroDivisionError, "an integer divisor is 0"),
}


class Program:
    """A lowered trace. It reads and writes the memory that the traced tensors had.

    One thread at a time may run a program. It releases the GIL, except in its callbacks.
    """

    def __init__(
        self,
        stages: list[Stage],
        storages: Iterable[torch.UntypedStorage],
        subprograms: Iterable["Program"],
        fallback_names: list[str],
    ) -> None:
        self.storages, self.subprograms = list(storages), list(subprograms)
        self.fallback_names = fallback_names  # of the operations that PyTorch runs
        self.task_count = max(map(len, stages), default=1)  # 1 if one thread does everything
        self.operation_names: dict[int, str] = {}  # by instruction address, as is the next
        self.error_raisers: dict[int, Callable[[], None]] = {}
        self._arrays: list[np.ndarray] = []
        for subprogram in self.subprograms:
            self.operation_names |= subprogram.operation_names
            self.error_raisers |= subprogram.error_raisers
            self.fallback_names += subprogram.fallback_names
        instructions = [item for stage in stages for item in self._assemble_stage(stage)]
        self.table_address = self._assemble_table(instructions)
        self._interpret = interpret.compiled.ctypes

    def __call__(self) -> None:
        if status := self._interpret(self.table_address):
            self._raise_error(status)

    def __reduce__(self) -> Any:
        raise TypeError("A Program holds addresses, so it cannot be copied or pickled.")

    def _raise_error(self, status: int) -> None:
        code = status % at.WORD_BYTES
        if code == at.CALL_ERROR:
            self.error_raisers[status - code]()
        error_type, reason = _ERRORS[code]
        raise error_type(f"{self.operation_names[status - code]}: {reason}.")

    def _store_words(self, words: list[int]) -> int:
        self._arrays.append(np.array(words, np.int64))
        return self._arrays[-1].ctypes.data

    def _assemble_table(self, instructions: list[Instruction]) -> int:
        words: list[int] = []
        names, calls = {}, {}
        for instruction in instructions:
            offset = len(words) * at.WORD_BYTES
            names[offset] = instruction.name
            fields = [f.start if isinstance(f, Region) else f for f in instruction.fields]
            if instruction.raise_error:
                calls[offset] = instruction.raise_error
            words += instruction.kernel.address, HEADER_BYTES + len(fields) * at.WORD_BYTES, *fields
        address = self._store_words([*words, 0])
        self.operation_names |= {address + offset: name for offset, name in names.items()}
        self.error_raisers |= {address + offset: call for offset, call in calls.items()}
        return address

    def _assemble_stage(self, tasks: Stage) -> list[Instruction]:
        if len(tasks) == 1:
            return tasks[0].instructions
        addresses = [0] * len(tasks)
        for slot, task in reversed(list(enumerate(tasks))):
            successors = [
                a for a, t in zip(addresses, tasks, strict=True) if slot in t.predecessors
            ]
            table, count = self._assemble_table(task.instructions), len(task.predecessors)
            header = [table, slot, count, count, len(successors)]
            assert len(header) == SUCCESSORS
            addresses[slot] = self._store_words(header + successors)
        return [
            Instruction(run_task_graph, [get_queue_address(), len(tasks), *addresses], [], [], "")
        ]
