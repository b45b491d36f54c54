import signal
import tempfile
from pathlib import Path

import pytest
from helpers import ALGORITHMS, are_tensors_equal, format_flags, make_small_settings, run_python
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from resume_helpers import assert_same_run, train_until_signal

import tabdeep
from tabdeep import InputError


@pytest.mark.parametrize(
    ("algo", "env"),
    [(algo, "gridworld") for algo in ALGORITHMS]
    + [(algo, "CartPole-v1") for algo in ("qlearning", "dqn", "ppo")],
)
def test_run_interrupted_twice_equals_uninterrupted_run(algo, env):
    overrides = {"ppo": {}, "reinforce": {}, "dqn": {"hold": 3, "n_step": 3}}.get(algo, {"hold": 3})
    if env == "CartPole-v1":
        overrides |= {"env_backend": "gymnasium", "probe_steps": 500}
    settings = make_small_settings(
        algo, env=env, frames=2560, max_steps=50, eval_max_steps=30, log_every=200, **overrides
    )
    train_until_signal("resumed", 300, **settings)
    train_until_signal("resumed", 1800, sent=[signal.SIGTERM])
    assert_same_run(tabdeep.train(resume="resumed"), tabdeep.train(out="uninterrupted", **settings))


@hypothesis_settings(max_examples=8)
@given(
    algo=st.sampled_from(ALGORITHMS),
    env=st.sampled_from(["gridworld", "mountaincar", "FrozenLake-v1", "Blackjack-v1"]),
    num_envs=st.integers(1, 9),
    batch_frames=st.integers(1, 70),
    seed=st.integers(0, 2**63 - 1),
    budget=st.sampled_from([{"frames": 301}, {"episodes": 40}]),
)
def test_random_settings_resume_and_evaluate_identically(algo, budget, **overrides):
    settings = make_small_settings(algo, max_steps=6, eval_max_steps=6, **budget, **overrides)
    directory = Path(tempfile.mkdtemp(dir="."))
    train_until_signal(directory / "resumed", 30, **settings)
    resumed = tabdeep.train(resume=directory / "resumed")
    assert_same_run(resumed, tabdeep.train(out=directory / "uninterrupted", **settings))
    assert tabdeep.evaluate(resumed) == resumed.evaluation


def test_run_resumes_after_random_kills():
    settings = make_small_settings("dqn", frames=16_384, eval_at=[64, 8192], figures=False)
    script = Path(__file__).with_name("random_kills.py")
    # Autograd cannot run in a fork once it has started a GPU's threads.
    result = run_python(script, *format_flags(settings), env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 0, result.stdout + result.stderr
    tabdeep.train(resume="killed", save_every=None)
    for name in ("agent.safetensors", "best.safetensors", "episodes.csv"):
        assert Path("killed", name).read_bytes() == Path("uninterrupted", name).read_bytes()


def test_schedules_continue_and_scale_to_a_larger_budget(capsys):
    schedules = {"final_epsilon": 0.1, "epsilon_fraction": 1, "learning_rate": 1e-3}
    train_until_signal(
        "run", 4000, **make_small_settings("dqn", frames=10_000, batch_frames=1000, **schedules)
    )
    train_until_signal("run", 5000)
    assert "frame 4,000, with epsilon 0.64, learning_rate 0.0006." in capsys.readouterr().out
    assert tabdeep.train(resume="run", frames=20_000).summary["frames"] == 20_000
    assert "frame 5,000, with epsilon 0.775, learning_rate 0.00075." in capsys.readouterr().out


def test_resume_refuses_changes_to_learning_settings():
    settings = make_small_settings("qlearning")
    train_until_signal("run", 500, **settings)
    for change in (
        {"gamma": 0.1},
        {"num_envs": 2},
        {"algo": "sarsa"},
        {"frames": 600},
        {"seed": 1},
    ):
        with pytest.raises(InputError, match=next(iter(change))):
            tabdeep.train(resume="run", **change)
    config = Path("run/config.yaml")
    original = config.read_text()
    config.write_text(original.replace("seed: 0", "seed: 1"))
    with pytest.raises(InputError, match="seed cannot change"):
        tabdeep.train(resume="run")
    config.write_text(original)
    tabdeep.train(resume="run", algo="QLearning", log_every=5, eval_episodes=2, figures=False)
    tabdeep.train(out="uninterrupted", **settings)
    assert are_tensors_equal(Path("run/agent.safetensors"), Path("uninterrupted/agent.safetensors"))


def test_second_interrupt_keeps_the_last_save():
    settings = make_small_settings("dqn")
    train_until_signal("run", 300, **settings)
    saved = Path("run/state.safetensors").read_bytes()
    train_until_signal("run", 600, sent=[signal.SIGINT] * 2)
    assert Path("run/state.safetensors").read_bytes() == saved
    assert_same_run(tabdeep.train(resume="run"), tabdeep.train(out="uninterrupted", **settings))


def test_run_without_a_save_restarts():
    train_until_signal("run", 300, sent=[signal.SIGINT] * 2, **make_small_settings("ppo"))
    assert not Path("run/state.safetensors").exists()
    assert_same_run(
        tabdeep.train(resume="run"),
        tabdeep.train(out="uninterrupted", **make_small_settings("ppo")),
    )


def test_resume_warns_of_a_nondeterministic_environment():
    env = "mock_envs:Unrepeatable-v0"
    assert train_until_signal("my run", 64, **make_small_settings("qlearning", env=env)).endswith(
        f"tabdeep train --resume 'my run' --env {env}"
    )
    with pytest.warns(UserWarning, match="does not repeat itself"):
        assert tabdeep.train(resume="my run", env=env).summary["status"] == "done"
