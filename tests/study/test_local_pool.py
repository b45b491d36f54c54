import functools
import json
import subprocess
import weakref
from unittest.mock import MagicMock

import gymnasium

from tabdeep.study import jobs
from tabdeep.study.local_pool import LocalPool
from tabdeep.utils.object_transfer import export_objects


def test_default_worker_count_divides_cores_by_threads(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    assert (LocalPool(None, 1).size, LocalPool(None, 2).size) == (2, 1)


def test_windows_worker_gets_own_process_group(monkeypatch):
    """Windows sends the console's Ctrl-C to every process that is not in a new group."""
    popen = MagicMock()
    popen.return_value.stdout.readline.return_value = '{"result": "float32"}\n'
    monkeypatch.setattr(subprocess, "Popen", popen)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    with LocalPool(1, 1) as pool:
        pool.call(jobs.check_settings, {})
    assert popen.call_args.kwargs["creationflags"] == 0x200


def test_job_releases_instances_that_a_cached_method_holds():
    class CachingWrapper(gymnasium.Wrapper):
        @functools.cache  # noqa: B019
        def get_reference(self):
            return weakref.ref(self)

    reference = jobs.execute_job(
        export_objects(), lambda: CachingWrapper(gymnasium.Env()).get_reference()
    )
    assert reference() is None


def test_worker_is_replaced_after_memory_growth(monkeypatch):
    popen = MagicMock()
    popen.return_value.poll.return_value = None
    megabytes = (500, 570, 590, 500)
    replies = [json.dumps({"result": None, "resident_bytes": n * 2**20}) + "\n" for n in megabytes]
    popen.return_value.stdout.readline.side_effect = replies
    monkeypatch.setattr(subprocess, "Popen", popen)
    started_counts = []
    with LocalPool(1, 1) as pool:
        for _ in replies:
            pool.call(jobs.score_settings, {})
            started_counts.append(popen.call_count)
    assert started_counts == [1, 1, 1, 2]
