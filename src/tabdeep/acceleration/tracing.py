"""Recording the tensor operations and kernel calls of one call, so that they can be replayed.

The tracer keeps every tensor of that call, and a replay writes each result into the memory that it
had then. So views need no replaying, and nothing is allocated.
"""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import _python_dispatch

from tabdeep.acceleration.call_trace import CallTrace
from tabdeep.acceleration.guard import Guard
from tabdeep.acceleration.guard_builder import build_guard
from tabdeep.acceleration.native import KernelCall, OpaqueCall, PythonCall
from tabdeep.acceleration.native.storage import get_storages, get_tensors
from tabdeep.acceleration.rollback import Rollback
from tabdeep.jit.kernel import Kernel, get_active_tracer, set_active_tracer

aten = torch.ops.aten

MAX_OPERATIONS = 4_096
# These read the shape of their tensor argument, and not its values.
SHAPE_ONLY = {aten.ones_like, aten.zeros_like, aten.new_zeros, aten.new_ones, aten.new_empty}
DATA_DEPENDENT_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
IN_PLACE_VIEWS = {aten.squeeze_, aten.unsqueeze_, aten.t_, aten.transpose_}
# TorchRL's functions that read a tensor's value only to assert that it is finite.
VALIDATORS = {"PPOLoss._get_entropy"}
_DISPATCH_MODULES = {__name__, "torch._compile", "torch._dynamo.eval_frame"}


class Operation(NamedTuple):
    function: Any  # an ATen overload or an `OpaqueCall`
    args: Any
    kwargs: dict[str, Any]
    result: Any
    reads: set[int]  # storages, by address
    creates: set[int]
    changes: set[int]

    @property
    def has_side_effect(self) -> bool:
        """Whether it may change something other than `changes`, such as an RNG."""
        function = self.function
        return (
            isinstance(function, OpaqueCall) or torch.Tag.nondeterministic_seeded in function.tags
        )


class OperationTracer(_python_dispatch.TorchDispatchMode):
    """Records one call, which runs as it otherwise would.

    Args:
        max_bytes: The trace is abandoned when the tensors that it holds exceed this.
        rollback: Receives all memory before the call first changes it.
        is_loop_body: Whether calls of programs and of `call_python` may be recorded.
    """

    def __init__(
        self, max_bytes: int, rollback: Rollback | None = None, is_loop_body: bool = False
    ) -> None:
        super().__init__()
        self.remaining_bytes, self.rollback, self.is_loop_body = max_bytes, rollback, is_loop_body
        self.operations: list[Operation] = []
        self.call_trace = CallTrace()
        self.is_abandoned = False
        self.created_memory: set[int] = set()
        self.varying_memory: set[int] = set()
        self.scalar_reads: list[tuple[torch.Tensor, Any]] = []  # each tensor, and its `item()`
        self.kernel_arrays: list[np.ndarray] = []  # those that this call passed to kernels
        self.varying_arrays: list[np.ndarray] = []  # also those of callbacks and nested programs
        self.callback_owners: list[Any] = []
        self.nested_checks: list[Callable[[], bool]] = []
        self.error_contexts: list[Any] = []

    def trace(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self.abandon_on_error():
            _check_dispatch_modes()
            self.varying_memory.update(get_storages(arguments))
        if self.is_abandoned:
            return function(*arguments)
        with self, set_active_tracer(self), self.call_trace:
            return function(*arguments)

    @property
    def is_repeatable(self) -> bool:
        """Whether Python would issue the same operations again, given the same `scalar_reads`."""
        read_memory = get_storages([tensor for tensor, _ in self.scalar_reads])
        return not self.is_abandoned and self.varying_memory.isdisjoint(read_memory)

    def abandon(self) -> None:
        self.is_abandoned, self.operations, self.rollback = True, [], None

    @contextmanager
    def abandon_on_error(self) -> Iterator[None]:
        """For recording and lowering, which use private parts of torch that a release may change.

        The traced call itself must stay outside the block, so that its errors reach the caller.
        """
        try:
            yield
        except Exception as error:
            self.abandon()
            log_tracing_failure(repr(error))

    def build_guard(self, function: Callable[..., Any]) -> Guard | None:
        """Return a guard on the Python values that the traced `function` read, if it has one."""
        with self.abandon_on_error():
            return self._build_guard(function) if self.is_repeatable else None
        return None

    def _build_guard(self, function: Callable[..., Any]) -> Guard | None:
        guard = build_guard(function, self.call_trace, self.callback_owners)
        # An array that the call created was computed by NumPy, which a replay would omit.
        if guard is None or not guard.holds_arrays(self.kernel_arrays):
            return None
        guard.release_arrays(self.varying_arrays)
        guard.add_scalar_reads(self.scalar_reads)
        guard.checks += self.nested_checks
        return guard

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        trace_function = sys.gettrace()
        sys.settrace(None)
        try:
            return self._call_operation(function, args, kwargs or {})
        finally:
            sys.settrace(trace_function)

    def _call_operation(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if function is aten.lift_fresh.default:
            function = aten.clone.default  # a `torch.tensor(...)` must be created again each time
        changed = None
        with self.abandon_on_error():
            if not (self.is_abandoned or function.is_view):
                changed = _get_changed_arguments(function, args, kwargs)
                self._save_for_rollback([*changed, kwargs.get("generator")])
        result = function(*args, **kwargs)
        if changed is not None:
            with self.abandon_on_error():
                self._inspect_operation(function, args, kwargs, result, changed)
        return result

    def _inspect_operation(
        self, function: Any, args: Any, kwargs: dict[str, Any], result: Any, changed: list[Any]
    ) -> None:
        if function is aten._local_scalar_dense.default:
            if not (result is True and _get_caller_name() in VALIDATORS):
                self.scalar_reads.append((args[0], result))
        elif function.overloadpacket in IN_PLACE_VIEWS:
            if not get_storages(result).keys() <= self.created_memory:
                self.abandon()
        elif not _is_repeatable(function, args):
            self.abandon()
        else:
            self._record_operation(function, args, kwargs, result, set(get_storages(changed)))

    def _record_operation(
        self, function: Any, args: Any, kwargs: dict[str, Any], result: Any, changed: set[int]
    ) -> None:
        inputs, results = get_storages((args, kwargs)), get_storages(result)
        created = results.keys() - inputs.keys()
        self.remaining_bytes -= sum(results[address].nbytes() for address in created)
        self.created_memory |= created
        if (created or changed) and any(tensor.is_sparse for tensor in get_tensors(result)):
            self.abandon()  # a computed sparse tensor is reallocated in each call
        elif created or changed:
            reads = set() if function.overloadpacket in SHAPE_ONLY else set(inputs)
            args, kwargs, result = _detach_tensors((args, kwargs, result))
            self._append(Operation(function, args, kwargs, result, reads, created, changed))

    def _append(self, operation: Operation) -> None:
        self.varying_memory.update(operation.creates, operation.changes)
        self.operations.append(operation)
        if self.is_abandoned or self.remaining_bytes < 0 or len(self.operations) > MAX_OPERATIONS:
            self.abandon()

    def _save_for_rollback(self, values: Iterable[Any]) -> None:
        if self.rollback:
            self.rollback.save(values, self.created_memory)

    def record_call(self, call: OpaqueCall, tensors: Any = ()) -> None:
        """Record a call that may read and change `tensors`."""
        memory = set(get_storages(tensors))
        self._append(Operation(call, get_tensors(tensors), {}, None, memory, set(), memory))

    def call_kernel(self, kernel: Kernel, arguments: tuple) -> Any:
        with suspend_tracing():
            arrays = _get_arrays(arguments)
            self._save_for_rollback([*get_tensors(arguments), *arrays])
            result = kernel(*arguments)
            # A user's Python could read the kernel's arrays, which would then not be guarded.
            is_users = not kernel.py_func.__module__.startswith("tabdeep.")
            if result is not None or (arrays and is_users):
                self.abandon()
            self.kernel_arrays += arrays
            self.varying_arrays += arrays
            self.record_call(KernelCall(kernel, arguments, tuple(self.error_contexts)), arguments)
        return result

    def call_python(self, call: PythonCall) -> None:
        with suspend_tracing():
            call()
            if not self.is_loop_body:
                self.abandon()
            if hasattr(owner := getattr(call.function, "__self__", None), "__dict__"):
                self.callback_owners.append(owner)
                self.varying_arrays += _get_arrays(tuple(vars(owner).values()))
            self.varying_arrays += _get_arrays(tuple(call.arguments))
            self.record_call(call, [call.arguments, call.condition])


@contextmanager
def suspend_tracing() -> Iterator[None]:
    """Hide the block from the active tracer, if there is one."""
    with ExitStack() as stack:
        if get_active_tracer() is not None:
            stack.callback(sys.settrace, sys.gettrace())
            sys.settrace(None)
            stack.enter_context(set_active_tracer(None))
            stack.enter_context(_python_dispatch._disable_current_modes())
        yield


@cache
def log_tracing_failure(error: str) -> None:
    logging.getLogger("tabdeep").warning(
        "Tracing failed with torch %s: %s. Training goes on eagerly in PyTorch, which is slower.",
        torch.__version__, error,
    )  # fmt: skip


def _check_dispatch_modes() -> None:
    """Use them once on their own: inside a traced call, their errors would end the run."""
    with suspend_tracing(), OperationTracer(0) as tracer, set_active_tracer(tracer):
        torch.empty(0)
        with suspend_tracing():
            pass


def _is_repeatable(function: Any, args: Any) -> bool:
    if function is aten.index.Tensor:  # only a mask makes its shape depend on data
        return all(index.itemsize > 1 for index in get_tensors(args[1]))
    if torch.Tag.inplace_view in function.tags or "batch_norm" in function.name():
        return False  # batch_norm's schema omits what it changes
    return DATA_DEPENDENT_TAGS.isdisjoint(function.tags)


def _detach_tensors(value: Any) -> Any:
    """An alias keeps the shape that the tensor has now, which `squeeze_` may change later."""
    if isinstance(value, torch.Tensor):
        return value.detach()
    if type(value) is dict:
        return {key: _detach_tensors(item) for key, item in value.items()}
    return type(value)(map(_detach_tensors, value)) if type(value) in (list, tuple) else value


def _get_arrays(value: Any) -> list[np.ndarray]:
    if isinstance(value, tuple):
        return [array for item in value for array in _get_arrays(item)]
    return [value] if isinstance(value, np.ndarray) else []


def _get_caller_name() -> str:
    """The Python function that issued the operation being dispatched."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in _DISPATCH_MODULES:
        frame = frame.f_back
    return frame.f_code.co_qualname


def _get_changed_arguments(function: Any, args: Any, kwargs: dict[str, Any]) -> list[torch.Tensor]:
    if not function._schema.is_mutable:
        return []
    schema = function._schema.arguments
    values = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
    return get_tensors([values.get(argument.name) for argument in schema if argument.is_write])
