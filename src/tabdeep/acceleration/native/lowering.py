"""From a list of traced operations to a program."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from tabdeep.acceleration.native.allocation import Arena, allocate_temporaries
from tabdeep.acceleration.native.builder import DTYPE_CODES, Builder, UnsupportedOperation, require
from tabdeep.acceleration.native.calls import OpaqueCall, emit_callback
from tabdeep.acceleration.native.optimization import optimize_instructions
from tabdeep.acceleration.native.program import Program
from tabdeep.acceleration.native.rules import apply_rule
from tabdeep.acceleration.native.scheduling import schedule_instructions
from tabdeep.acceleration.native.storage import get_storages, get_tensors

# On floats, these move values or round once, so their kernels give PyTorch's bits.
_EXACT_OPERATIONS = {
    *(
        "clone",
        "_to_copy",
        "copy",
        "cat",
        "stack",
        "repeat",
        "flip",
        "roll",
        "where",
        "masked_fill",
    ),
    *("empty", "empty_like", "new_empty", "zero", "zeros", "zeros_like", "new_zeros", "ones"),
    *("ones_like", "new_ones", "fill", "full", "full_like", "scalar_tensor", "embedding", "gather"),
    *("index", "index_select", "index_copy", "index_fill", "add", "sub", "rsub", "mul", "div"),
    *("neg", "abs", "clamp", "clamp_min", "clamp_max", "eq", "ne", "lt", "le", "gt", "ge"),
}


class Operation(Protocol):
    """One call of an ATen overload or an `OpaqueCall`, with the tensors that it was traced with."""

    @property
    def function(self) -> Any: ...
    @property
    def args(self) -> Any: ...
    @property
    def kwargs(self) -> dict[str, Any]: ...
    @property
    def result(self) -> Any: ...


@torch.no_grad()
def lower_trace(
    operations: Iterable[Operation],
    outputs: Iterable[Tensor],
    make_fallback: Callable[[Any], Callable[[], Any]],
    arena: Arena | None = None,
    is_exact: bool = False,
) -> Program:
    """Return the program that repeats `operations`. Lowering changes no tensor's values.

    Args:
        outputs: Of the tensors that the operations create, those that a call must update. The
            others move to scratch memory.
        make_fallback: For an operation that has no kernel, returns a function that repeats it with
            PyTorch, into the memory of its traced result.
        arena: Scratch memory to share with programs that never run at the same time.
        is_exact: Whether to fall back wherever a kernel could round differently from PyTorch.

    Raises:
        UnsupportedOperation: An operation computes a sparse tensor.
    """
    builder, fallback_names = Builder(), []
    fallback_steps: list[Callable[[], Any]] = []  # those of the last instruction
    fallback_position = -1
    operations = list(operations)  # keeps every traced address distinct while lowering
    for operation in operations:
        builder.operation_name = _get_name(operation)
        if isinstance(operation.function, OpaqueCall):
            _pin_storages(builder, operation.args)
            operation.function.emit(builder)
        elif (is_exact and not _is_exact(operation)) or not _emit_native(builder, operation):
            if any(tensor.is_sparse for tensor in get_tensors(operation.result)):
                raise UnsupportedOperation(f"{operation.function} reallocates its sparse result.")
            _pin_storages(builder, (operation.args, operation.kwargs, operation.result))
            if fallback_position != len(builder.instructions):
                fallback_steps = []
                emit_callback(builder, partial(run_steps, fallback_steps))
                fallback_position = len(builder.instructions)
            fallback_steps.append(make_fallback(operation))
            fallback_names.append(builder.operation_name)
    _pin_storages(builder, list(outputs))
    stages = schedule_instructions(optimize_instructions(builder.instructions))
    scratch = allocate_temporaries(stages, arena or Arena())
    external = [s for address, s in builder.storages.items() if address not in builder.temporaries]
    storages = [*external, scratch.untyped_storage()]
    return Program(stages, storages, builder.subprograms, fallback_names)


def run_steps(steps: list[Callable[[], Any]]) -> None:
    with torch.inference_mode():
        for step in steps:
            step()


def _get_name(operation: Operation) -> str:
    function = operation.function
    return type(function).__name__ if isinstance(function, OpaqueCall) else str(function)


def _pin_storages(builder: Builder, values: Any) -> None:
    for storage in get_storages(values).values():
        builder.pin_storage(storage)


def _is_exact(operation: Operation) -> bool:
    name = operation.function.overloadpacket.__name__.removesuffix("_").removeprefix("_foreach_")
    is_scaled = name in ("add", "sub", "rsub") and len(operation.args) > 2
    if name in _EXACT_OPERATIONS:
        return not (is_scaled or operation.kwargs.keys() & {"alpha", "rounding_mode"})
    tensors = get_tensors((operation.args, operation.result))
    return not any(tensor.is_floating_point() for tensor in tensors)


def _emit_native(builder: Builder, operation: Operation) -> bool:
    instruction_count, inputs = len(builder.instructions), (operation.args, operation.kwargs)
    try:
        for tensor in get_tensors((inputs, operation.result)):
            require(tensor.is_cpu and tensor.dtype in DTYPE_CODES and not tensor.is_neg())
            # The one sparse operation is SGD's, which adds a sparse gradient to dense weights.
            is_gradient = tensor.is_sparse and builder.operation_name == "aten.add_.Tensor"
            require(tensor.layout == torch.strided or is_gradient)
        input_storages = get_storages(inputs)
        for address, storage in get_storages(operation.result).items():
            if address not in input_storages and address not in builder.storages:
                builder.mark_temporary(storage)
        apply_rule(builder, operation.function, operation.args, operation.kwargs, operation.result)
    except UnsupportedOperation:
        del builder.instructions[instruction_count:]
        return False
    return True
