"""Compiling kernels to C functions, with a disk cache."""

import atexit
import hashlib
import inspect
import subprocess
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from numba import cfunc, njit

from tabdeep.jit.callee import CALLEE_OPTIONS

# Kernels allocate nothing and raise nothing, so they need no reference counts and no GIL.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
# Numba's cache watches only a kernel's own file, and kernels inline code from these too.
_SHARED_MODULES = ("compilation", "elementary", "formulas", "intrinsics", "operands")


def inline(*fastmath: str) -> Callable[[Callable[..., Any]], Any]:
    """Decorate a function that only kernels call. `fastmath` lists LLVM's fast-math flags."""
    return njit(forceinline=True, fastmath=set(fastmath) or False, **_OPTIONS, **CALLEE_OPTIONS)


@cache
def _start_background_compilation() -> None:
    """Numba compiles on one core. Another can fill the cache while this one compiles the task."""
    command, discarded = [sys.executable, "-P", "-m", __package__], subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=discarded, stdout=discarded, stderr=discarded)
    atexit.register(process.wait)
    atexit.register(process.kill)


class Kernel:
    """Decorates `function(fields_address) -> status`, which is compiled on first use."""

    def __init__(self, function: Callable[[int], int]) -> None:
        self.function = function

    @cached_property
    def compiled(self) -> Any:
        files = [Path(__file__).with_name(f"{name}.py") for name in _SHARED_MODULES]
        files.append(Path(inspect.getfile(self.function)))
        digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
        self.function.__qualname__ += f"_{digest[:16]}"
        return cfunc("int64(int64)", cache=True, **_OPTIONS)(self.function)

    @property
    def address(self) -> int:
        if not self.compiled.cache_hits:
            _start_background_compilation()
        return self.compiled.address
