import pytest
import torch
from mock_envs import Corridor, Items
from torchrl.collectors import Collector
from torchrl.envs import ActionMask, Compose, RewardSum, StepCounter, TransformedEnv
from torchrl.envs.utils import check_env_specs
from torchrl.modules import QValueActor

from tabdeep.envs.torchrl_env import TorchRLEnv


@pytest.mark.parametrize("num_envs", [1, 5])
@pytest.mark.parametrize("env", ["gridworld", "mountaincar", "cliffwalking", Corridor])
def test_specs_pass_check_env_specs(env, num_envs):
    check_env_specs(TorchRLEnv(env, num_envs, probe_steps=10))


def test_stock_collector_obeys_masks_with_transforms():
    transforms = Compose(ActionMask(), RewardSum(), StepCounter())
    env = TransformedEnv(TorchRLEnv(Items, 3, probe_steps=10), transforms)
    policy = QValueActor(
        torch.nn.Linear(4, 4), spec=env.action_spec_unbatched, action_mask_key="action_mask"
    )
    collector = Collector(env, policy, frames_per_batch=36, total_frames=36)
    outcome = next(iter(collector))["next"]
    assert env.rollout(4)["next", "episode_reward"][:, -1, 0].tolist() == [10] * 3
    collector.shutdown()
    assert outcome["episode_reward"][outcome["done"]].tolist() == [10] * 9
    assert outcome["step_count"][0, :, 0].tolist() == [1, 2, 3, 4] * 3


def test_masked_action_is_refused():
    env = TorchRLEnv(Items, probe_steps=10)
    data = env.reset().set("action", torch.tensor([2]))
    env.step(data)
    with pytest.raises(ValueError, match="action_mask forbids"):
        env.step(data)


def test_max_num_envs_have_distinct_random_streams():
    envs = [TorchRLEnv("gridworld", 65_536, seed) for seed in (0, 1)]
    assert envs[0].rollout(2).shape == (65_536, 2)
    assert len({bytes(state) for env in envs for state in env.envs.rng_states}) == 2 * 65_536
