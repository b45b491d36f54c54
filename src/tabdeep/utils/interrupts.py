"""Deferring Ctrl-C until it is safe to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_interrupts() -> Iterator[threading.Event]:
    """The first SIGINT or SIGTERM sets the event. A second raises KeyboardInterrupt at once."""
    requested = threading.Event()

    def handle_signal(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    # Only the main thread may handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous_handlers = {signum: signal.signal(signum, handle_signal) for signum in signals}
    try:
        yield requested
    finally:
        for signum, handler in previous_handlers.items():
            signal.signal(signum, handler)
