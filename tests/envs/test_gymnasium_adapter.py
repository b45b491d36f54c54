from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from gymnasium.wrappers import TransformReward
from helpers import (
    make_small_settings,
    make_test_task,
    make_trainer,
    read_csv_rows,
    train_to_completion,
)
from mock_envs import SPACES, Corridor, Items, ItemsWithMethod, Scripted
from resume_helpers import assert_same_run, train_until_signal
from scipy.stats import kstest

import tabdeep
from tabdeep import InputError, RunError
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states
from tabdeep.utils.user_code import register_object


def make_space_settings(algo, space, **arguments):
    env_kwargs = {"space": space} | arguments
    return make_small_settings(
        algo, env="mock_envs:AnySpace-v0", env_kwargs=env_kwargs, probe_steps=100
    )


def train_table(env, **overrides):
    overrides = {"probe_steps": 300, "eval_max_steps": 20} | overrides
    return tabdeep.train(quiet=True, **make_small_settings("qlearning", env=env, **overrides))


@pytest.mark.parametrize(
    ("name", "algo"),
    [*((name, algo) for name in SPACES for algo in ("qlearning", "ppo")), ("dict", "dqn")],
)
def test_agent_acts_on_raw_observations_of_each_space(name, algo):
    options = {"bins": 2} if algo == "qlearning" else {"learning_rate": 0.01}
    settings = make_space_settings(algo, name) | options | {"eval_episodes": 0}
    agent, space = train_to_completion(**settings).agent, SPACES[name]
    observations = [space.sample() for _ in range(3)]
    batched = concatenate(space, observations, create_empty_array(space, 3))
    assert agent.act(observations).tolist() == agent.act(batched).tolist() == [6, 6, 6]


class FourValueStep(Corridor):
    def step(self, action):
        return super().step(action)[:3] + ({},)  # noqa: RUF005


class ResetWithoutInfo(Corridor):
    def reset(self, seed=None, options=None):
        return super().reset(seed=seed)[0]


class ResetWithoutSeed(Corridor):
    def reset(self):
        return super().reset()


class RequiredLength(Corridor):
    def __init__(self, length):
        pass


class ShortMask(Items):
    def action_masks(self):
        return [True] * 3


def double_reward(env):
    return TransformReward(env, lambda reward: 2 * reward)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"env": "Pendulum-v1"}, "Actions must be Discrete"),
        (make_space_settings("ppo", "image"), "21,168, and the limit is 4,096"),
        (make_space_settings("ppo", "text"), "Observations must be"),
        ({"env": "CliffWalking-v0"}, "CliffWalking-v1"),
        ({"env": "CartPol-v1"}, "Did you mean.*CartPole"),
        ({"env": "gridwrld"}, "Did you mean gridworld"),
        ({"env": "MiniGrid-Absent-5x5-v0"}, "package:Id, such as minigrid:MiniGrid-Absent"),
        ({"env": "absent:Maze-v0"}, "no module absent"),
        ({"env": "absent.py:Maze"}, "no file .*absent.py"),
        ({"env": "CartPole-v1", "env_kwargs": {"poles": 2}}, "poles"),
        ({"env": "CartPole-v1", "grid_size": 5}, "grid_size is a setting of gridworld"),
        ({"env": FourValueStep}, r"not 4.*\(observation, reward, terminated, truncated, info\)"),
        ({"env": FourValueStep, "wrappers": [double_reward]}, "5 values, not 4"),
        ({"env": ResetWithoutInfo}, r"-> \(observation, info\)"),
        ({"env": ResetWithoutSeed}, "must take seed"),
        ({"env": RequiredLength}, "requires the arguments length"),
        ({"env": ShortMask}, "3 values for 4 actions.*--action-mask off"),
        ({"env": lambda: 3}, "subclass of gymnasium.Env"),
        ({"wrappers": "mock_envs:Absent"}, "mock_envs:Absent is not a wrapper"),
        (
            {"env": "FrozenLake-v1", "train_wrappers": "gymnasium.wrappers:FlattenObservation"},
            "must not change the observation",
        ),
    ],
)
def test_unsupported_input_is_refused_before_any_file(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        tabdeep.train(**make_small_settings("ppo", probe_steps=10) | overrides)
    assert not list(tmp_path.iterdir())


class ArrayReward(Corridor):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, np.array([reward]), *rest


class RequiredRenderMode(Corridor):
    def __init__(self, render_mode):
        self.render_mode = render_mode


class NestedListBoard(Corridor):
    observation_space = spaces.Box(0, 1, (2, 3))

    def get_observation(self):
        return np.eye(6)[self.position].reshape(2, 3).tolist()


class Timestamps(Corridor):
    """Only alternating actions reach the end, so the agent must tell neighbouring values apart."""

    observation_space = spaces.Box(0, np.inf, (1,), np.float64)

    def get_observation(self):
        return np.array([1.7e9 + self.position])

    def step(self, action):
        return super().step(int(action == self.position % 2))


class TwoSwitches(Corridor):
    action_space = spaces.MultiDiscrete([2, 3], start=[0, 5])

    def step(self, action):
        assert self.action_space.contains(action)
        return super().step(int(action.tolist() == [1, 6]))


class HashedAction(TwoSwitches):
    def step(self, action):
        return Corridor.step(self, {(1, 6): 1}.get(action, 0))


@pytest.mark.parametrize(
    "env", [ArrayReward, RequiredRenderMode, NestedListBoard, Timestamps, TwoSwitches, HashedAction]
)
def test_api_variant_reaches_the_optimum(env):
    run = train_table(env, frames=5120, probe_steps=3000)
    assert run.evaluation["return_mean"] == -4
    assert tabdeep.evaluate(run, quiet=True) == run.evaluation


@pytest.mark.parametrize("env", [Items, ItemsWithMethod])
def test_masks_are_read_through_wrappers_and_on_resume(env):
    settings = make_small_settings("qlearning", env=env, wrappers=[double_reward], num_envs=3)
    settings |= {"probe_steps": 20, "batch_frames": 15, "frames": 300, "quiet": True}
    train_until_signal("run", 90, **settings)
    resumed = tabdeep.train(resume="run", quiet=True)
    assert resumed.evaluation["return_mean"] == resumed.evaluation["random_return"] == 20
    assert_same_run(resumed, tabdeep.train(**settings))


def test_batch_holds_masks_and_all_true_after_termination():
    settings = make_small_settings("qlearning", env="mock_envs:Items", num_envs=1, batch_frames=4)
    batch = next(iter(make_trainer(**settings, probe_steps=20).collector))[0]
    assert batch["action_mask"].tolist() == batch["observation"].bool().tolist()
    assert batch["next", "action_mask"].sum(-1).tolist() == [3, 2, 1, 4]


def test_action_mask_off_sends_illegal_actions():
    with pytest.raises(RunError, match="is masked"):
        train_table(Items, action_mask="off")


def test_empty_mask_in_a_live_state_names_the_step():
    with pytest.raises(RunError, match="no legal action at step 4"):
        train_table(Items, env_kwargs={"length": 5})


def test_train_wrappers_change_rewards_but_not_returns():
    run = train_table(Corridor, train_wrappers=[partial(TransformReward, func=lambda _: -3.0)])
    assert run.evaluation["return_mean"] == -4
    episodes = read_csv_rows(run.path / "episodes.csv")
    assert all(float(row["return"]) == -int(row["length"]) for row in episodes)
    # One step from the goal, the value of moving right is the shaped reward.
    assert tabdeep.load(run).get_action_values([[3]])[0][1] == pytest.approx(-3, abs=0.1)


def test_wrappers_apply_to_a_compiled_task():
    run = train_table("mountaincar", wrappers=[double_reward], frames=64)
    assert (run.evaluation["return_mean"], run.evaluation["optimum"]) == (-40, None)


def test_evaluation_instances_are_reused_and_all_closed():
    events = []

    class Logged(Corridor):
        def __init__(self):
            events.append("init")

        def close(self):
            events.append("close")

    train_table(Logged, eval_episodes=50)
    # One to inspect, two for the probe, four for training and 25 for all the evaluations.
    assert events.count("init") == events.count("close") == 32


def test_instance_that_remembers_episodes_is_not_reused():
    class Curriculum(Scripted):
        def __init__(self):
            self.episode_count = 0

        def outcome(self, action):
            self.episode_count += 1
            return 0, float(self.episode_count > 3000), True

    env = register_object(Curriculum)
    task = make_test_task(env, probe_steps=10)
    first = task.make_evaluation_env(1, 5)
    instance = first.instances[0]
    instance.step(0)
    first.close()
    assert task.make_evaluation_env(1, 5).instances[0].unwrapped is not instance.unwrapped


def test_unversioned_id_uses_latest_version():
    assert make_test_task("CartPole", probe_steps=0).max_steps == 500


def test_category_outside_its_space_fails_the_run():
    with pytest.raises(RunError, match="observation is 2, outside its space of -1 to 1"):
        train_to_completion(**make_space_settings("qlearning", "discrete", stray=2))


def test_autoreset_adds_no_transition():
    settings = make_small_settings(
        "qlearning", env="mock_envs:Counter-v0", num_envs=2, frames=12, batch_frames=4
    )
    transitions = []
    for batch in make_trainer(**settings).collector:
        pairs = np.stack([batch["observation"], batch["next", "observation"]], -1)
        transitions += pairs.reshape(-1, 2).tolist()
    assert sorted(transitions) == [[0, 1]] * 4 + [[1, 2]] * 4 + [[2, 3]] * 4


@pytest.mark.parametrize(
    ("env", "max_steps", "own_limit"),
    [("mock_envs:Counter-v0", 5, 3), ("tabdeep/GridWorld-v0", 500, 200)],
)
def test_max_steps_replaces_the_own_limit_in_training(env, max_steps, own_limit):
    settings = {"max_steps": max_steps, "frames": 4000, "probe_steps": 10, "eval_episodes": 0}
    trainer = train_to_completion(**make_small_settings("qlearning", env=env, **settings))
    assert trainer.episode_log.records["length"].max() == max_steps
    assert trainer.settings.eval_max_steps == own_limit


def test_step_limit_comes_from_an_instance_or_the_fallback():
    instance = gymnasium.make("CartPole-v1", max_episode_steps=70)
    task = make_test_task(register_object(instance), probe_steps=10)
    assert (task.max_steps, make_test_task("CliffWalking-v1").max_steps) == (70, 1000)


def test_in_place_seeding_gives_gymnasiums_start_distribution():
    task = make_test_task("CartPole-v1", env_backend="gymnasium", probe_steps=0)
    assert task.draws_only_from_np_random
    envs = task.make_vector_env(500, 10)
    envs.restart(create_rng_states(0, RngPhase.TRAINING, RngConsumer.TASK, 500))
    assert kstest(envs.observation.ravel(), "uniform", (-0.05, 0.1)).pvalue > 0.01
    assert np.abs(np.corrcoef(envs.observation.T) - np.eye(4)).max() < 0.15
