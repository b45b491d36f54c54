"""Calling Python from an instruction table."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from tabdeep.acceleration.kernels.operands import SUCCESS


class Callback:
    """A C function that calls `function`, and clears a status word if that returns.

    An exception cannot unwind through compiled code, so it is kept for `raise_error`.
    """

    def __init__(self, function: Callable[[], Any]) -> None:
        errors: list[BaseException] = []
        status_word = np.zeros(1, np.int64)
        status = status_word.data

        def call_function() -> None:
            try:
                function()
                status[0] = SUCCESS
            except BaseException as error:
                errors.append(error)

        self.errors, self.status_address = errors, status_word.ctypes.data
        self.c_function = ctypes.CFUNCTYPE(None)(call_function)
        # `ctypes.cast` would create a reference cycle.
        self.address = ctypes.c_void_p.from_buffer(self.c_function).value or 0

    def raise_error(self) -> None:
        # Only a signal handler can raise outside the `try` block.
        raise self.errors.pop() if self.errors else KeyboardInterrupt
