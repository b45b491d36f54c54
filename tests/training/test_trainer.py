import time
from types import SimpleNamespace

import pytest
from helpers import make_small_settings, make_trainer, read_csv_rows, train_to_completion

import tabdeep
from tabdeep.utils import clock


def test_best_agent_is_the_model_at_the_highest_evaluation(monkeypatch):
    trainer = make_trainer(**make_small_settings("qlearning", frames=256, eval_every=64))
    returns = iter([1.0, 5.0, 3.0, 2.0])

    def evaluate(agent, count):
        return SimpleNamespace(summary={"return_mean": next(returns)})

    monkeypatch.setattr(trainer, "make_evaluator", lambda phase: evaluate)
    weights = [trainer.algorithm.model.weight.detach().clone() for _ in trainer.run()]
    best = trainer.make_best_agent().model.weight
    assert [best.equal(weight) for weight in weights] == [False, True, False, False]


def test_best_file_holds_the_weights_of_the_best_row():
    settings = make_small_settings("dqn", env="CartPole-v1", eval_every=64, learning_rate=0.02)
    run, trainer = tabdeep.train(**settings), make_trainer(**settings)
    biases = {
        row["frames"]: trainer.algorithm.model.head.bias.detach().clone() for row in trainer.run()
    }
    rows = read_csv_rows(run.path / "metrics.csv")
    _, best_frames = max((float(row["eval_return"]), int(row["frames"])) for row in rows)
    assert run.summary["best"]["frames"] == best_frames < settings["frames"]
    assert tabdeep.load(run.path / "best.safetensors").model.head.bias.equal(biases[best_frames])


def test_eval_at_evaluates_at_the_first_batch_past_each_threshold_and_at_the_end():
    trainer = train_to_completion(
        **make_small_settings("qlearning", frames=640, eval_at=[64, 100, 120, 321, 10_000])
    )
    frames = [row["frames"] for row in trainer.metric_log.rows if row["eval_return"] is not None]
    assert frames == [64, 128, 384, 640]


def test_seconds_exclude_compile_time(monkeypatch):
    trainer = make_trainer(**make_small_settings("qlearning", frames=128, eval_episodes=0))
    now = [0.0]

    def learn(batch):
        now[0] += 2
        clock.pause()
        now[0] += 100
        clock.resume()
        return {}

    monkeypatch.setattr(trainer.algorithm, "learn", learn)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    assert [row["seconds"] for row in trainer.run()] == pytest.approx([2, 4])
