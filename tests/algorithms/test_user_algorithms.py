from pathlib import Path

import pytest
from helpers import are_tensors_equal, format_flags, make_small_settings

import tabdeep
from tabdeep import checkpoint
from tabdeep.cli import main

USER_MODULE = """
import torch
from tabdeep.algorithms import Algorithm, QLearning
from tabdeep.config import Settings, TableSettings, setting
from tabdeep.models import QTable, TableShape
from tabdeep.policy import Rule


class Cooling(QLearning):
    class Settings(TableSettings):
        cooling: float = setting(0.9, "what the temperature is multiplied by")
        final_learning_rate: float | None = None
        final_epsilon: float | None = None

    def __init__(self, settings, spaces):
        super().__init__(settings, spaces)
        self.temperature = 1.0

    def next_value(self, frames):
        self.temperature *= self.settings.cooling
        values = self.table(frames["next", "observation"])
        return (values / self.temperature).logsumexp(-1) * self.temperature


class Reinforce(Algorithm):
    def __init__(self, settings, spaces):
        super().__init__(settings, spaces)
        self.model = QTable(spaces, TableShape())
        self.policy = self.make_policy(Rule.SOFTMAX)
        self.optimizer = torch.optim.Adam(self.model.parameters(), 0.1)

    def learn(self, batch):
        logits = self.model(batch["observation"])
        log_probs = logits.log_softmax(-1).gather(-1, batch["action"][..., None])
        loss = -(log_probs * batch["next", "reward"]).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss.detach()}
"""


@pytest.fixture(autouse=True)
def write_user_module(temporary_cwd):
    Path("user_algorithms.py").write_text(USER_MODULE)


@pytest.mark.parametrize("algo", ["user_algorithms:Cooling", "user_algorithms:Reinforce"])
def test_user_algorithm_learns_and_resumes_exactly(algo):
    env = "mock_envs:ActionByObservation-v0"
    uninterrupted = tabdeep.train(**make_small_settings(algo, env=env, frames=2560))
    assert tabdeep.load(uninterrupted).act([0, 1]).tolist() == [1, 0]
    resumed = tabdeep.train(
        resume=tabdeep.train(**make_small_settings(algo, env=env)), algo=algo, env=env, frames=2560
    )
    assert are_tensors_equal(
        uninterrupted.path / "agent.safetensors", resumed.path / "agent.safetensors"
    )


def test_user_settings_are_flags_and_python_values_are_not_frozen(capsys):
    assert main(["train", "--algo", "user_algorithms:Cooling", "--help"]) == 0
    assert "multiplied by [0.9]" in capsys.readouterr().out
    settings = make_small_settings("user_algorithms:Cooling", frames=64 * 40, cooling=0.5)
    assert main(["train", *format_flags(settings), "--out", "run"]) == 0
    state = checkpoint.read_checkpoint(Path("run/state.safetensors"), "run")
    assert state["trainer"]["user_state"]["algorithm"]["attributes"]["temperature"] == 0.5**40
