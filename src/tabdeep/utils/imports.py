"""Reducing the import time of torch and TorchRL."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def optimize_imports() -> Iterator[None]:
    """For commands and workers only: a library call must not change its caller's process."""
    # TorchRL imports Ray wherever it is installed, which costs time and memory.
    hide_ray = "ray" not in sys.modules
    if hide_ray:
        sys.modules["ray"] = None  # type: ignore[assignment]
    # Importing torch allocates about a million permanent objects, which need no collection.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if hide_ray:
            del sys.modules["ray"]
