import json
from pathlib import Path

import pytest

import tabdeep

pytestmark = pytest.mark.usefixtures("in_process_pool", "disable_report")

SMALL_SETTINGS = {"frames": 64, "num_envs": 1, "batch_frames": 16, "seeds": 1, "out": "out"}
SMALL_SETTINGS |= {"eval_episodes": 1, "eval_max_steps": 5}
SMALL_SETTINGS |= {"capture": False, "compile": False}  # these cost more than 64 frames gain


@pytest.mark.parametrize(
    ("name", "method_count"),
    {
        "blackjack": 2,
        "windy-gridworld": 2,
        "maximization-bias": 2,
        "dyna-maze": 3,
        "tile-coding": 3,
        "representation": 36,
        "generalisation": 15,
    }.items(),
)
def test_every_method_of_shipped_study_finishes(name, method_count, monkeypatch):
    # MountainCar would be solved again for this step limit.
    monkeypatch.setattr("tabdeep.evaluation.evaluator.compute_optimal_return", lambda *_: None)
    tabdeep.compare(name, tune_trials=0, **SMALL_SETTINGS)
    paths = Path("out").glob("runs/*/summary.json")
    assert [json.loads(path.read_bytes())["status"] for path in paths] == ["done"] * method_count
