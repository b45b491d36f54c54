"""Running a function of tensors without its Python, by replaying its PyTorch calls.

A replay runs the same operations in the same order, so it gives the same bits. It skips TensorDict,
`nn.Module` and autograd, which are most of a small update's time. It is used only while the Python
values that the function reads are unchanged, and never for a function with side effects in Python
or one that takes values out of tensors.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

import torch

from tabdeep.acceleration.guard import Guard
from tabdeep.acceleration.native import run_steps
from tabdeep.acceleration.replay import make_steps, prune_operations
from tabdeep.acceleration.tracing import OperationTracer
from tabdeep.jit.kernel import get_active_tracer
from tabdeep.utils.tensor_batch import TensorBatch

Function = Callable[[TensorBatch], TensorBatch]

# Tracing costs about as much as this many eager calls, so rare shapes are not captured.
CALLS_BEFORE_CAPTURE = 16
MAX_GRAPHS = 3
# A graph that has served this many calls has amortized the next attempt.
CALLS_TO_RESET_BACKOFF = 256
# Past this, arithmetic outweighs the overhead that a replay removes, and memory is better freed.
MAX_TRACE_BYTES = {"cpu": 32 * 2**20, "cuda": 512 * 2**20}


class CapturedGraph:
    """Copies its inputs to the traced ones, `slots`, and calls `run`, which updates `outputs`."""

    def __init__(
        self, slots: TensorBatch, run: Callable[[], None], outputs: TensorBatch, guard: Guard
    ) -> None:
        self.slots, self.run, self.outputs = list(slots.values()), run, outputs
        self.guard, self.call_count = guard, 0

    def __call__(self, inputs: TensorBatch) -> TensorBatch:
        self.call_count += 1
        torch._foreach_copy_(self.slots, list(inputs.values()))
        self.run()
        return self.outputs


def get_signature(inputs: TensorBatch) -> tuple:
    return tuple([(key, tensor.shape, tensor.dtype) for key, tensor in inputs.items()])


def trace_function(
    function: Function, inputs: TensorBatch, tracer: OperationTracer
) -> tuple[TensorBatch, TensorBatch]:
    """Call `function` on contiguous copies of `inputs`. Return the copies and the outputs."""
    slots = {
        key: tensor.clone(memory_format=torch.contiguous_format) for key, tensor in inputs.items()
    }
    versions = {key: slot._version for key, slot in slots.items()}
    outputs = tracer.trace(function, dict(slots))
    for key, slot in slots.items():
        if slot._version != versions[key]:  # the caller may rely on a change in place
            inputs[key].copy_(slot)
            tracer.abandon()
    return slots, outputs


class CapturedFunction:
    """Calls `function`, through a graph for each signature of the inputs that recurs.

    The tensors that it returns may be overwritten by the next call.
    """

    def __init__(self, function: Function, capture: bool = True) -> None:
        self.function, self.capture = function, capture
        self.calls: Counter[tuple] = Counter()  # eager calls since the last attempt to capture
        self.failures: Counter[tuple] = Counter()  # each doubles the calls before the next attempt
        self.guards: dict[tuple, Guard | None] = {}  # from the first of an attempt's two traces
        self.graphs: dict[tuple, CapturedGraph] = {}

    def __call__(self, inputs: TensorBatch) -> TensorBatch:
        if tracer := get_active_tracer():
            tracer.abandon()
        if tracer or any(tensor.is_sparse for tensor in inputs.values()):
            return self._call_eagerly(inputs)
        signature = get_signature(inputs)
        if graph := self.graphs.get(signature):
            if graph.guard.is_valid():
                return graph(inputs)
            del self.graphs[signature]
            is_amortized = graph.call_count >= CALLS_TO_RESET_BACKOFF
            self.failures[signature] = 0 if is_amortized else self.failures[signature] + 1
        self.calls[signature] += 1
        remaining = (CALLS_BEFORE_CAPTURE << self.failures[signature]) - self.calls[signature]
        if self.capture and remaining <= 1:
            return self._trace(signature, inputs, is_second=remaining == 0)
        return self._call_eagerly(inputs)

    def _call_eagerly(self, inputs: TensorBatch) -> TensorBatch:
        """A graph's inputs are contiguous, and the layout can change how PyTorch rounds."""
        return self.function(
            {key: value if value.is_sparse else value.contiguous() for key, value in inputs.items()}
        )

    def _trace(self, signature: tuple, inputs: TensorBatch, is_second: bool) -> TensorBatch:
        """The second trace is kept if the guard of the first still holds: the call is pure."""
        tracer = OperationTracer(MAX_TRACE_BYTES[next(iter(inputs.values())).device.type])
        slots, outputs = trace_function(self.function, inputs, tracer)
        earlier_guard, guard = self.guards.pop(signature, None), tracer.build_guard(self.function)
        if not is_second:
            self.guards[signature] = guard
            return outputs
        self.calls[signature] = 0
        if guard and earlier_guard and earlier_guard.is_valid():
            if len(self.graphs) == MAX_GRAPHS:
                del self.graphs[next(iter(self.graphs))]
            with tracer.abandon_on_error():
                steps = make_steps(prune_operations(tracer.operations, outputs.values()))
                run = partial(run_steps, steps)
                self.graphs[signature] = CapturedGraph(slots, run, outputs, guard)
        if signature not in self.graphs:
            self.failures[signature] += 1
        return outputs
