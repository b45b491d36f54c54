"""The threads that help with large programs. They affect speed only, never results."""

import atexit
import threading
import time
from functools import cache

import numpy as np

from tabdeep.acceleration.kernels import tasks
from tabdeep.acceleration.kernels.control import interpret

POLL_SECONDS, MAX_POLL_SECONDS = 0.001, 0.02
# A thread that is preempted inside a task stalls the others. So a worker pauses, for longer each
# time, if over a window it or the rest of the process got less than this fraction of a core.
MIN_CPU_FRACTION, WINDOW_SECONDS = 0.75, 0.03
PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.025, 3.2
# Between cores that share no cache, moving a small graph's data can cost more than the help saves.
# So at this many graphs a second, a worker also pauses if a short probe without it is faster.
MIN_PROBED_CALL_RATE, PROBE_SECONDS, PROBE_INTERVAL_SECONDS = 1_000, 0.012, 0.4

_queue = np.zeros(tasks.SLOTS + tasks.MAX_TASKS, np.int64)
_workers: list["_Worker"] = []


@cache
def get_queue_address() -> int:
    _queue[tasks.INTERPRETER] = interpret.address
    return _queue.ctypes.data


@atexit.register
def set_thread_count(thread_count: int = 1) -> None:
    """Let programs use `thread_count` threads, including the one that calls them."""
    if thread_count < 1:
        raise ValueError(f"thread_count must be at least 1, not {thread_count}.")
    while len(_workers) >= thread_count:
        _workers.pop().stop()
    while len(_workers) < thread_count - 1:
        _workers.append(_Worker())
        _workers[-1].start()


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="tabdeep-executor", daemon=True)
        self.serve_queue = tasks.serve_queue.compiled.ctypes
        self.queue_address = get_queue_address()
        self.stop_event = threading.Event()
        self.window = np.zeros(4)  # the increase of each counter
        self.pause_seconds, self.next_probe_time = PAUSE_SECONDS, 0.0

    def stop(self) -> None:
        self.stop_event.set()
        self.join()

    def run(self) -> None:
        call_count, poll_seconds = _queue[tasks.CALL_COUNT], POLL_SECONDS
        while not self.stop_event.is_set():
            if _queue[tasks.REMAINING] or _queue[tasks.CALL_COUNT] != call_count:
                call_count, poll_seconds = _queue[tasks.CALL_COUNT], POLL_SECONDS
                self._run_tasks()
            else:
                self.stop_event.wait(poll_seconds)
                poll_seconds = min(1.2 * poll_seconds, MAX_POLL_SECONDS)

    def _run_tasks(self) -> None:
        self.window -= _read_counters()
        self.serve_queue(self.queue_address)
        self.window += _read_counters()
        wall_seconds, thread_seconds, process_seconds, call_count = self.window
        if wall_seconds < WINDOW_SECONDS:
            return
        self.window[:] = 0
        cpu_fraction = min(thread_seconds, process_seconds - thread_seconds) / wall_seconds
        if cpu_fraction < MIN_CPU_FRACTION or self._is_caller_faster_alone(
            call_count / wall_seconds
        ):
            self.stop_event.wait(self.pause_seconds)
            self.pause_seconds = min(4 * self.pause_seconds, MAX_PAUSE_SECONDS)
        else:
            self.pause_seconds = max(self.pause_seconds / 2, PAUSE_SECONDS)

    def _is_caller_faster_alone(self, call_rate: float) -> bool:
        if call_rate < MIN_PROBED_CALL_RATE or time.perf_counter() < self.next_probe_time:
            return False
        start = _read_counters()
        self.stop_event.wait(PROBE_SECONDS)
        wall_seconds, _, _, call_count = _read_counters() - start
        is_faster = bool(call_count > call_rate * wall_seconds)
        self.next_probe_time = time.perf_counter() + (0 if is_faster else PROBE_INTERVAL_SECONDS)
        return is_faster


def _read_counters() -> np.ndarray:
    """The seconds of the wall clock, this thread and the process, and the number of graphs run."""
    clocks = time.perf_counter(), time.thread_time(), time.process_time()
    return np.array([*clocks, _queue[tasks.CALL_COUNT]])
