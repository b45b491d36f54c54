"""The entry point from Python into a compiled function, which a tracer can intercept."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


class _ThreadState(threading.local):
    tracer: Any = None


_state = _ThreadState()


class Kernel:
    """Calls a numba dispatcher, and has its attributes.

    A CPU tensor is passed as an array on the same memory, or by value if it has no dimensions.
    """

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def __call__(self, *arguments: Any) -> Any:
        if _state.tracer is not None:
            return _state.tracer.call_kernel(self, arguments)
        return self.dispatcher(*map(convert_argument, arguments))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "dispatcher"), name)


def convert_argument(value: Any) -> Any:
    """Tensors are recognized by their `numpy` method, as this package must not import torch."""
    if not hasattr(value, "numpy"):
        return value
    array = (value.detach() if value.requires_grad else value).numpy()
    return array if array.ndim else array[()]


def get_active_tracer() -> Any:
    """The `OperationTracer` that records this thread's kernel calls, or None."""
    return _state.tracer


@contextmanager
def set_active_tracer(tracer: Any) -> Iterator[None]:
    previous, _state.tracer = _state.tracer, tracer
    try:
        yield
    finally:
        _state.tracer = previous


@contextmanager
def translate_errors_with(make_context: Callable[[], AbstractContextManager]) -> Iterator[None]:
    """`with make_context():` around kernel calls. A replay skips Python, but applies it too."""
    contexts = [] if _state.tracer is None else _state.tracer.error_contexts
    contexts.append(make_context)
    try:
        with make_context():
            yield
    finally:
        contexts.pop()
