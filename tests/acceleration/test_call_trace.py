import gc
import signal

from tabdeep.acceleration.call_trace import CallTrace
from tabdeep.utils.interrupts import defer_interrupts


class CyclicGarbage:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        pass


def test_finalizers_are_not_part_of_the_call():
    gc.collect()
    CyclicGarbage()
    allocations = map(list, [()] * 10 * gc.get_threshold()[0])
    with CallTrace() as trace:
        list(allocations)
    assert not trace.checked_code and gc.isenabled()


def test_deferred_interrupt_is_not_part_of_the_call():
    with defer_interrupts() as requested, CallTrace() as trace:
        signal.raise_signal(signal.SIGINT)
    assert requested.is_set() and not trace.checked_code
