"""rejax on a workload, with environment and training compiled together by JAX and no evaluation.

It clips gradients element by element, and its DQN has only the squared loss. Its replay buffer is
given the sampler that all other implementations have, which is faster than its own.

As a whole-command baseline, this imports, compiles and trains classic MountainCar PPO (the
seconds that it prints include compiling):

    .venv-peers/bin/python benchmarks/baselines/rejax_baseline.py mountaincar-ppo --frames 1000000
"""

import math
from typing import Any

import jax
import rejax
from gymnax_gridworld import GridWorld
from rejax.algos.algorithm import Algorithm, register_init
from rejax.buffers import Minibatch, ReplayBuffer
from timing import Stopwatch, time_baseline
from workloads import DQN, GRIDWORLD, PPO, NetworkWorkload

CALL_UPDATES = 400  # enough in each compiled call to hide the cost of calling it


class UniformReplay(ReplayBuffer):
    """Samples with replacement. The parent ranks the whole buffer for every minibatch."""

    def sample(self, num: int, rng: jax.Array) -> Minibatch:
        rows = jax.random.randint(rng, (num,), 0, self.num_entries)
        return jax.tree.map(lambda column: column[rows], self.data)


class UniformReplayDQN(rejax.DQN):
    @register_init
    def initialize_replay_buffer(self, rng: jax.Array) -> dict[str, ReplayBuffer]:
        buffer = UniformReplay.empty(self.buffer_size, self.obs_space, self.action_space)
        return {"replay_buffer": buffer}


def get_shared_settings(workload: NetworkWorkload) -> dict[str, Any]:
    return {
        "env": GridWorld() if workload.task == GRIDWORLD else workload.task.gymnasium_id,
        "num_envs": workload.num_envs,
        "learning_rate": workload.learning_rate,
        "gamma": workload.gamma,
        "max_grad_norm": workload.max_grad_norm,
        "normalize_observations": workload.normalize,
        "normalize_rewards": workload.normalize,
    }


def make_ppo(workload: PPO) -> Algorithm:
    return rejax.PPO.create(
        agent_kwargs={"hidden_layer_sizes": workload.hidden, "activation": workload.activation},
        num_steps=workload.cycle_steps,
        num_epochs=workload.epochs,
        num_minibatches=workload.minibatches,
        gae_lambda=workload.gae_lambda,
        clip_eps=workload.clip,
        ent_coef=workload.entropy,
        vf_coef=workload.value_weight,
        **get_shared_settings(workload),
    )


def make_dqn(workload: DQN) -> Algorithm:
    algorithm = UniformReplayDQN.create(
        agent_kwargs={"activation": workload.activation},
        num_epochs=workload.cycle_updates,
        batch_size=workload.minibatch,
        buffer_size=workload.replay,
        fill_buffer=workload.warmup_frames,
        target_update_freq=workload.target_frames,
        polyak=0.0,
        ddqn=False,
        eps_end=workload.epsilon_end,
        total_timesteps=workload.epsilon_frames,
        exploration_fraction=1.0,
        **get_shared_settings(workload),
    )
    # `create` takes no layer sizes for DQN.
    return algorithm.replace(agent=algorithm.agent.clone(hidden_layer_sizes=workload.hidden))


def read_progress(state: Any, stopwatch: Stopwatch) -> int:
    """Wait for the state, tell the stopwatch what was trained, and return the frames so far."""
    networks = [state.q_ts] if hasattr(state, "q_ts") else [state.actor_ts, state.critic_ts]
    jax.block_until_ready(state)
    stopwatch.updates = int(networks[0].step)
    weights = jax.tree.leaves([network.params for network in networks])
    stopwatch.parameters = sum(array.size for array in weights)
    return int(state.global_step)


def train(workload: NetworkWorkload, seed: int, stopwatch: Stopwatch) -> None:
    algorithm = make_ppo(workload) if isinstance(workload, PPO) else make_dqn(workload)

    def run_cycles(state: Any, cycles: int) -> Any:
        return jax.lax.fori_loop(0, cycles, lambda _, old: algorithm.train_iteration(old), state)

    def start(cycles: int) -> Any:
        return jax.jit(lambda key: run_cycles(algorithm.init_state(key), cycles))(
            jax.random.key(seed)
        )

    if frames := stopwatch.options.frames:
        stopwatch.is_running(0)
        state = start(math.ceil(frames / workload.cycle_frames))
        stopwatch.is_running(read_progress(state, stopwatch))
        return
    state = start(0)
    cycles = max(1, CALL_UPDATES // workload.cycle_updates)
    # Compiled ahead, so that it cannot silently compile again inside the timed window.
    call = jax.jit(lambda old: run_cycles(old, cycles), donate_argnums=0).lower(state).compile()
    state = call(state)
    while stopwatch.is_running(read_progress(state, stopwatch)):
        state = call(state)


if __name__ == "__main__":
    time_baseline(__doc__, ppo=train, dqn=train)
