"""Stock TorchRL on a workload: its collector, replay buffer, estimators and losses, all eager."""

from collections.abc import Iterator
from typing import Any

import torch
from gymnasium.vector import AutoresetMode
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from timing import Stopwatch, time_baseline
from torch import nn
from torch_helpers import count_updates, make_fused_adam, make_mlp, make_vector_env, prepare_torch
from torchrl.collectors import Collector
from torchrl.data import Categorical, LazyTensorStorage, ReplayBuffer
from torchrl.envs import GymWrapper, VecNormV2
from torchrl.modules import EGreedyModule, ProbabilisticActor, QValueActor, ValueOperator
from torchrl.objectives import ClipPPOLoss, DQNLoss, HardUpdate, LossModule
from torchrl.objectives.value import GAE
from workloads import DQN, PPO, NetworkWorkload, Workload

TRANSITION = (
    "observation",
    "action",
    *(("next", key) for key in ("observation", "reward", "done", "terminated")),
)


def iterate_batches(
    policy: nn.Module, workload: NetworkWorkload, seed: int, stopwatch: Stopwatch
) -> Iterator[TensorDict]:
    env = GymWrapper(
        make_vector_env(workload, AutoresetMode.SAME_STEP), categorical_action_encoding=True
    )
    if workload.normalize:
        env = env.append_transform(VecNormV2(["observation", "reward"], reduce_batch_dims=True))
    env.set_seed(seed)
    collected = iter(Collector(env, policy, frames_per_batch=workload.cycle_frames))
    frames = 0
    while stopwatch.is_running(frames):
        yield next(collected)
        frames += workload.cycle_frames


class Learner:
    def __init__(self, loss: LossModule, workload: NetworkWorkload, stopwatch: Stopwatch) -> None:
        self.loss, self.max_grad_norm = loss, workload.max_grad_norm
        self.parameters = [tensor for tensor in loss.parameters() if tensor.requires_grad]
        self.optimizer = make_fused_adam(self.parameters, workload)
        count_updates(self.optimizer, stopwatch)

    def update(self, minibatch: TensorDict) -> None:
        terms = self.loss(minibatch)
        self.optimizer.zero_grad()
        sum(term for name, term in terms.items() if name.startswith("loss")).backward()
        nn.utils.clip_grad_norm_(self.parameters, self.max_grad_norm, foreach=True)
        self.optimizer.step()


def train_ppo(workload: PPO, seed: int, stopwatch: Stopwatch) -> None:
    prepare_torch(workload, seed)
    actor = ProbabilisticActor(
        TensorDictModule(make_mlp(workload, workload.task.actions), ["observation"], ["logits"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    critic = ValueOperator(make_mlp(workload, 1))
    advantage = GAE(gamma=workload.gamma, lmbda=workload.gae_lambda, value_network=critic)
    loss = ClipPPOLoss(
        actor,
        critic,
        clip_epsilon=workload.clip,
        clip_value=workload.value_clip,
        entropy_bonus=workload.entropy > 0,
        entropy_coeff=workload.entropy,
        critic_coeff=workload.value_weight,
        loss_critic_type="l2",
        normalize_advantage=True,
        functional=False,
    )
    learner = Learner(loss, workload, stopwatch)
    for batch in iterate_batches(actor, workload, seed, stopwatch):
        with torch.no_grad():
            samples = advantage(batch).exclude("next", "collector").reshape(-1)
        for _ in range(workload.epochs):
            for minibatch in samples[torch.randperm(len(samples))].split(workload.minibatch):
                learner.update(minibatch)


def make_q_learning_loss(network: nn.Module, workload: Workload, **settings: Any) -> DQNLoss:
    actor = QValueActor(network, spec=Categorical(workload.task.actions))
    loss = DQNLoss(actor, action_space="categorical", **settings)
    loss.make_value_estimator(gamma=workload.gamma)
    return loss


def train_dqn(workload: DQN, seed: int, stopwatch: Stopwatch) -> None:
    prepare_torch(workload, seed)
    network, actions = make_mlp(workload, workload.task.actions), Categorical(workload.task.actions)
    loss = make_q_learning_loss(network, workload, loss_function="smooth_l1")
    target = HardUpdate(loss, value_network_update_interval=workload.target_updates)
    learner = Learner(loss, workload, stopwatch)
    explorer = EGreedyModule(actions)
    policy = TensorDictSequential(QValueActor(network, spec=actions), explorer)
    replay = ReplayBuffer(storage=LazyTensorStorage(workload.replay), batch_size=workload.minibatch)
    for batch in iterate_batches(policy, workload, seed, stopwatch):
        replay.extend(batch.select(*TRANSITION).reshape(-1))
        explorer.eps.fill_(workload.compute_epsilon(stopwatch.frames))
        if len(replay) >= workload.warmup_frames:
            for _ in range(workload.cycle_updates):
                learner.update(replay.sample())
                target.step()


if __name__ == "__main__":
    time_baseline(__doc__, ppo=train_ppo, dqn=train_dqn)
