"""CartPole and Acrobot against Gymnasium's stepping, and when a compiled task is selected."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from helpers import make_test_task
from task_helpers import start_envs

from tabdeep import InputError
from tabdeep.envs.compiled import CompiledTask

IDS = ["CartPole-v1", "Acrobot-v1", "Blackjack-v1"]


@pytest.mark.parametrize(
    ("env", "env_kwargs", "state_bounds"),
    [
        ("CartPole-v1", {}, [2.45, 3, 0.22, 3]),
        ("CartPole-v1", {"sutton_barto_reward": True}, [2.45, 3, 0.22, 3]),
        ("Acrobot-v1", {}, [np.pi, np.pi, 4 * np.pi, 9 * np.pi]),
    ],
)
def test_step_matches_gymnasium_across_state_space(env, env_kwargs, state_bounds):
    task, rng = make_test_task(env, env_kwargs=env_kwargs), np.random.default_rng(0)
    envs, batch = start_envs(task, 1000)
    envs.states[:] = states = rng.uniform(-1, 1, envs.states.shape) * state_bounds
    batch.action[:] = rng.integers(task.spaces.actions, size=(1000, 1))
    envs.step(batch, 0)
    reference = gymnasium.make(env, **env_kwargs).unwrapped
    for index, state in enumerate(states):
        reference.reset()
        reference.state = state
        observation, reward, terminated, _, _ = reference.step(batch.action[index, 0])
        assert batch.next_observation[index, 0] == pytest.approx(observation, abs=2e-6)
        assert (batch.reward[index, 0], batch.terminated[index, 0]) == (reward, terminated)
    assert 50 < batch.terminated.sum() < 950 and not batch.events.any()


@pytest.mark.parametrize(("env", "bound"), [("CartPole-v1", 0.05), ("Acrobot-v1", 0.1)])
def test_initial_state_is_uniform(env, bound):
    states = start_envs(make_test_task(env), 10_000)[0].states
    quantiles = np.quantile(states / bound, [0, 0.25, 0.5, 1], axis=0).T
    assert quantiles == pytest.approx(np.tile([-1, -0.5, 0, 1], (4, 1)), abs=0.04)


@pytest.mark.parametrize("env", IDS)
def test_spaces_and_step_limit_equal_the_adapters(env):
    compiled = make_test_task(env, probe_steps=0)
    adapted = make_test_task(env, probe_steps=0, env_backend="gymnasium")
    assert isinstance(compiled, CompiledTask) and not isinstance(adapted, CompiledTask)
    assert (compiled.spaces, compiled.max_steps) == (adapted.spaces, adapted.max_steps)


def test_reregistered_id_selects_adapter(monkeypatch):
    class UserCartPole(CartPoleEnv):
        pass

    spec = gymnasium.envs.registration.EnvSpec("CartPole-v1", UserCartPole)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    assert not isinstance(make_test_task("CartPole-v1", probe_steps=0), CompiledTask)


def test_env_backend_is_rejected_for_named_task():
    with pytest.raises(InputError, match="env_backend is for Gymnasium ids"):
        make_test_task("mountaincar", env_backend="gymnasium")
