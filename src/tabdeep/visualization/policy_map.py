"""An agent's state values and greedy actions, as a grid of cells to draw."""

import math
from contextlib import closing
from typing import NamedTuple

import numpy as np

from tabdeep.algorithms import Algorithm
from tabdeep.data.rollout import collect_step
from tabdeep.envs.policy_grid import PlotLayout, PolicyGrid
from tabdeep.envs.task import Task
from tabdeep.envs.vector import TransitionBuffer
from tabdeep.policy.exploration import Policy, Rule
from tabdeep.policy.inference import make_inference
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states
from tabdeep.utils.global_rng import preserve_global_rng_state
from tabdeep.visualization import projection
from tabdeep.visualization.projection import NO_ACTION

# One rollout for each: the first follows the policy, and the second shows the states around it.
ROLLOUT_EPSILONS = (0.1, 0.5)
ROLLOUT_NUM_ENVS, ROLLOUT_FRAMES = 8, 2_400


class PolicyMap(NamedTuple):
    values: np.ndarray  # [rows, columns]; NaN for a blank cell
    actions: np.ndarray  # [rows, columns]; NO_ACTION where all actions tie
    layout: PlotLayout


def make_policy_map(task: Task, algorithm: Algorithm) -> PolicyMap:
    """Evaluate the task's own map, or else project the states that the agent visits."""
    if (grid := task.make_policy_grid()) is not None:
        return _evaluate_grid(grid, algorithm)
    observations, action_mask = _collect_visited_states(task, algorithm)
    values, actions = evaluate_states(algorithm, observations, action_mask)
    axes = projection.select_axes(projection.list_axes(task, observations), values, actions)
    cell_values, cell_actions = projection.aggregate_cells(axes, values, actions)
    return PolicyMap(cell_values, cell_actions, projection.make_layout(axes))


def evaluate_states(
    algorithm: Algorithm, observations: np.ndarray, action_mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each state's value in the task's rewards, and its greedy legal action.

    The action is NO_ACTION where several are legal and all tie, as in an unvisited table row.
    """
    preferences = np.array(make_inference(algorithm.model)(observations))
    if action_mask is None:
        values = algorithm.compute_state_values(observations)
        action_mask = np.ones(preferences.shape, np.bool_)
    else:
        values = algorithm.compute_state_values(observations, action_mask)
    preferences[~action_mask] = -np.inf
    is_best = preferences == preferences.max(axis=-1, keepdims=True)
    is_tied = (is_best == action_mask).all(axis=-1) & (action_mask.sum(axis=-1) > 1)
    actions = np.where(is_tied, NO_ACTION, preferences.argmax(axis=-1))
    return values / algorithm.settings.reward_scale, actions


def _evaluate_grid(grid: PolicyGrid, algorithm: Algorithm) -> PolicyMap:
    is_shown = ~np.isnan(grid.observations[..., 0])
    observations = grid.observations[is_shown].astype(np.float32)
    values, actions = np.full(is_shown.shape, np.nan), np.full(is_shown.shape, NO_ACTION)
    values[is_shown], actions[is_shown] = evaluate_states(algorithm, observations)
    return PolicyMap(values, actions, grid.layout)


def _collect_visited_states(
    task: Task, algorithm: Algorithm
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return observations [frames, observation_size] and their action masks, if there are any."""
    settings, num_envs = algorithm.settings, min(ROLLOUT_NUM_ENVS, task.eval_num_envs)
    # A slow simulator has a low probe_steps, or a small budget.
    frame_count = min(ROLLOUT_FRAMES, settings.probe_steps or math.inf, settings.frames or math.inf)
    task_states, policy_states = (
        create_rng_states(settings.seed, RngPhase.VALIDATION, consumer, num_envs)
        for consumer in (RngConsumer.TASK, RngConsumer.POLICY)
    )
    policy = Policy(make_inference(algorithm.model), Rule.EPSILON_GREEDY, policy_states)
    max_steps = settings.eval_max_steps or task.max_steps
    envs = task.make_evaluation_env(num_envs, max_steps)  # reuses a Gymnasium task's instances
    batches = []
    with preserve_global_rng_state(), closing(envs):
        envs.restart(task_states)
        for epsilon in ROLLOUT_EPSILONS:
            policy.epsilon = epsilon
            batch = TransitionBuffer.empty(num_envs, math.ceil(frame_count / num_envs), task.spaces)
            for step in range(batch.action.shape[1]):
                collect_step(envs, policy, batch, step, None)
                if batch.done[:, step].any():  # evaluation environments may not reset themselves
                    envs.reset(batch.done[:, step].copy())
            batches.append(batch)
    observations = np.concatenate([row for batch in batches for row in batch.observation])
    action_mask = np.concatenate([row for batch in batches for row in batch.action_mask])
    return observations, action_mask if task.spaces.masked else None
