"""Workers on a Ray cluster that the user started."""

import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tabdeep.errors import InputError, RunError
from tabdeep.study import jobs
from tabdeep.study.extras import import_extra
from tabdeep.study.pool import Pool
from tabdeep.study.remote_run import read_files, train_without_shared_disk, write_files
from tabdeep.study.runs import Scoring, is_done

MAX_RETRIES = 3  # after losing the worker or its node; a run's own failure is not retried
CONNECT_TIMEOUT_SECONDS = 5.0
POLL_INTERVAL_SECONDS = 1.0
NODE_TIMEOUT_SECONDS = 60.0  # for a lost node to rejoin, when no other can run a job


class RayPool(Pool):
    def __init__(self, address: str, workers: int | None, threads_per_run: int) -> None:
        _check_address(address)
        self.ray = import_extra("ray", extra="ray")
        if self.ray.is_initialized():
            raise InputError("This process is already on a Ray cluster. Call ray.shutdown() first.")
        try:
            self.ray.init(address=address, logging_level="ERROR")
        except Exception as error:
            raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None
        cpu_count = int(self.ray.cluster_resources().get("CPU", 0))
        super().__init__(workers or max(1, cpu_count // threads_per_run))
        self.threads_per_run, self.closed = threads_per_run, threading.Event()
        self.feasible_gpu_counts: set[int] = set()

    def call(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """Every job's first argument is the settings, which determine its resources."""
        gpu_count = int(arguments[0]["device"] != "cpu")
        if gpu_count not in self.feasible_gpu_counts:
            self._check_resources(gpu_count)
        resources = {"num_cpus": self.threads_per_run, "num_gpus": gpu_count}
        object_ref = (
            self.ray.remote(jobs.execute_job)
            .options(max_retries=MAX_RETRIES, **resources)
            .remote(self.objects, job, *arguments)
        )
        self._wait_for_job(object_ref, gpu_count)
        try:
            return self.ray.get(object_ref)
        except self.ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            error_class = InputError if isinstance(cause, InputError) else RunError
            raise error_class(jobs.format_error(cause)) from None

    def _wait_for_job(self, object_ref: Any, gpu_count: int) -> None:
        """Wait while some node could run the job. Ray queues an infeasible job indefinitely."""
        last_feasible_time = time.monotonic()
        while not self.ray.wait([object_ref], timeout=POLL_INTERVAL_SECONDS)[0]:
            if self.closed.is_set():
                raise RunError("The study has stopped.")
            try:
                self._check_resources(gpu_count)
                last_feasible_time = time.monotonic()
            except InputError:
                if time.monotonic() - last_feasible_time >= NODE_TIMEOUT_SECONDS:
                    self.feasible_gpu_counts.discard(gpu_count)  # later jobs fail immediately
                    self.ray.cancel(object_ref)
                    raise

    def _check_resources(self, gpu_count: int) -> None:
        """A job runs on one node, so the cluster's total resources do not decide."""
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        cpu_counts = [node.get("CPU", 0) for node in nodes if node.get("GPU", 0) >= gpu_count]
        if gpu_count and not cpu_counts:
            raise InputError(
                "ray: device cuda requires 1 GPU, but no node of the cluster has a GPU. "
                "Add such a node, or use --device cpu."
            )
        if (max_cpu_count := max(cpu_counts, default=0)) < self.threads_per_run:
            raise InputError(
                f"ray: each run requires CPU={self.threads_per_run} (threads), but the largest node"
                f"{' with a GPU' if gpu_count else ''} has CPU={max_cpu_count:g}. "
                "Add a larger node, or lower --threads."
            )
        self.feasible_gpu_counts.add(gpu_count)

    def train(self, values: jobs.Values, scoring: Scoring, run_directory: Path) -> None:
        for _ in range(1 + MAX_RETRIES):
            arguments = values, scoring, run_directory.name, read_files(run_directory)
            files, error_message = self.call(train_without_shared_disk, *arguments)
            write_files(files, run_directory)
            if error_message:
                raise RunError(error_message)
            if is_done(run_directory, scoring):
                return
        raise RunError(f"Its worker was terminated {1 + MAX_RETRIES} times.")

    def close(self) -> None:
        self.closed.set()
        self.threads.shutdown()
        self.ray.shutdown()  # the cluster cancels the tasks of a driver that disconnects


def _check_address(address: str) -> None:
    """For `local` or an empty address Ray would start a cluster, and for a wrong port it hangs."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(
            f"ray: {address!r} should be HOST:PORT, ray://HOST:PORT or auto. "
            "tabdeep joins a cluster that you start with `ray start`, and never starts one."
        )
    try:
        socket.create_connection((host, port), CONNECT_TIMEOUT_SECONDS).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from None
