import numpy as np
import pytest
import torch
from helpers import make_small_settings, make_test_task, make_trainer, train_to_completion
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector as TorchRLCollector

from tabdeep.data.collector import Collector
from tabdeep.envs.torchrl_env import TorchRLEnv
from tabdeep.models import MLP, MLPSpec
from tabdeep.policy import Rule
from tabdeep.policy.exploration import Policy
from tabdeep.policy.inference import make_inference
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states


@pytest.mark.parametrize("env", ["gridworld", "mountaincar", "FrozenLake-v1", "CartPole-v1"])
def test_batches_match_the_torchrl_collector(env):
    torch.manual_seed(0)
    task = make_test_task(env)
    network = MLP(task.spaces, MLPSpec(width=16, depth=2))
    greedy = TensorDictModule(lambda rows: network(rows).argmax(-1), ["observation"], ["action"])
    reference_env, torchrl_env = (TorchRLEnv(task, 3, max_steps=11) for _ in range(2))
    reference = TorchRLCollector(
        reference_env,
        greedy,
        frames_per_batch=30,
        total_frames=120,
        auto_register_policy_transforms=False,
    )
    reference_env.set_seed(5)
    reference.reset()
    torchrl_env.set_seed(5)
    torchrl_env.reset()
    rng_states = create_rng_states(0, RngPhase.TRAINING, RngConsumer.POLICY, 3)
    policy = Policy(make_inference(network), Rule.GREEDY, rng_states)
    episode_count = 0
    for actual, expected in zip(Collector(torchrl_env, policy, 30, 120), reference, strict=True):
        assert actual.shape == expected.shape
        for key, column in actual.items(include_nested=True, leaves_only=True):
            assert torch.equal(column, expected[key]), key
        episode_count += actual["next", "done"].sum()
    assert episode_count >= 9


@pytest.mark.parametrize(
    ("algo", "env"),
    [
        ("qlearning", "gridworld"),
        ("qlearning", "mountaincar"),
        ("dqn", "gridworld"),
        ("ppo", "Taxi-v4"),
    ],
)
def test_lookup_table_collects_the_same_batches_as_forward_passes(algo, env):
    spread = {"initial_spread": 1} if algo == "qlearning" else {}
    exploration = {} if algo == "ppo" else {"epsilon": 0.3, "hold": 3}
    settings = make_small_settings(
        algo, env=env, batch_frames=1200, compile=False, **spread, **exploration
    )
    tabulated, untabulated = (make_trainer(**settings).collector for _ in range(2))
    assert tabulated.policy.inference.get_lookup_table(4, 300) is not None
    untabulated.policy.inference.get_lookup_table = lambda num_envs, num_steps: None
    for actual, expected in zip(tabulated, untabulated, strict=True):
        assert (actual == expected).all()


@pytest.mark.parametrize(
    ("num_envs", "frames", "step_counts"),
    [(4, 200, [16, 16, 16, 2]), (7, 100, [9, 6]), (100, 250, [1, 1, 1])],
)
def test_only_the_last_batch_is_shortened(num_envs, frames, step_counts):
    settings = make_small_settings("qlearning", num_envs=num_envs, frames=frames)
    collector = make_trainer(**settings).collector
    assert [batch.shape for batch in collector] == [(num_envs, count) for count in step_counts]
    assert collector.frame_count == num_envs * sum(step_counts)


@pytest.mark.parametrize("algo", ["sarsa", "dqn", "ppo"])
def test_episode_budget_is_exact(algo):
    settings = make_small_settings(algo, episodes=10, max_steps=5, batch_frames=400)
    trainer = train_to_completion(**settings)
    assert (trainer.progress.episodes, trainer.progress.frames) == (10, 3 * 5 * 4)
    assert np.array_equal(trainer.episode_log.records["frames"], [20] * 4 + [40] * 4 + [60] * 2)


def test_entry_replaced_by_an_algorithm_does_not_reach_the_next_batch():
    batches = iter(make_trainer(**make_small_settings("qlearning", env="cliffwalking")).collector)
    first = next(batches)
    first["next", "reward"] = first["next", "reward"].abs()
    assert next(batches)["next", "reward"].max() == -1
