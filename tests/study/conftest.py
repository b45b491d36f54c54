from types import SimpleNamespace

import pytest

from tabdeep.study import compare


@pytest.fixture
def disable_report(monkeypatch):
    monkeypatch.setattr(compare, "_publish_report", lambda *_: SimpleNamespace(failed=[]))
