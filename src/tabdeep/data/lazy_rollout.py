"""A rollout on a compiled finite task that evaluates a network only on the states that it visits.

The network is constant during a rollout. So each environment advances until it reaches a state
with no outputs yet, one forward pass computes all such states, and the environments continue.
"""

from typing import NamedTuple

import numpy as np
import torch

from tabdeep.acceleration.loop import MAX_ITERATIONS, CapturedLoop, break_loop
from tabdeep.config import Settings
from tabdeep.envs.compiled_vector import CompiledVectorEnv, VectorEnvArrays, step_env
from tabdeep.envs.vector import TransitionBuffer, VectorEnv
from tabdeep.jit import compiled
from tabdeep.models.discretizer import BinSpec, get_state_index
from tabdeep.policy.exploration import ExplorationState, Policy, select_action
from tabdeep.policy.inference import NetworkInference

# The rows of each forward pass. With more, the last passes of a rollout are mostly padding.
ROWS_PER_PASS = 32
MIN_STEPS, MIN_PARAMETERS, MAX_STATE_COUNT = 16, 2**15, 2**18


class _Cache(NamedTuple):
    outputs: np.ndarray  # [state_count + 1, action_count]; the last row receives the padding
    ready_passes: np.ndarray  # [state_count]; the passes after which a state has outputs, or 0
    next_steps: np.ndarray  # [num_envs]
    requested_states: np.ndarray  # [ROWS_PER_PASS]
    requested_observations: np.ndarray  # [ROWS_PER_PASS, observation_size]


@compiled
def _advance_envs(
    arrays: VectorEnvArrays, batch: TransitionBuffer, exploration: ExplorationState, grid: BinSpec,
    cache: _Cache, pass_count: int, loop_counters: np.ndarray,
) -> None:  # fmt: skip
    request_count = 0
    for env_index in range(len(cache.next_steps)):
        observation, mask = arrays.observation[env_index], arrays.action_mask[env_index]
        for step in range(cache.next_steps[env_index], batch.action.shape[1]):
            state = get_state_index(grid, observation)
            if cache.ready_passes[state] == 0 and request_count < ROWS_PER_PASS:
                cache.ready_passes[state] = pass_count + 1
                cache.requested_states[request_count] = state
                for axis in range(len(observation)):
                    cache.requested_observations[request_count, axis] = observation[axis]
                request_count += 1
            if not 0 < cache.ready_passes[state] <= pass_count:
                break
            batch.action[env_index, step] = select_action(
                exploration, cache.outputs[state], mask, env_index, arrays.episode_steps[env_index]
            )
            step_env(arrays, batch, env_index, step)
            cache.next_steps[env_index] = step + 1
    for row in range(request_count, ROWS_PER_PASS):
        cache.requested_states[row] = len(cache.ready_passes)
        # Rows can affect each other's rounding, so the padding must not depend on earlier rollouts.
        for axis in range(cache.requested_observations.shape[1]):
            cache.requested_observations[row, axis] = cache.requested_observations[0, axis]
    if request_count == 0:
        break_loop(loop_counters)


def is_lazy_rollout_faster(envs: VectorEnv, policy: Policy, num_steps: int) -> bool:
    """Whether it beats both a forward pass at each step and a table of all states."""
    inference = policy.inference
    return (
        isinstance(envs, CompiledVectorEnv)
        and isinstance(inference, NetworkInference)
        and inference.is_native
        and inference.discretizer is not None
        and inference.parameter_count >= MIN_PARAMETERS
        and envs.num_envs >= ROWS_PER_PASS
        and num_steps >= MIN_STEPS
        and envs.num_envs * num_steps / 4 < inference.discretizer.count <= MAX_STATE_COUNT
    )


class LazyRollout:
    def __init__(
        self, envs: CompiledVectorEnv, policy: Policy, batch: TransitionBuffer, settings: Settings
    ) -> None:
        assert policy.inference.discretizer is not None
        self.envs, self.policy, self.batch = envs, policy, batch
        self.grid, state_count = (
            policy.inference.discretizer.grid,
            policy.inference.discretizer.count,
        )
        self.tensors = (
            torch.empty(state_count + 1, policy.inference.action_count),
            torch.empty(state_count, dtype=torch.int32),
            torch.empty(envs.num_envs, dtype=torch.int64),
            torch.empty(ROWS_PER_PASS, dtype=torch.int64),
            torch.tensor(envs.observation[:ROWS_PER_PASS]),
        )
        self.cache = _Cache._make(tensor.numpy() for tensor in self.tensors)
        self.loop = CapturedLoop(self._run_pass, settings)

    def collect(self) -> None:
        _, ready_passes, next_steps, _, _ = self.tensors
        ready_passes.zero_()
        next_steps.zero_()
        self.loop(MAX_ITERATIONS)

    def _run_pass(self) -> None:
        self.envs.run_kernel(
            _advance_envs, self.batch, self.policy.exploration_state, self.grid, self.cache,
            self.loop.index, self.loop.counters,
        )  # fmt: skip
        outputs, _, _, states, observations = self.tensors
        outputs.index_copy_(0, states, self.policy.inference.compute_outputs(observations))
