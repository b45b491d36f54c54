import pytest
from helpers import ROOT

import tabdeep

CHECKPOINT_DIRECTORY = ROOT / "checkpoints"


@pytest.mark.parametrize("algo", ["qlearning", "dqn", "ppo"])
@pytest.mark.parametrize(("task", "min_return"), [("gridworld", 414), ("mountaincar", -102)])
def test_pretrained_agent_reaches_min_return_on_new_episodes(task, min_return, algo):
    path = CHECKPOINT_DIRECTORY / f"{task}-{algo}.safetensors"
    assert tabdeep.load(path).settings["algo"] == algo
    evaluation = tabdeep.evaluate(path, seed=12345, quiet=True)
    assert evaluation["return_mean"] >= min_return and evaluation["success_rate"] == 1


def test_checkpoints_total_under_8_mb():
    assert 0 < sum(path.stat().st_size for path in CHECKPOINT_DIRECTORY.iterdir()) < 8e6
