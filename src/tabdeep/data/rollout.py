"""Filling a batch with transitions."""

import numpy as np
import torch

from tabdeep.acceleration.loop import CapturedLoop, call_python
from tabdeep.envs.compiled_vector import CompiledVectorEnv, VectorEnvArrays, step_env
from tabdeep.envs.vector import TransitionBuffer, VectorEnv
from tabdeep.jit import compiled
from tabdeep.models.discretizer import BinSpec
from tabdeep.policy.exploration import ExplorationState, Policy, look_up_action


def collect_rollout(
    envs: VectorEnv,
    policy: Policy,
    batch: TransitionBuffer,
    table: np.ndarray | None,
    step_loop: CapturedLoop | None = None,
) -> None:
    """Fill all the steps of `batch`, in the active environments.

    Args:
        table: A result of `inference.get_lookup_table`. With it, a compiled task's whole rollout
            is one kernel call.
        step_loop: A loop over `collect_step` with the same arguments, to use otherwise.
    """
    discretizer, num_steps = policy.inference.discretizer, batch.action.shape[1]
    if table is not None and discretizer is not None and isinstance(envs, CompiledVectorEnv):
        arguments = batch, policy.exploration_state, discretizer.grid, table
        envs.run_kernel(_collect_with_table, *arguments)
    elif step_loop is not None:
        step_loop(num_steps)
    else:
        for step in range(num_steps):
            collect_step(envs, policy, batch, step, table)


def collect_step(
    envs: VectorEnv,
    policy: Policy,
    batch: TransitionBuffer,
    step: int | torch.Tensor,
    table: np.ndarray | None,
) -> None:
    policy.act(envs, batch, step, table)
    if isinstance(envs, CompiledVectorEnv):
        envs.step(batch, step)  # type: ignore[arg-type]
    else:
        call_python(envs.step, batch, step)


@compiled
def _collect_with_table(
    arrays: VectorEnvArrays,
    batch: TransitionBuffer,
    state: ExplorationState,
    grid: BinSpec,
    table: np.ndarray,
) -> None:
    num_envs, num_steps = batch.action.shape
    for env_index in range(num_envs):
        for step in range(num_steps if arrays.active[env_index] else 0):
            observation, mask = arrays.observation[env_index], arrays.action_mask[env_index]
            batch.action[env_index, step] = look_up_action(
                state, grid, table, observation, mask, env_index, arrays.episode_steps[env_index]
            )
            step_env(arrays, batch, env_index, step)
