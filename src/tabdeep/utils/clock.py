"""A per-thread clock that pauses during compilation, so that timings exclude it."""

import threading
import time


class _ThreadClock(threading.local):
    def __init__(self) -> None:
        self.pauses: list[float] = []  # the start time of each nested pause
        self.paused_seconds = 0.0


_clock = _ThreadClock()


def get_time() -> float:
    return time.perf_counter() - _clock.paused_seconds


def pause() -> None:
    _clock.pauses.append(time.perf_counter())


def resume() -> None:
    start_time = _clock.pauses.pop()
    if not _clock.pauses:
        _clock.paused_seconds += time.perf_counter() - start_time
