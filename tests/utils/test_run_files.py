import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import ROOT

from tabdeep import InputError
from tabdeep.utils import run_files


def test_make_unique_directory_is_unique_across_threads():
    with ThreadPoolExecutor(8) as pool:
        paths = set(pool.map(run_files.make_unique_directory, [Path("runs")] * 16, "a" * 16))
    assert len(paths) == 16


def test_load_summary_round_trips_every_stored_summary():
    paths = list((ROOT / "tests/fixtures").rglob(run_files.SUMMARY_FILE))
    assert paths
    for path in paths:
        assert run_files.load_summary(path.parent).to_dict() == json.loads(path.read_bytes())


def test_update_summary_keeps_unknown_keys():
    Path("summary.json").write_text('{"status": "running", "comment": "x"}')
    run_files.update_summary(Path(), status="failed", error="cause")
    expected = {"status": "failed", "error": "cause", "comment": "x"}
    assert json.loads(Path("summary.json").read_bytes()) == expected


@pytest.mark.parametrize("text", ["", '{"status": "do', "[]", '{"status": "done", "frames": "x"}'])
def test_load_summary_names_a_damaged_file(text):
    Path("summary.json").write_text(text)
    with pytest.raises(InputError, match=r"summary\.json is damaged"):
        run_files.load_summary(Path())
