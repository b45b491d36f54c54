"""Compiling scalar Python with numba, so that the code and constants in memory are what runs.

Numba freezes a function's globals when it first compiles it, and its disk cache watches only one
file. Here a kernel is compiled from a snapshot of all that it reads, and cached under its digest.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

from numba.core import event

from tabdeep.jit.disk_cache import enable_disk_cache
from tabdeep.jit.kernel import Kernel
from tabdeep.jit.snapshot import Snapshotter, compile_function, is_compiled
from tabdeep.utils import clock

__all__ = [
    "Kernel",
    "compiled",
    "get_cached_kernel",
    "is_compiled",
    "notify_first_compilation",
    "snapshot_dynamics",
]

Function = TypeVar("Function", bound=Callable[..., Any])
# `_nrt=False` drops reference counting, which dominates the time of a small step. As a result,
# compiled code cannot allocate arrays: it writes to those in its arguments.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "forceinline": True, "_nrt": False}


def compiled(function: Function) -> Function:
    """Mark a function that other compiled functions may call."""
    return compile_function(function, _OPTIONS)


@cache
def get_cached_kernel(function: Callable[..., Any], dynamics: ModuleType | None = None) -> Kernel:
    """Return the disk-cached form of a `compiled` function, for calling from Python.

    Args:
        function: The function. Its array arguments may be given as CPU tensors.
        dynamics: A result of `snapshot_dynamics`. It replaces the global `dynamics = None` in
            `function` and in its callees.
    """
    return _make_kernel(Snapshotter(dynamics).copy_function(function))


@cache
def _make_kernel(copy: Any) -> Kernel:
    # Inlined into its wrapper, the function would be optimized and compiled twice.
    options = copy.targetoptions | {"no_cpython_wrapper": False, "forceinline": False}
    dispatcher = compile_function(copy.py_func, options | {"locals": getattr(copy, "locals", {})})
    enable_disk_cache(dispatcher)
    return Kernel(dispatcher)


def snapshot_dynamics(functions: Mapping[str, Any]) -> ModuleType:
    """Return a module of bounds-checked copies of `functions`, with the values that they read now.

    Equal code and values give the same module, whose `digest` identifies them across processes.
    """
    snapshotter = Snapshotter(boundscheck=True)
    copies = tuple((name, snapshotter.copy_function(value)) for name, value in functions.items())
    return _make_module(snapshotter.compute_digest(copies), copies)


@cache
def _make_module(digest: str, functions: tuple[tuple[str, Any], ...]) -> ModuleType:
    module = ModuleType("dynamics")
    vars(module).update(functions, digest=digest)
    return module


class _FirstCompilationListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self.pending_callbacks = [callback]

    def on_start(self, event: Any) -> None:
        while self.pending_callbacks:
            self.pending_callbacks.pop()()

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def notify_first_compilation(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` when the block first compiles a function that is not in the disk cache."""
    with event.install_listener("numba:compile", _FirstCompilationListener(callback)):
        yield


class _ClockPausingListener(event.Listener):
    def on_start(self, event: Any) -> None:
        clock.pause()

    def on_end(self, event: Any) -> None:
        clock.resume()


# Numba holds this lock while it compiles, and while it loads from the cache.
event.register("numba:compiler_lock", _ClockPausingListener())
