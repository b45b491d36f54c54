"""Methods that cannot run on a task are skipped, and invalid settings are errors."""

import json
from pathlib import Path

import pytest

import tabdeep
from tabdeep import InputError
from tabdeep.algorithms import QLearning

pytestmark = pytest.mark.usefixtures("in_process_pool", "disable_report")

STUDY = {"env": "CartPole-v1", "frames": 64, "eval_episodes": 1, "seeds": 1, "tune_trials": 0}


class UnsupportedQLearning(QLearning):
    def __init__(self, settings, spaces):
        raise InputError("It needs discrete observations.")


def test_unsupported_method_is_skipped_with_reason(capsys):
    methods = {"discrete": {"algo": UnsupportedQLearning}, "qlearning": {}}
    for _ in range(2):
        tabdeep.compare(methods=methods, out="out", **STUDY)
        manifest = json.loads(Path("out/study.json").read_bytes())
        reason = "It needs discrete observations."
        expected = {"env": "CartPole-v1", "panel": "", "label": "discrete", "reason": reason}
        assert manifest["skipped"] == [expected]
        assert [run["label"] for run in manifest["runs"]] == ["qlearning"]
    assert f"Skipping discrete on CartPole-v1: {reason}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"algo": UnsupportedQLearning}, "It needs discrete observations"),
        ({"algo": ["qlearning", "ppo"], "ranges": [[0, 1]]}, "qlearning on CartPole-v1: .*ranges"),
        ({"algo": "qlearning", "env": "gridworld", "obstacles": [1, 500]}, "obstacles"),
        ({"algo": "qlearning", "transfer": {"taxi": {"env": "Taxi-v4"}}}, "transfer: taxi: "),
    ],
)
def test_invalid_setting_raises_without_output(changes, expected):
    with pytest.raises(InputError, match=expected):
        tabdeep.compare(out="out", **STUDY | changes)
    assert not Path("out").exists()
