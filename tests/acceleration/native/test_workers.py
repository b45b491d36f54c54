"""When a helper thread pauses. The clocks are mocks, so nothing here is timed."""

import numpy as np
import pytest

from tabdeep.acceleration.native import workers
from tabdeep.acceleration.native.workers import PAUSE_SECONDS, PROBE_SECONDS


def run_one_window(monkeypatch, thread_fraction, shared_call_rate, lone_call_rate):
    """Return the durations that the worker waited for."""
    counters, waits = np.zeros(4), []

    def serve_queue(address):
        counters[:] += 1, thread_fraction, 1 + thread_fraction, shared_call_rate

    def wait(seconds):
        waits.append(seconds)
        counters[:] += seconds, 0, seconds, seconds * lone_call_rate

    monkeypatch.setattr(workers, "_read_counters", counters.copy)
    worker = workers._Worker()
    worker.serve_queue, worker.stop_event.wait = serve_queue, wait
    worker._run_tasks()
    return waits


@pytest.mark.parametrize(
    ("thread_fraction", "shared_call_rate", "lone_call_rate", "expected_waits"),
    [
        (1.0, 100, 200, []),  # graphs this large are not probed
        (0.5, 100, 50, [PAUSE_SECONDS]),
        (1.0, 3000, 2000, [PROBE_SECONDS]),
        (1.0, 2000, 3000, [PROBE_SECONDS, PAUSE_SECONDS]),
    ],
)
def test_worker_pauses_if_preempted_or_unhelpful(
    monkeypatch, thread_fraction, shared_call_rate, lone_call_rate, expected_waits
):
    waits = run_one_window(monkeypatch, thread_fraction, shared_call_rate, lone_call_rate)
    assert waits == expected_waits
