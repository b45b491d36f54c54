import pytest
from helpers import (
    ALGORITHMS,
    are_tensors_equal,
    make_small_settings,
    make_trainer,
    train_to_completion,
)

from tabdeep import RunError
from tabdeep.acceleration import loop
from tabdeep.training import trainer

COMMON = {"batch_frames": 8, "max_steps": 9, "eval_episodes": 2, "eval_at": [333]}
BUDGET = {"frames": 1203, "log_every": 500}
SETTINGS = [
    *(make_small_settings(algo, **COMMON, **BUDGET) for algo in ALGORITHMS),
    make_small_settings("sarsa", **COMMON, episodes=150, log_every=500, trace_decay=0.5),
    make_small_settings("dqn", **COMMON, **BUDGET, env="Taxi-v4", env_backend="gymnasium"),
    make_small_settings("dqn", **COMMON, **BUDGET, width=192, minibatch_size=128, updates=1),
    make_small_settings("ppo", **COMMON, **BUDGET, env="mountaincar", minibatch_size=3),
]


@pytest.fixture(autouse=True)
def ignore_batch_duration(monkeypatch):
    monkeypatch.setattr(trainer, "SLICE_SECONDS", 1e6)


def get_results(finished):
    rows = [
        {key: value for key, value in row.items() if "second" not in key}
        for row in finished.metric_log.rows
    ]
    return rows, finished.episode_log.records.tolist()


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda s: f"{s['algo']}-{s.get('env')}")
def test_captured_loop_gives_the_run_of_the_python_loop(settings, monkeypatch):
    actual = train_to_completion(**settings)
    assert actual.batch_loop.loop.program is not None
    monkeypatch.setattr(loop, "ITERATIONS_BEFORE_CAPTURE", 10**6)
    monkeypatch.setattr(trainer, "SLICE_SECONDS", 0)
    expected = train_to_completion(**settings)
    assert get_results(actual) == get_results(expected)
    assert are_tensors_equal(*(t.algorithm.model.state_dict() for t in (actual, expected)))


def test_divergence_is_reported_at_the_frame_of_the_python_loop(monkeypatch):
    """The loss overflows at the first goal, which is the first reward."""
    settings = make_small_settings(
        "qlearning", env="FrozenLake-v1", frames=10**6, num_envs=1, batch_frames=1,
        reward_scale=1e30, eval_episodes=0,
    )  # fmt: skip
    captured = make_trainer(**settings)
    with pytest.raises(RunError, match="became inf") as actual:
        list(captured.run())
    assert captured.batch_loop.loop.program is not None
    monkeypatch.setattr(trainer, "SLICE_SECONDS", 0)
    with pytest.raises(RunError) as expected:
        train_to_completion(**settings)
    assert str(actual.value) == str(expected.value)
