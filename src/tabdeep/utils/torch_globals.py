"""Torch's process-wide state: the thread count, the current GPU and the global generators."""

import gc
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tabdeep.utils.global_rng import preserve_global_rng_state

# The global random streams are shared by all threads, so their users run one at a time.
_RNG_LOCK = threading.RLock()


def get_generators(device: str) -> dict[str, torch.Generator]:
    """Return the global generators that a run on `device` uses, by checkpoint key."""
    generators = {"random": torch.default_generator}
    if device != "cpu":
        with torch.cuda.device(device):
            generators["cuda_random"] = torch.cuda.default_generators[torch.cuda.current_device()]
    return generators


@contextmanager
def preserve_rng_state(device: torch.device) -> Iterator[None]:
    """Restore the generators of the CPU and of `device` after the block."""
    with _RNG_LOCK, torch.random.fork_rng(devices=[] if device.type == "cpu" else [device]):
        yield


class _PrivateGeneratorMode(TorchDispatchMode):
    """Gives the calling thread's random operations a generator of their own."""

    def __init__(self) -> None:
        super().__init__()
        self.generator = torch.Generator()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded in func.tags and kwargs.get("generator") is None:
            names = {argument.name for argument in func._schema.arguments} | {"generator"}
            for overload in func.overloadpacket.overloads():
                candidate = getattr(func.overloadpacket, overload)
                if {argument.name for argument in candidate._schema.arguments} == names:
                    return candidate(*args, **kwargs | {"generator": self.generator})
        return func(*args, **kwargs)


@contextmanager
def isolate_rng() -> Iterator[None]:
    """Keep the block's draws on the CPU from the global generators, without waiting for a run."""
    if not _RNG_LOCK.acquire(blocking=False):
        # Restoring a global generator would rewind the run in the other thread.
        with _PrivateGeneratorMode():
            yield
        return
    try:
        with preserve_rng_state(torch.device("cpu")), preserve_global_rng_state():
            yield
    finally:
        _RNG_LOCK.release()


@contextmanager
def use_default_modes(device_type: str) -> Iterator[None]:
    """Enable gradients, and suspend the calling thread's inference mode and autocast."""
    with torch.inference_mode(False), torch.autocast(device_type, enabled=False):
        yield


@contextmanager
def configure_torch(threads: int | None, device: str) -> Iterator[None]:
    """Configure torch for a run, and restore the caller's configuration afterwards."""
    with ExitStack() as stack:
        stack.enter_context(preserve_rng_state(torch.device(device)))
        stack.enter_context(preserve_global_rng_state())
        # An earlier run's model and buffers are in reference cycles. Python's collector counts
        # objects and not bytes, so it would let gigabytes of them accumulate.
        gc.collect()
        stack.enter_context(use_default_modes(torch.device(device).type))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads or torch.get_num_threads())
        if device != "cpu":
            stack.enter_context(torch.cuda.device(device))  # a CUDA graph binds to the current GPU
            # Otherwise an embedding's gradient is summed in a nondeterministic order.
            stack.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
            torch.set_deterministic_debug_mode("warn")
        yield
