"""From a trace to the PyTorch calls that repeat it, with the same bits."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from tabdeep.acceleration.native import OpaqueCall, run_steps
from tabdeep.acceleration.native.storage import get_storages, get_tensors
from tabdeep.acceleration.tracing import Operation

Step = Callable[[], Any]

# `torch.add` runs the same kernel as `aten.add`, with half the overhead.
BINDINGS = [getattr(torch._C, name) for name in ("_VariableFunctions", "_nn", "_linalg")]


def prune_operations(
    operations: list[Operation], outputs: Iterable[torch.Tensor]
) -> list[Operation]:
    """Keep those that update `outputs`, or anything that existed before the traced call."""
    return _remove_unused(_remove_constants(operations), set(get_storages(list(outputs))))


def _remove_constants(operations: list[Operation]) -> list[Operation]:
    """A result that is always the same is still in memory."""
    changed = {address for operation in operations for address in operation.changes}
    constant: set[int] = set()
    varying = []
    for operation in operations:
        is_overwritten = (operation.creates | operation.changes) & changed
        if operation.reads <= constant and not is_overwritten and not operation.has_side_effect:
            constant |= operation.creates
        else:
            varying.append(operation)
    return varying


def _remove_unused(operations: list[Operation], required: set[int]) -> list[Operation]:
    """Nothing reads some results, such as a loss's unlogged statistics."""
    temporary = {address for operation in operations for address in operation.creates}
    used = []
    for operation in reversed(operations):
        is_persistent = operation.changes - temporary or operation.has_side_effect
        if is_persistent or (operation.creates | operation.changes) & required:
            required |= operation.reads
            used.append(operation)
    return used[::-1]


def make_steps(operations: list[Operation]) -> list[Step]:
    steps = [make_step(operation) for operation in operations]
    # A CUDA graph would freeze whatever is read from the CPU, such as a schedule's value.
    tensors = get_tensors([operation[1:4] for operation in operations])
    is_cuda = tensors and all(tensor.is_cuda for tensor in tensors)
    return [_CudaGraph(steps)] if is_cuda else steps


class _CudaGraph:
    """Many steps as one launch."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps  # they own the memory that the graph points to
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
            run_steps(steps)

    def __call__(self) -> None:
        self.graph.replay()


def make_step(operation: Operation) -> Step:
    """Return the fastest call that repeats `operation` into the memory of its traced result."""
    if isinstance(operation.function, OpaqueCall):
        return operation.function  # type: ignore[return-value]
    args, kwargs, result = operation[1:4]
    name = operation.function.overloadpacket.__name__
    if name in ("_to_copy", "clone"):
        return partial(result.copy_, args[0])
    if not operation.creates:
        # A tensor's methods take no `None` where the schema does.
        is_plain = not any(leaf is None for leaf in tree_leaves(args))
        method = getattr(torch._C.TensorBase, name, None) if is_plain else None
        return partial(method or operation.function, *args, **kwargs)
    compute = partial(operation.function, *args, **kwargs)
    if not (operation.changes or operation.has_side_effect):  # a trial would repeat the effects
        variants = [(getattr(module, name, None), "out") for module in BINDINGS]
        variants.append(
            (getattr(operation.function.overloadpacket, "grad_input", None), "grad_input")
        )
        for variant, keyword in variants:
            if variant and _writes_same_bits(partial(variant, *args, **kwargs), keyword, compute):
                return partial(variant, *args, **kwargs, **{keyword: result})
    if isinstance(result, torch.Tensor):
        return lambda: result.copy_(compute())
    return lambda: torch._foreach_copy_(get_tensors(result), get_tensors(compute()))


def _writes_same_bits(call: Callable[..., Any], keyword: str, compute: Step) -> bool:
    """Whether `call` puts the result of `compute` into the tensors under `keyword`, in place."""
    try:
        expected = compute()
        actual = tree_map_only(torch.Tensor, torch.empty_like, expected)
        addresses = list(get_storages(actual))
        with warnings.catch_warnings(action="ignore"):  # some kernels resize their output
            call(**{keyword: actual})
        pairs = zip(get_tensors(actual), get_tensors(expected), strict=True)
        return list(get_storages(actual)) == addresses and all(torch.equal(*pair) for pair in pairs)
    except (TypeError, IndexError, RuntimeError):
        return False
