"""skrl on a workload, with its PyTorch agents, fused Adam and no logging.

Its DQN has only the squared loss and does not clip gradients, so it does a little less work.
"""

from contextlib import suppress
from typing import Any

import torch
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import NormalizeObservation, NormalizeReward
from skrl.agents.torch import Agent, dqn, ppo
from skrl.envs.wrappers.torch import Wrapper, wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, Model
from skrl.trainers.torch import SequentialTrainer
from timing import UNLIMITED_FRAMES, Stopwatch, TimingComplete, time_baseline
from torch_helpers import count_updates, make_fused_adam, make_mlp, make_vector_env, prepare_torch
from workloads import DQN, PPO, NetworkWorkload


def make_env(workload: NetworkWorkload) -> Wrapper:
    env = make_vector_env(workload, AutoresetMode.NEXT_STEP)
    if workload.normalize:
        env = NormalizeReward(NormalizeObservation(env), gamma=workload.gamma)
    return wrap_env(env, wrapper="gymnasium", verbose=False)


def get_space_arguments(env: Wrapper) -> dict[str, Any]:
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    return spaces | {"device": "cpu"}


def make_model(mixin: type, env: Wrapper, workload: NetworkWorkload, outputs: int) -> Model:
    class Network(mixin, Model):
        def __init__(self) -> None:
            Model.__init__(self, **get_space_arguments(env))
            mixin.__init__(self)
            self.layers = make_mlp(workload, outputs)

        def compute(self, inputs: dict[str, Any], role: str = "") -> tuple[torch.Tensor, dict]:
            return self.layers(inputs["observations"]), {}

    return Network()


def get_shared_settings(workload: NetworkWorkload) -> dict[str, Any]:
    return {
        "discount_factor": workload.gamma,
        "experiment": {"write_interval": 0, "checkpoint_interval": 0},
    }


def learn(agent: Agent, env: Wrapper, workload: NetworkWorkload, stopwatch: Stopwatch) -> None:
    agent.optimizer = make_fused_adam(agent.optimizer.param_groups[0]["params"], workload)
    count_updates(agent.optimizer, stopwatch)

    def stop_between_cycles(*, timestep: int, timesteps: int) -> None:
        if timestep % workload.cycle_steps == 0 and not stopwatch.is_running(
            timestep * env.num_envs
        ):
            raise TimingComplete

    agent.pre_interaction = stop_between_cycles
    settings = {"headless": True, "disable_progressbar": True, "close_environment_at_exit": False}
    with suppress(TimingComplete):
        SequentialTrainer(
            env=env, agents=agent, cfg=settings | {"timesteps": UNLIMITED_FRAMES}
        ).train()


def train_ppo(workload: PPO, seed: int, stopwatch: Stopwatch) -> None:
    prepare_torch(workload, seed)
    env = make_env(workload)
    models = {
        "policy": make_model(CategoricalMixin, env, workload, workload.task.actions),
        "value": make_model(DeterministicMixin, env, workload, 1),
    }
    settings = ppo.PPO_CFG(
        rollouts=workload.cycle_steps,
        learning_epochs=workload.epochs,
        mini_batches=workload.minibatches,
        gae_lambda=workload.gae_lambda,
        ratio_clip=workload.clip,
        value_clip=workload.value_clip or 0.0,
        entropy_loss_scale=workload.entropy,
        value_loss_scale=workload.value_weight,
        grad_norm_clip=workload.max_grad_norm,
        **get_shared_settings(workload),
    )
    memory = RandomMemory(memory_size=workload.cycle_steps, num_envs=env.num_envs, device="cpu")
    agent = ppo.PPO(models=models, memory=memory, cfg=settings, **get_space_arguments(env))
    learn(agent, env, workload, stopwatch)


def train_dqn(workload: DQN, seed: int, stopwatch: Stopwatch) -> None:
    prepare_torch(workload, seed)
    env = make_env(workload)
    models = {
        role: make_model(DeterministicMixin, env, workload, workload.task.actions)
        for role in ("q_network", "target_q_network")
    }
    settings = dqn.DQN_CFG(
        update_interval=workload.cycle_steps,
        gradient_steps=workload.cycle_updates,
        batch_size=workload.minibatch,
        learning_starts=workload.warmup_frames // env.num_envs,
        target_update_interval=workload.target_updates,
        polyak=1.0,
        exploration_scheduler=lambda step, _: workload.compute_epsilon(step * env.num_envs),
        **get_shared_settings(workload),
    )
    rows = workload.replay // env.num_envs
    # Without replacement, each sample would shuffle the whole memory.
    memory = RandomMemory(memory_size=rows, num_envs=env.num_envs, device="cpu", replacement=True)
    agent = dqn.DQN(models=models, memory=memory, cfg=settings, **get_space_arguments(env))
    learn(agent, env, workload, stopwatch)


if __name__ == "__main__":
    time_baseline(__doc__, ppo=train_ppo, dqn=train_dqn)
