import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import (
    are_tensors_equal,
    make_small_settings,
    make_test_task,
    read_csv_rows,
    train_to_completion,
)
from mock_envs import Corridor, Scripted

import tabdeep
from tabdeep.evaluation.evaluator import Evaluator
from tabdeep.models import QTable, TableShape
from tabdeep.policy.agent import Agent
from tabdeep.streams import RngPhase
from tabdeep.utils.intervals import compute_t_interval
from tabdeep.utils.user_code import register_object


def make_constant_agent(action, task):
    table = QTable(task.spaces, TableShape())
    table.weight.data[:, action] = 1
    return Agent(table, {}, epsilon=0.5)


def evaluate_constant_action(env, action, count, max_steps=200, **options):
    task = make_test_task(env)
    return Evaluator(task, max_steps, seed=0, **options)(
        make_constant_agent(action, task), count
    ).summary


def test_t_interval_matches_hand_computed_value():
    assert compute_t_interval([10, 20, 30, 40, 50]) == pytest.approx((10.37, 49.63), abs=0.005)
    assert compute_t_interval([10]) is None


def test_step_limit_truncates_looping_policy():
    assert evaluate_constant_action("CliffWalking-v1", 0, 3)["return_mean"] == -200
    assert evaluate_constant_action("CliffWalking-v1", 1, 3)["return_mean"] == -20_000


def test_idle_mountaincar_has_no_success():
    summary = evaluate_constant_action("mountaincar", 1, 5)
    assert (summary["return_mean"], summary["success_rate"]) == (-200, 0)


def test_mean_is_unbiased_by_episode_length():
    summary = evaluate_constant_action("mock_envs:CoinLength-v0", 1, 401)
    assert (summary["episodes"], summary["success_rate"]) == (401, 1)
    assert summary["return_mean"] == pytest.approx(10.5, abs=3 * 9.5 / 20)


def test_success_rate_is_none_if_undefined():
    assert evaluate_constant_action("mock_envs:BestAction-v0", 1, 1)["success_rate"] is None


def test_sample_uses_training_epsilon():
    assert evaluate_constant_action("mock_envs:BestAction-v0", 1, 1000)["return_mean"] == 1
    sampled = evaluate_constant_action("mock_envs:BestAction-v0", 1, 1000, sample=True)
    assert sampled["return_mean"] == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("env", ["gridworld", "FrozenLake-v1", "mock_envs:CoinLength-v0"])
def test_result_is_independent_of_eval_num_envs(env):
    task, returns = make_test_task(env), []
    for task.eval_num_envs in (1, 7, 64):
        evaluation = Evaluator(task, 50, seed=3, sample=True)(make_constant_agent(1, task), 30)
        returns.append(evaluation.episodes[["return", "length"]].tolist())
    assert returns[0] == returns[1] == returns[2] and len(set(returns[0])) > 1


def test_start_states_differ_from_training():
    trainer = train_to_completion(**make_small_settings("qlearning", env="mountaincar", frames=4))
    trained_starts = trainer.collector.arrays.observation[:, 0, 0]
    envs = trainer.task.make_vector_env(1000, 200)
    Evaluator(trainer.task, 200, trainer.settings.seed).start(trainer.agent, envs, 0)
    assert not np.isin(trained_starts, envs.observation[:, 0]).any()


@pytest.mark.parametrize("algo", ["qlearning", "dqn", "ppo"])
def test_evaluate_repeats_final_evaluation(algo):
    run = tabdeep.train(**make_small_settings(algo, eval_episodes=33))
    assert tabdeep.evaluate(run, out="output") == run.evaluation
    assert json.loads(Path("output/eval.json").read_text()) == run.evaluation
    returns = [float(row["return"]) for row in read_csv_rows(Path("output/eval.csv"))]
    assert (len(returns), np.mean(returns)) == (33, pytest.approx(run.evaluation["return_mean"]))
    assert tabdeep.evaluate(run, seed=1)["return_mean"] != run.evaluation["return_mean"]
    best = tabdeep.evaluate(run.path / "best.safetensors")
    assert best["return_mean"] == run.summary["best"]["evaluation"]["return_mean"]


@pytest.mark.parametrize("algo", ["sarsa", "dqn", "ppo"])
@pytest.mark.parametrize("env", ["gridworld", "mock_envs:CoinLength-v0"])
def test_evaluation_and_logging_leave_weights_unchanged(algo, env):
    first, second = (
        train_to_completion(
            **make_small_settings(algo, env=env, **intervals)
        ).algorithm.model.state_dict()
        for intervals in ({"eval_episodes": 0}, {"eval_every": 100, "log_every": 7})
    )
    assert are_tensors_equal(first, second)


class Shop(Scripted):
    """Three steps. The level is 1, 4 and 1, and `lucky` is reported in some episodes only."""

    def reset(self, **kwargs):
        self.levels = [1, 4, 1]
        return super().reset(**kwargs)

    def step(self, action):
        level = self.levels.pop()
        info = dict.fromkeys(("total", "peak", "average", "=1+1"), level) | {"text": "a"}
        info |= {"lucky": np.True_} if self.np_random.random() < 0.25 else {}
        return 0, 2.0**24 + 1, not self.levels, False, info


def test_info_metrics_are_reduced_and_written(tmp_path):
    reductions = {"total": "sum", "peak": "max", "average": "mean"}
    task = make_test_task(register_object(Shop), info_metrics=reductions)
    evaluation = Evaluator(task, 10, seed=0)(make_constant_agent(0, task), 400)
    lucky_rate = pytest.approx(0.25, abs=0.07)
    expected = {"total": 6, "peak": 4, "average": 2, "=1+1": 1, "lucky": lucky_rate}
    assert evaluation.summary["info"] == expected
    evaluation.write(tmp_path)
    row = read_csv_rows(tmp_path / "eval.csv")[0]
    assert (row["info_total"], row["info_=1+1"]) == ("6.0", "1.0")


def test_return_is_summed_in_float64():
    assert evaluate_constant_action(register_object(Shop), 0, 1)["return_mean"] == 3 * (2**24 + 1)


@pytest.mark.parametrize(
    ("env", "action", "max_steps", "expected"),
    [
        ("mock_envs:Corridor", 0, 1000, 1),
        ("mock_envs:Corridor", 1, 1000, 0),
        ("mock_envs:Corridor", 0, 7, 0),  # the caller's limit
        ("CliffWalking-v1", 0, 1000, 1),
        ("mountaincar", 1, 200, 0),
    ],
)
def test_cut_rate_counts_only_the_fallback_limit(env, action, max_steps, expected):
    assert evaluate_constant_action(env, action, 2, max_steps)["cut_rate"] == expected


def test_validation_of_looping_policy_plays_few_episodes():
    env = register_object(Corridor)
    looping, solving = (
        evaluate_constant_action(env, action, 100, 1000, phase=RngPhase.VALIDATION)
        for action in (0, 1)
    )
    assert (looping["episodes"], looping["return_mean"], solving["episodes"]) == (10, -1000, 100)


def test_reference_returns_match_their_expectations():
    summary = evaluate_constant_action("mock_envs:BestAction-v0", 1, 1000)
    assert summary["random_return"] == pytest.approx(0.5, abs=0.05)
    assert summary["sampled_return"] == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("env", ["mock_envs:Corridor", "cliffwalking"])
def test_unseen_state_rate_is_a_fraction_of_steps(env):
    task = make_test_task(env)
    agent = make_constant_agent(1 if env == "mock_envs:Corridor" else 0, task)
    agent.inference  # noqa: B018 (cached while the model is a table)
    agent.model = SimpleNamespace(is_hashed=True, count_unseen=lambda rows: int((rows > 0).sum()))
    # The corridor visits 0, 1, 2, 3. Going up from the cliff's start visits 36, 24, 12, 0.
    assert Evaluator(task, 4, seed=0)(agent, 3).summary["unseen_state_rate"] == 0.75


def test_evaluate_changes_task_settings():
    checkpoint = Path(__file__).parents[2] / "checkpoints/gridworld-qlearning.safetensors"
    summary = tabdeep.evaluate(checkpoint, obstacles=0, episodes=3, quiet=True)
    assert (summary["collision_rate"], summary["success_rate"]) == (0, 1)
