"""Q-learning in a plain TorchRL loop, from tabdeep's environment and table.

The collector, the transform, the loss and the optimizer are stock TorchRL and PyTorch parts.
Run it with `python examples/torchrl_loop.py`.
"""

import torch
from tensordict.nn import TensorDictSequential
from torchrl.collectors import Collector
from torchrl.envs import RewardSum, TransformedEnv
from torchrl.modules import EGreedyModule, QValueActor
from torchrl.objectives import DQNLoss

from tabdeep.envs.torchrl_env import TorchRLEnv
from tabdeep.models import QTable, TableShape


def train_actor(total_frames: int = 32_000, num_envs: int = 32) -> QValueActor:
    torch.manual_seed(0)
    env = TorchRLEnv("cliffwalking", num_envs=num_envs, seed=0)
    table = QTable(env.envs.spaces, TableShape())
    actor = QValueActor(table, in_keys=["observation"], action_space="categorical")
    exploration = EGreedyModule(env.action_spec, eps_init=0.2, eps_end=0.2)
    collector = Collector(
        TransformedEnv(env, RewardSum()),
        TensorDictSequential(actor, exploration),
        frames_per_batch=num_envs,
        total_frames=total_frames,
        auto_register_policy_transforms=False,
    )
    loss_module = DQNLoss(actor, action_space="categorical", delay_value=False)
    loss_module.make_value_estimator(gamma=1.0)
    # The loss is a mean of squared errors, so one visit moves its entry by 2 * lr / num_envs.
    optimizer = torch.optim.SGD(table.parameters(), lr=0.05 * num_envs / 2)

    returns: list[float] = []
    for batch in collector:
        optimizer.zero_grad()
        loss_module(batch)["loss"].backward()
        optimizer.step()
        returns += batch["next", "episode_reward"][batch["next", "done"]].tolist()
    collector.shutdown()
    print(f"Mean return of the last 100 episodes: {torch.tensor(returns[-100:]).mean():.1f}")
    return actor


if __name__ == "__main__":
    rollout = TorchRLEnv("cliffwalking").rollout(max_steps=100, policy=train_actor())
    print(f"Greedy return: {rollout['next', 'reward'].sum():.0f}")
