"""The maximisation-bias task, and with it the action masks of compiled tasks."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import make_test_task
from scipy import stats
from task_helpers import play_episodes, start_envs

from tabdeep import RunError
from tabdeep.envs.maximization_bias import LEFT, RIGHT, B, MaximizationBias
from tabdeep.evaluation.optimal_return import compute_optimal_return
from tabdeep.jit import compiled

MASK_IN_A, ALL_LEGAL = [True] * 2 + [False] * 8, [True] * 10


@pytest.fixture
def task():
    return make_test_task("maximization-bias")


def test_left_gives_normal_reward_and_right_gives_zero(task):
    first_actions = np.tile([LEFT, LEFT, LEFT, RIGHT], 10_000)
    returns, lengths, events = play_episodes(
        task, lambda observations: np.where(observations[:, 0] == B, 7, first_actions), 40_000
    )
    assert stats.kstest(returns[first_actions == LEFT], stats.norm(-0.1, 1).cdf).pvalue > 0.01
    assert not returns[first_actions == RIGHT].any()
    assert task.compute_metrics(lengths, events) == {"left_rate": 0.75}
    assert compute_optimal_return(task, task.max_steps) == (0, "exact")


def test_step_records_masks_before_and_after(task):
    envs, batch = start_envs(task, 2)
    batch.action[:, 0] = LEFT, RIGHT
    envs.step(batch, 0)
    assert batch.action_mask[:, 0].tolist() == [MASK_IN_A, MASK_IN_A]
    assert batch.next_action_mask[:, 0].tolist() == [ALL_LEGAL, ALL_LEGAL]  # B, and a termination
    assert envs.action_mask.tolist() == [ALL_LEGAL, MASK_IN_A]


def test_load_state_dict_recomputes_masks(task):
    envs, restored = start_envs(task, 1)[0], task.make_vector_env(1, task.max_steps)
    restored.load_state_dict(envs.state_dict())
    assert restored.action_mask.tolist() == [MASK_IN_A]


def test_action_mask_off_disables_masks():
    assert not make_test_task("maximization-bias", action_mask="off").spaces.masked


@compiled
def mask_all_actions_in_b(state, layout, action_mask):
    action_mask[:] = state[0] != B


def test_mask_without_legal_action_names_step(monkeypatch):
    dynamics_module = SimpleNamespace(mask_actions=mask_all_actions_in_b)
    monkeypatch.setattr(MaximizationBias, "dynamics_module", dynamics_module)
    envs, batch = start_envs(make_test_task("maximization-bias"), 2)
    batch.action[:, 0] = RIGHT, LEFT
    with pytest.raises(RunError, match="mask_actions left no legal action at step 1"):
        envs.step(batch, 0)
