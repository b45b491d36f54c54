"""Dividing a run's threads between the native executor and PyTorch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from tabdeep.acceleration import native
from tabdeep.acceleration.compilation import is_native_enabled
from tabdeep.config import Settings


@contextmanager
def use_executor_threads(settings: Settings, has_user_code: bool) -> Iterator[None]:
    """Give `settings.threads` to the executor, if it runs the updates.

    PyTorch then gets one thread, as its idle threads spin. It keeps its threads for a user's code,
    which the executor may not be able to run.
    """
    with ExitStack() as stack:
        uses_pytorch = settings.device != "cpu" or settings.precision == "bfloat16"
        if is_native_enabled(settings) and not uses_pytorch:
            stack.callback(native.set_thread_count, 1)
            native.set_thread_count(settings.threads or 1)
            if not has_user_code:
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
        yield
