"""The command line, stopwatch and JSON output that all implementations share."""

import argparse
import json
import time
from collections.abc import Callable
from typing import Any

from workloads import WORKLOADS, NetworkWorkload, Workload

UNLIMITED_FRAMES = 10**9  # a budget for baselines that need one: the stopwatch ends the run


class TimingComplete(Exception):
    """Leaves a baseline's own training loop between two cycles."""


def make_argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=1.0, help="shortest timed window")
    parser.add_argument("--frames", type=int, help="train this many frames instead")
    return parser


def print_result(frames: int, seconds: float, **details: Any) -> None:
    timing = {"frames": frames, "seconds": seconds, "frames_per_second": frames / seconds}
    print(json.dumps(timing | details))


def check_equal_work(workload: Workload, frames: int, updates: int, parameters: int) -> None:
    """Refuse a timing whose networks or number of updates are not the workload's."""
    if not isinstance(workload, NetworkWorkload):
        return
    done = (updates, parameters)
    expected = (frames // workload.cycle_frames * workload.cycle_updates, workload.parameters)
    if done != expected:
        raise RuntimeError(
            f"(updates, parameters) are {done}, but the workload asks for {expected}"
        )


class Stopwatch:
    """Times whole cycles of collecting and updating, after the workload's untimed frames."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.workload = WORKLOADS[options.workload]
        self.options = options
        self.frames = self.updates = self.parameters = 0
        self._window_start: tuple[int, int, float] | None = None

    def is_running(self, frames: int) -> bool:
        """Call before each cycle with the frames so far. False once enough has been timed."""
        self.frames, self._now = frames, time.perf_counter()
        if self._window_start is None and (
            self.options.frames or frames >= self.workload.untimed_frames
        ):
            self._window_start = (frames, self.updates, self._now)
        if self.options.frames:
            return frames < self.options.frames
        return (
            self._window_start is None or self._now - self._window_start[2] < self.options.seconds
        )

    def print_result(self) -> None:
        first_frame, first_update, start = self._window_start
        frames, updates = self.frames - first_frame, self.updates - first_update
        if first_frame >= self.workload.warmup_frames:
            check_equal_work(self.workload, frames, updates, self.parameters)
        print_result(frames, self._now - start, updates=updates, parameters=self.parameters)


def time_baseline(
    description: str | None, **trainers: Callable[[Any, int, Stopwatch], None]
) -> None:
    """Run a baseline, whose `trainers` are a function (workload, seed, stopwatch) per algo."""
    parser = make_argument_parser(description)
    options = parser.parse_args()
    stopwatch = Stopwatch(options)
    if stopwatch.workload.algo not in trainers:
        parser.error(f"this implementation has no {stopwatch.workload.algo}")
    trainers[stopwatch.workload.algo](stopwatch.workload, options.seed, stopwatch)
    stopwatch.print_result()
