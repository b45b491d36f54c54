"""Stable-Baselines3 on a workload, with DummyVecEnv, fused Adam and no logging.

As a whole-command baseline, this trains the first 65,536 frames of classic GridWorld PPO and
prints the seconds of training alone:

    .venv-peers/bin/python benchmarks/baselines/sb3_baseline.py gridworld-ppo --frames 65536
"""

from contextlib import suppress
from typing import Any

import gymnasium
import stable_baselines3 as sb3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from timing import UNLIMITED_FRAMES, Stopwatch, TimingComplete, time_baseline
from torch_helpers import ACTIVATIONS, count_updates, prepare_torch
from workloads import DQN, PPO, NetworkWorkload


class CycleTimer(BaseCallback):
    def __init__(self, stopwatch: Stopwatch) -> None:
        super().__init__()
        self.stopwatch = stopwatch

    def _on_rollout_start(self) -> None:
        if not self.stopwatch.is_running(self.model.num_timesteps):
            raise TimingComplete

    def _on_step(self) -> bool:
        return True


def make_env(workload: NetworkWorkload) -> DummyVecEnv:
    return DummyVecEnv([lambda: gymnasium.make(workload.task.gymnasium_id)] * workload.num_envs)


def get_shared_settings(workload: NetworkWorkload, seed: int, device: str) -> dict[str, Any]:
    return {
        "policy": "MlpPolicy",
        "policy_kwargs": {
            "net_arch": list(workload.hidden),
            "activation_fn": ACTIVATIONS[workload.activation],
            "optimizer_kwargs": {"fused": True},
        },
        "learning_rate": workload.learning_rate,
        "batch_size": workload.minibatch,
        "gamma": workload.gamma,
        "max_grad_norm": workload.max_grad_norm,
        "seed": seed,
        "device": device,
    }


def learn(model: BaseAlgorithm, stopwatch: Stopwatch) -> None:
    model.set_logger(Logger(None, output_formats=[]))
    count_updates(model.policy.optimizer, stopwatch)
    with suppress(TimingComplete):
        model.learn(UNLIMITED_FRAMES, callback=CycleTimer(stopwatch), log_interval=None)


def train_ppo(workload: PPO, seed: int, stopwatch: Stopwatch, device: str = "cpu") -> None:
    prepare_torch(workload, seed)
    env = make_env(workload)
    model = sb3.PPO(
        env=VecNormalize(env, gamma=workload.gamma) if workload.normalize else env,
        n_steps=workload.cycle_steps,
        n_epochs=workload.epochs,
        gae_lambda=workload.gae_lambda,
        clip_range=workload.clip,
        clip_range_vf=workload.value_clip,
        ent_coef=workload.entropy,
        vf_coef=workload.value_weight,
        **get_shared_settings(workload, seed, device),
    )
    learn(model, stopwatch)


def train_dqn(workload: DQN, seed: int, stopwatch: Stopwatch, device: str = "cpu") -> None:
    prepare_torch(workload, seed)
    model = sb3.DQN(
        env=make_env(workload),
        train_freq=workload.cycle_steps,
        gradient_steps=workload.cycle_updates,
        buffer_size=workload.replay,
        learning_starts=workload.warmup_frames,
        target_update_interval=workload.target_frames,
        exploration_fraction=workload.epsilon_frames / UNLIMITED_FRAMES,
        exploration_final_eps=workload.epsilon_end,
        **get_shared_settings(workload, seed, device),
    )
    learn(model, stopwatch)


if __name__ == "__main__":
    time_baseline(__doc__, ppo=train_ppo, dqn=train_dqn)
