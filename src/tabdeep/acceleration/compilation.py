"""Running a function of tensors in the native executor.

The executor rounds differently from PyTorch. For an exact resume it must therefore take every call
from the first, so a traced call is rolled back and run again as a program.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType
from typing import Any

import torch
from numba import config

from tabdeep.acceleration import native
from tabdeep.acceleration.capture import (
    CapturedFunction,
    CapturedGraph,
    Function,
    get_signature,
    trace_function,
)
from tabdeep.acceleration.guard import Guard
from tabdeep.acceleration.guard_builder import build_static_guard
from tabdeep.acceleration.native.storage import get_tensors
from tabdeep.acceleration.replay import make_step, prune_operations
from tabdeep.acceleration.rollback import Rollback
from tabdeep.acceleration.tracing import OperationTracer, suspend_tracing
from tabdeep.config import Settings
from tabdeep.jit.kernel import get_active_tracer
from tabdeep.utils.tensor_batch import TensorBatch

MAX_TRACE_BYTES = 512 * 2**20
MAX_GRAPHS = 32
# In units of one eager call. A function whose guard fails often is left to PyTorch.
RETRACE_COST, MAX_RETRACE_DEBT = 32, 4 * 32

_created_functions: ContextVar[list["CompiledFunction"]] = ContextVar("created_functions")
_checked_graphs: ContextVar[set[CapturedGraph]] = ContextVar("checked_graphs")


def is_native_enabled(settings: Settings | None) -> bool:
    has_jit = not config.DISABLE_JIT  # type: ignore[attr-defined]
    return bool(settings and settings.capture and settings.compile and has_jit)


def accelerate(function: Function, settings: Settings | None) -> Function:
    """Wrap `function` as `compile` and `capture` say. Without `settings`, it is only captured."""
    if is_native_enabled(settings):
        return CompiledFunction(function)
    return CapturedFunction(function, settings is None or settings.capture)


@contextmanager
def collect_compiled_functions() -> Iterator[list["CompiledFunction"]]:
    """Yield the list of those created in the block, so that their `retrace_debt` can be saved."""
    token = _created_functions.set([])
    try:
        yield _created_functions.get()
    finally:
        _created_functions.reset(token)


@contextmanager
def check_guards_once() -> Iterator[None]:
    """For a captured loop's callbacks. Its nested programs are also checked once for each slice."""
    token = _checked_graphs.set(set())
    try:
        yield
    finally:
        _checked_graphs.reset(token)


class NestableProgram:
    """A program, and what the trace of a loop body that calls it must take over from its trace."""

    def __init__(
        self, program: native.Program, tracer: OperationTracer, is_valid: Callable[[], bool]
    ) -> None:
        self.program, self.is_valid = program, is_valid
        self.scalar_reads, self.varying_arrays = tracer.scalar_reads, tracer.varying_arrays
        self.callback_owners = tracer.callback_owners
        # The addresses of freed temporaries may be reused by other tensors.
        held_addresses = {storage.data_ptr() for storage in program.storages}
        self.varying_memory = tracer.varying_memory - (tracer.created_memory - held_addresses)

    def __call__(self) -> None:
        if (tracer := get_active_tracer()) is None:
            self.program()
            return
        with suspend_tracing():
            self.program()
        tracer.record_call(native.ProgramCall(self.program))
        if self.is_valid not in tracer.nested_checks:
            tracer.nested_checks.append(self.is_valid)
            tracer.scalar_reads += self.scalar_reads
            tracer.varying_memory |= self.varying_memory
            tracer.varying_arrays += self.varying_arrays
            tracer.callback_owners += self.callback_owners


class CompiledFunction:
    """Calls `function` through a program for each signature of the inputs, under a guard.

    An impure function, or one that uses a GPU or bfloat16, runs as `CapturedFunction` runs it. The
    tensors that it returns may be overwritten by the next call.

    Attributes:
        retrace_debt: The recent cost of failed guards. Past the maximum, PyTorch runs all calls.
    """

    def __init__(self, function: Function) -> None:
        self.function, self.fallback = function, CapturedFunction(function)
        self.graphs: dict[tuple, CapturedGraph] = {}
        self.unsupported_signatures: set[tuple] = set()
        self.retrace_debt = 0
        self.arena = native.Arena()
        self.guard, self.guarded_code = Guard(), set[CodeType]()  # of the latest trace
        _created_functions.get([]).append(self)

    def __call__(self, inputs: TensorBatch) -> TensorBatch:
        signature, tracer = get_signature(inputs), get_active_tracer()
        graph = self.graphs.get(signature)
        if tracer is None:
            return self._call(signature, graph, inputs)
        with suspend_tracing():
            if not (tracer.is_loop_body and graph and graph.guard.is_valid()):
                tracer.abandon()
                return self._call(signature, graph, inputs)
        return graph(inputs)

    def _call(self, signature: tuple, graph: CapturedGraph | None, inputs: TensorBatch) -> Any:
        checked_graphs = _checked_graphs.get(set())
        if graph and (graph in checked_graphs or graph.guard.is_valid()):
            checked_graphs.add(graph)
            self.retrace_debt = max(self.retrace_debt - 1, 0)
            return graph(inputs)
        if graph:
            self._add_debt(RETRACE_COST)
        is_supported = all(value.is_cpu and not value.is_sparse for value in inputs.values())
        if self.retrace_debt > MAX_RETRACE_DEBT or signature in self.unsupported_signatures:
            is_supported = False
        return self._compile(signature, inputs) if is_supported else self.fallback(inputs)

    def _add_debt(self, cost: int) -> None:
        self.retrace_debt += cost
        if self.retrace_debt > MAX_RETRACE_DEBT:
            self.graphs = {}

    def _compile(self, signature: tuple, inputs: TensorBatch) -> TensorBatch:
        # Side effects show as a change in a guard from before the call. A static one is slow.
        is_reused = bool(self.guarded_code) and self.guard.is_valid()
        rollback = Rollback()
        tracer, guard_before = OperationTracer(MAX_TRACE_BYTES, rollback), self.guard
        with tracer.abandon_on_error():
            guard_before = self.guard if is_reused else build_static_guard(self.function)
        slots, outputs = trace_function(self.function, inputs, tracer)
        guard, code = tracer.build_guard(self.function), tracer.call_trace.checked_code
        is_covered = not is_reused or code <= self.guarded_code
        if not (guard and guard.is_valid() and is_covered and _is_unchanged(guard_before, tracer)):
            self._add_debt(MAX_RETRACE_DEBT + 1)
            return outputs
        self.guard, self.guarded_code = (
            (guard_before, self.guarded_code) if is_reused else (guard, code)
        )
        program = self._lower(tracer, outputs)
        if program is None:
            self.unsupported_signatures.add(signature)
            return outputs
        if not self.graphs and tracer.call_trace.has_user_code:
            # After a resume, this trace takes the place of one that a failed guard would cause.
            self.retrace_debt = min(self.retrace_debt + RETRACE_COST, MAX_RETRACE_DEBT + 1)
        if len(self.graphs) == MAX_GRAPHS:
            del self.graphs[next(iter(self.graphs))]
        run = NestableProgram(program, tracer, lambda: bool(self.graphs) and guard.is_valid())
        self.graphs[signature] = CapturedGraph(slots, run, outputs, guard)
        rollback.restore()
        return self.graphs[signature](inputs)

    def _lower(self, tracer: OperationTracer, outputs: TensorBatch) -> native.Program | None:
        with tracer.abandon_on_error():
            operations = prune_operations(tracer.operations, outputs.values())
            tensors = get_tensors([operation[1:4] for operation in operations])
            if all(tensor.is_cpu and tensor.dtype != torch.bfloat16 for tensor in tensors):
                return native.lower_trace(operations, outputs.values(), make_step, self.arena)
        return None


def _is_unchanged(guard: Guard, tracer: OperationTracer) -> bool:
    """Whether the traced call left the Python values in a static `guard` as they were."""
    large_arrays = [array for array, content in guard.array_contents if content is None]
    guard.release_arrays([*tracer.varying_arrays, *large_arrays])
    return guard.is_valid()
