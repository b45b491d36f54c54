"""The interface of a pool of workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from tabdeep.config import PositiveInt, limits, setting
from tabdeep.config.fields import FrozenModel
from tabdeep.study import jobs
from tabdeep.study.runs import Scoring
from tabdeep.utils.interrupts import defer_interrupts
from tabdeep.utils.object_transfer import export_objects

Item = TypeVar("Item")


class WorkerSettings(FrozenModel):
    """Workers"""

    workers: PositiveInt | None = setting(
        None, "number of concurrent runs; one per core if unset", le=limits.MAX_THREADS
    )


class Pool(ABC):
    """Executes `size` jobs concurrently. A local thread blocks on each job."""

    def __init__(self, size: int) -> None:
        self.size, self.threads = size, ThreadPoolExecutor(size)
        self.signal_handlers = ExitStack()
        self.objects = export_objects()  # the caller's classes, functions and instances

    def __enter__(self) -> Self:
        self.interrupted = self.signal_handlers.enter_context(defer_interrupts())
        return self

    def __exit__(self, *exception_info: object) -> None:
        with self.signal_handlers:
            self.threads.shutdown(wait=False, cancel_futures=True)
            self.close()

    def map_unordered(
        self, function: Callable[[Item], Any], items: Sequence[Item]
    ) -> Iterator[tuple[Item, Future]]:
        """Yield each item with its future, in completion order, until SIGINT or SIGTERM."""
        futures = {self.threads.submit(function, item): item for item in items}
        finished: SimpleQueue[Future] = SimpleQueue()
        for future in futures:
            future.add_done_callback(finished.put)
        while futures:
            if self.interrupted.is_set():
                raise KeyboardInterrupt
            with suppress(Empty):
                future = finished.get(timeout=0.1)
                yield futures.pop(future), future

    def call_and_wait(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """`call` for the main thread, which must stay responsive to interrupts."""
        [(_, future)] = self.map_unordered(lambda job: self.call(job, *arguments), [job])
        return future.result()

    def start_workers(self, job_count: int) -> None:  # noqa: B027
        """Start as many workers as `job_count` jobs can use, so that their imports overlap."""

    @abstractmethod
    def call(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """Execute a function of `jobs` in a worker. A failure raises InputError or RunError."""

    @abstractmethod
    def train(self, values: jobs.Values, scoring: Scoring, run_directory: Path) -> None:
        """Train or resume a run whose files are in `run_directory` on this machine."""

    @abstractmethod
    def close(self) -> None:
        """Stop the jobs in progress, and release the workers."""
