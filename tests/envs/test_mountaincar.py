import gymnasium
import numpy as np
import pytest
from helpers import make_test_task
from task_helpers import start_envs


@pytest.mark.parametrize(
    ("swing_probability", "end_flag"), [(1.0, "terminated"), (0.0, "truncated")]
)
def test_step_matches_gymnasium(swing_probability, end_flag):
    envs, batch = start_envs(make_test_task("mountaincar"), 1)
    reference, rng = gymnasium.make("MountainCar-v0"), np.random.default_rng(0)
    for _ in range(5):
        reference.reset(seed=0)
        reference.unwrapped.state, done = tuple(envs.states[0]), False
        while not done:
            swing = 2 * (envs.observation[0, 1] > 0)
            batch.action[:] = action = int(
                swing if rng.random() < swing_probability else rng.integers(3)
            )
            envs.step(batch, 0)
            observation, reward, terminated, truncated, _ = reference.step(action)
            assert batch.next_observation[0, 0].tolist() == observation.tolist()
            assert (batch.reward, batch.terminated, batch.truncated) == (
                reward,
                terminated,
                truncated,
            )
            done = terminated or truncated
        assert getattr(batch, end_flag).all()


def test_initial_state_is_uniform_and_at_rest():
    positions, velocities = start_envs(make_test_task("mountaincar"), 10_000)[0].states.T
    assert np.quantile(positions, [0, 0.25, 0.5, 1]) == pytest.approx(
        [-0.6, -0.55, -0.5, -0.4], abs=0.003
    )
    assert not velocities.any()


def test_policy_grid_has_velocity_increasing_upwards():
    observations = make_test_task("mountaincar").make_policy_grid().observations
    assert observations[0, 0] == pytest.approx([-1.2, 0.07], rel=0.02)
    assert observations[-1, -1] == pytest.approx([0.6, -0.07], rel=0.02)
