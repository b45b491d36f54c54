"""Entries of a trace that the executor calls without looking inside. Each is a barrier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tabdeep.acceleration.kernels import control
from tabdeep.acceleration.native.builder import Builder, UnsupportedOperation
from tabdeep.acceleration.native.callback import Callback
from tabdeep.acceleration.native.numba_call import NumbaCall
from tabdeep.acceleration.native.program import Program


class OpaqueCall(ABC):
    @abstractmethod
    def emit(self, builder: Builder) -> None:
        """Append the instructions that repeat the call. Its tensors are already pinned."""


def emit_callback(
    builder: Builder, function: Callable[[], Any], condition: Tensor | None = None
) -> None:
    callback = Callback(function)
    fields = callback.address, callback.status_address, 0 if condition is None else condition
    builder.emit_barrier(control.call_python, fields, callback.raise_error)


@dataclass
class PythonCall(OpaqueCall):
    """`function(*arguments)`, unless the int64 `condition` is 0. 0-d tensors pass by value."""

    function: Callable[..., None]
    arguments: Sequence[Any]
    condition: Tensor | None = None

    def __call__(self) -> None:
        if self.condition is None or self.condition.item():
            self.function(*(a.item() if _is_scalar_tensor(a) else a for a in self.arguments))

    def emit(self, builder: Builder) -> None:
        function, values = self.function, list(self.arguments)
        scalars = [
            (index, memoryview(value.numpy().reshape(1)))
            for index, value in enumerate(values)
            if _is_scalar_tensor(value)
        ]

        def call_function() -> None:
            for index, scalar in scalars:
                values[index] = scalar[0]
            function(*values)

        emit_callback(builder, call_function, self.condition)


def _is_scalar_tensor(value: Any) -> bool:
    return isinstance(value, Tensor) and not value.ndim


@dataclass
class KernelCall(OpaqueCall):
    """A call of a `jit.Kernel`. An exception passes through `error_contexts`, the last first."""

    kernel: Any
    arguments: Sequence[Any]
    error_contexts: Sequence[Callable[[], AbstractContextManager]] = ()

    def __call__(self) -> None:
        self._run_in_contexts(self.kernel, *self.arguments)

    def _run_in_contexts(self, function: Callable[..., Any], *arguments: Any) -> None:
        with ExitStack() as stack:
            for make_context in self.error_contexts:
                stack.enter_context(make_context())
            function(*arguments)

    def emit(self, builder: Builder) -> None:
        try:
            call = NumbaCall(self.kernel.dispatcher, self.arguments)
        except UnsupportedOperation:
            emit_callback(builder, self)
            return
        for scalar, slot in call.scalar_slots:
            builder.copy(scalar, slot)
        fields = call.function_address, call.words
        builder.emit_barrier(
            call.trampoline, fields, lambda: self._run_in_contexts(call.raise_error)
        )


@dataclass
class ProgramCall(OpaqueCall):
    program: Program

    def emit(self, builder: Builder) -> None:
        builder.subprograms.append(self.program)
        builder.emit_barrier(control.call_table, [self.program.table_address])


@dataclass
class Repeat(OpaqueCall):
    """`while index < count: body(); index += 1`, where `counters` is the int64 [index, count]."""

    body: Program
    counters: Tensor

    def emit(self, builder: Builder) -> None:
        if self.counters.dtype != torch.int64 or self.counters.shape != (2,):
            raise ValueError(f"Repeat.counters must be 2 int64 values, got {self.counters!r}.")
        builder.subprograms.append(self.body)
        builder.emit_barrier(control.repeat_table, [self.body.table_address, self.counters])
