import gc
import os

import pytest
from hypothesis import HealthCheck, settings

# Tests run in parallel, one per core. Child processes inherit this too.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="fail a skipped test, unless it needs a GPU"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    is_unexpected_skip = report.skipped and "GPU" not in report.longreprtext
    if is_unexpected_skip and item.config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"--fail-on-skip: {report.longreprtext}"
    return report


def pytest_collection_finish():
    """Exclude the imported modules from the `gc.collect()` that begins every run."""
    gc.freeze()


@pytest.fixture(autouse=True)
def temporary_cwd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def disable_gc_freeze(monkeypatch):
    """A command freezes all live objects, which would leak those of the test that calls it."""
    monkeypatch.setattr(gc, "freeze", lambda: None)


@pytest.fixture
def allow_tracing_failure():
    """Without this, the fallback to eager PyTorch fails the test, so that it hides no bug."""


@pytest.fixture(autouse=True)
def fail_on_tracing_failure(request, monkeypatch):
    if "allow_tracing_failure" not in request.fixturenames:
        monkeypatch.setattr("tabdeep.acceleration.tracing.log_tracing_failure", pytest.fail)


@pytest.fixture
def draw_figures():
    """Request this in a test that needs a run's curve.png, policy.png or video.mp4."""


@pytest.fixture(autouse=True)
def skip_figures(request, monkeypatch):
    if "draw_figures" not in request.fixturenames:
        monkeypatch.setattr("tabdeep.training.figures.save_figures", lambda *arguments: None)


@pytest.fixture
def in_process_pool(monkeypatch):
    """Execute jobs in this process, one at a time: a worker takes seconds to import torch."""
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    monkeypatch.setattr(
        "tabdeep.study.local_pool.LocalPool.start_workers", lambda pool, job_count: None
    )
    monkeypatch.setattr(
        "tabdeep.study.local_pool.LocalPool.call", lambda pool, job, *arguments: job(*arguments)
    )
