"""A pool of worker subprocesses on this machine.

Workers of `multiprocessing` would execute the caller's script again, and with those or joblib's,
one crash fails the jobs of all the other workers.
"""

import base64
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabdeep.errors import InputError, RunError
from tabdeep.study import jobs
from tabdeep.study.pool import Pool
from tabdeep.study.runs import Scoring

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# A worker is replaced after this much growth, which means that user code retains memory.
MAX_WORKER_GROWTH_BYTES = 80 * 2**20


class LocalPool(Pool):
    def __init__(self, workers: int | None, threads_per_run: int) -> None:
        from joblib import cpu_count  # respects CPU affinity and container quotas

        super().__init__(workers or max(1, cpu_count() // threads_per_run))
        self.environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads_per_run))
        self.environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
        self.environment.setdefault("WANDB_SILENT", "true")  # otherwise each run prints a banner
        self.workers: list[subprocess.Popen] = []
        self.idle_workers: list[subprocess.Popen] = []
        self.baseline_bytes: dict[subprocess.Popen, int] = {}  # after the worker's first run
        self.lock, self.closed = threading.Lock(), False

    def start_workers(self, job_count: int) -> None:
        with self.lock:
            while len(self.workers) < min(self.size, job_count):
                self.idle_workers.append(self._start_worker())

    def call(self, job: Callable[..., Any], *arguments: Any) -> Any:
        request = json.dumps([base64.b64encode(self.objects).decode(), job.__name__, arguments])
        with self.lock:
            worker = self._acquire_worker()
            assert worker.stdin and worker.stdout
            with suppress(OSError):  # a crash shows as a missing reply
                print(request, file=worker.stdin, flush=True)
        line = worker.stdout.readline()
        if not line.endswith("\n"):
            _reap_worker(worker)
            raise RunError(f"Its worker died, with exit status {worker.returncode}.")
        reply = json.loads(line)
        if job is not jobs.check_settings and self._is_leaking(worker, reply["resident_bytes"]):
            _reap_worker(worker)
        else:
            self.idle_workers.append(worker)
        if "error" in reply:
            raise (InputError if reply["is_input_error"] else RunError)(reply["error"])
        return reply["result"]

    def train(self, values: jobs.Values, scoring: Scoring, run_directory: Path) -> None:
        self.call(jobs.train, values, scoring, str(run_directory))

    def close(self) -> None:
        with self.lock:
            self.closed = True
            for worker in self.workers:
                _close_stdin(worker)
        self.threads.shutdown()
        for worker in self.workers:
            _reap_worker(worker)

    def _is_leaking(self, worker: subprocess.Popen, resident_bytes: int) -> bool:
        baseline = self.baseline_bytes.setdefault(worker, resident_bytes)
        return resident_bytes - baseline > MAX_WORKER_GROWTH_BYTES

    def _acquire_worker(self) -> subprocess.Popen:
        if self.closed:
            raise RunError("The study has stopped.")
        while self.idle_workers:
            if (worker := self.idle_workers.pop()).poll() is None:
                return worker
        return self._start_worker()

    def _start_worker(self) -> subprocess.Popen:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "tabdeep.study.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=self.environment,
            # The terminal's SIGINT would be a second interrupt, which skips the save.
            start_new_session=True,  # POSIX only
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Windows only
        )
        self.workers.append(worker)
        return worker


def _close_stdin(worker: subprocess.Popen) -> None:
    assert worker.stdin
    with suppress(OSError):
        worker.stdin.close()


def _reap_worker(worker: subprocess.Popen) -> None:
    _close_stdin(worker)
    with worker:  # closes its pipes, and waits for it
        pass
