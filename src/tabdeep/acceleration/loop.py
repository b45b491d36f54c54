"""Loops whose body is replayed in the native executor, with the same bits as in Python.

A body's trace holds its kernel calls, the programs of the compiled functions and loops that it
calls, and its remaining tensor operations. Of those, the executor takes only the ones that cannot
round differently. So a loop may be captured at any iteration, and that never affects a result.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from tabdeep.acceleration import native
from tabdeep.acceleration.compilation import NestableProgram, check_guards_once, is_native_enabled
from tabdeep.acceleration.guard import Guard
from tabdeep.acceleration.replay import make_step, prune_operations
from tabdeep.acceleration.tracing import Operation, OperationTracer, suspend_tracing
from tabdeep.config import Settings
from tabdeep.jit import compiled
from tabdeep.jit.kernel import get_active_tracer

ITERATIONS_BEFORE_CAPTURE = 12
MAX_TRACE_BYTES = 64 * 2**20
# Signal handlers do not run during a native call, so each call is sized to last about this long.
SLICE_SECONDS = 0.05
MAX_ITERATIONS = 2**62
INDEX, COUNT = range(2)


@compiled
def break_loop(counters: np.ndarray) -> None:
    """Make the current iteration the last one of the loop that owns `counters`."""
    counters[INDEX] = MAX_ITERATIONS


def call_python(
    function: Callable[..., None], *arguments: Any, condition: torch.Tensor | None = None
) -> None:
    """Call `function(*arguments)`, in Python even when the enclosing loop is captured.

    Args:
        function: It returns its results by changing tensors and arrays in place.
        arguments: A 0-d tensor is passed as a Python number.
        condition: A 0-d int64 tensor. The call is skipped while it is 0.
    """
    call = native.PythonCall(function, arguments, condition)
    if tracer := get_active_tracer():
        tracer.call_python(call)
    else:
        call()


class CapturedLoop:
    """Runs `body` several times. It is captured only if it is pure and runs no user's code.

    Args:
        body: Keeps its state in tensors and arrays that it updates in place. It returns tensors by
            name, or None.

    Attributes:
        index: The iteration's index, as a 0-d tensor.
        outputs: What the latest iteration returned.
    """

    def __init__(self, body: Callable[[], Any], settings: Settings | None) -> None:
        self.body = body
        self.is_enabled = bool(
            settings and settings.device == "cpu" and is_native_enabled(settings)
        )
        self.counters = torch.zeros(2, dtype=torch.int64)
        self.index, self.count = self.counters
        self.counter_values = self.counters.numpy()
        self.outputs: Mapping[str, torch.Tensor] = {}
        self.program: NestableProgram | None = None
        self.earlier_guard: Guard | None = None
        self.iterations_before_trace, self.failure_count = ITERATIONS_BEFORE_CAPTURE, 0
        self.slice_length = 1

    def __call__(self, count: int | torch.Tensor) -> dict[str, torch.Tensor]:
        """Run `count` iterations, and return the outputs of the latest one ever run."""
        if isinstance(count, int) and count == 0:  # an enclosing loop need not wait for a program
            return dict(self.outputs)
        tracer = get_active_tracer()
        if tracer and tracer.is_loop_body and self.program and self.program.is_valid():
            self.index.zero_()
            self.count.fill_(count)
            self.program()
            return dict(self.outputs)
        if tracer:
            tracer.abandon()
        with suspend_tracing():
            end, self.counter_values[INDEX] = int(count), 0
            while self.counter_values[INDEX] < end:
                self._run_slice(end)
        return dict(self.outputs)

    def run_briefly(self) -> None:
        """Run until `break_loop`, for about SLICE_SECONDS at most. If not captured, run once."""
        self.counter_values[INDEX] = 0
        self._run_slice(MAX_ITERATIONS)

    def _run_slice(self, end: int) -> None:
        if self.program and not self.program.is_valid():
            self.program = None
            self._back_off()
        if self.program is None:
            self._run_iteration()
            self.counter_values[INDEX] += 1
            return
        start_index, start_time = int(self.counter_values[INDEX]), time.monotonic()
        self.counter_values[COUNT] = min(start_index + self.slice_length, end)
        with check_guards_once():
            self.program()
        factor = min(SLICE_SECONDS / max(time.monotonic() - start_time, 1e-9), 8)
        if factor < 1 or self.counter_values[INDEX] == start_index + self.slice_length:
            self.slice_length = max(int(self.slice_length * factor), 1)

    def _run_iteration(self) -> None:
        self.iterations_before_trace -= 1
        if not self.is_enabled or self.iterations_before_trace > 0:
            self.outputs = self.body() or {}
            return
        tracer = OperationTracer(MAX_TRACE_BYTES, is_loop_body=True)
        self.outputs = tracer.trace(self.body) or {}
        self.is_enabled = not tracer.call_trace.has_user_code
        guard = tracer.build_guard(self.body) if self.is_enabled else None
        earlier_guard, self.earlier_guard = self.earlier_guard, None
        if guard and earlier_guard is None:
            self.earlier_guard = guard  # if the next iteration leaves it valid, the body is pure
        elif guard and earlier_guard and earlier_guard.is_valid():
            with tracer.abandon_on_error():
                self.program = NestableProgram(self._lower(tracer), tracer, guard.is_valid)
            self.is_enabled = self.program is not None
        else:
            self._back_off()

    def _back_off(self) -> None:
        self.iterations_before_trace = ITERATIONS_BEFORE_CAPTURE << self.failure_count
        self.failure_count += 1

    def _lower(self, tracer: OperationTracer) -> native.Program:
        outputs = self.outputs.values()
        operations = prune_operations(tracer.operations, outputs)
        body = native.lower_trace(operations, outputs, make_step, is_exact=True)
        repeat = Operation(native.Repeat(body, self.counters), (), {}, None, set(), set(), set())
        tracer.varying_memory.add(self.counters.data_ptr())
        return native.lower_trace([repeat], [], make_step)
