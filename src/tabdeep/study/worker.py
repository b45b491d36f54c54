"""A worker process: it reads jobs from stdin and replies on stdout, one JSON line each.

EOF on stdin is the stop request. Workers also see it if the parent is killed, so none is orphaned.
"""

import base64
import gc
import importlib
import json
import os
import signal
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TextIO

import psutil

from tabdeep.errors import InputError
from tabdeep.study import jobs
from tabdeep.utils.imports import optimize_imports
from tabdeep.utils.standard_streams import guard_standard_streams


def serve_jobs() -> None:
    requests, replies = _detach_standard_streams()
    queue: SimpleQueue[str | None] = SimpleQueue()
    busy = threading.Event()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # it may be inherited as ignored
    threading.Thread(target=_read_requests, args=(requests, queue, busy), daemon=True).start()
    with optimize_imports():
        importlib.import_module("tabdeep.api.train")
    for line in iter(queue.get, None):
        reply = _execute_job(*json.loads(line))
        gc.collect()  # a finished run's buffers are in reference cycles
        reply["resident_bytes"] = psutil.Process().memory_info().rss
        busy.clear()
        replies.write(json.dumps(reply) + "\n")
        replies.flush()


def _detach_standard_streams() -> tuple[TextIO, TextIO]:
    """Reserve stdin and stdout for the protocol. What user code prints goes to stderr."""
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _read_requests(requests: TextIO, queue: SimpleQueue[str | None], busy: threading.Event) -> None:
    for line in requests:
        busy.set()
        queue.put(line)
    queue.put(None)
    if busy.is_set():
        signal.raise_signal(signal.SIGINT)  # the run writes a checkpoint, as on Ctrl-C
    time.sleep(jobs.SHUTDOWN_TIMEOUT_SECONDS)
    os._exit(1)


def _execute_job(objects: str, job: str, arguments: list[Any]) -> dict[str, Any]:
    try:
        return {
            "result": jobs.execute_job(base64.b64decode(objects), getattr(jobs, job), *arguments)
        }
    except Exception as error:
        return {"error": jobs.format_error(error), "is_input_error": isinstance(error, InputError)}


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError), guard_standard_streams():
        serve_jobs()
