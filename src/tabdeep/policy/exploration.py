"""From Q-values or logits to actions: greedy, ε-greedy, or sampled from a softmax.

In the compiled functions, `preferences` has a Q-value or a logit for each action, and `mask` is
true for each legal action. A mask of length 0 makes all actions legal.
"""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from tensordict import TensorDictBase

from tabdeep.envs.vector import TransitionBuffer, VectorEnv
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models.discretizer import BinSpec, sum_active_rows
from tabdeep.policy.inference import Inference
from tabdeep.streams import randint, uniform
from tabdeep.utils.stateful import Stateful


class Rule(IntEnum):
    """How a policy selects an action: `GREEDY`, `EPSILON_GREEDY`, or `SOFTMAX` over logits."""

    GREEDY = 0
    EPSILON_GREEDY = 1
    SOFTMAX = 2


class ExplorationState(NamedTuple):
    """How actions are selected, and the state that each environment keeps between steps."""

    rule: int
    max_hold: int
    epsilon: np.ndarray  # of one element
    rng_states: np.ndarray
    held_action: np.ndarray
    held_steps: np.ndarray  # how many more times the held action is taken
    preferences: np.ndarray  # scratch memory, [action_count]


@compiled
def _is_legal(mask: np.ndarray, action: int) -> bool:
    return len(mask) == 0 or mask[action]


@compiled
def _argmax(preferences: np.ndarray, mask: np.ndarray) -> int:
    """The first legal action with the highest preference."""
    best = 0
    for action in range(1, len(preferences)):
        is_better = preferences[action] > preferences[best] or not _is_legal(mask, best)
        best = action if is_better and _is_legal(mask, action) else best
    return best


@compiled
def _sample_uniform(action_count: int, mask: np.ndarray, rng_state: np.ndarray) -> int:
    legal_count = action_count
    for action in range(len(mask)):
        legal_count -= 0 if mask[action] else 1
    selected = randint(rng_state, legal_count)
    for action in range(len(mask) - 1):  # skip the illegal actions up to the selected one
        selected += 1 if action <= selected and not mask[action] else 0
    return selected


@compiled
def _sample_epsilon_greedy(
    preferences: np.ndarray, mask: np.ndarray, epsilon: float, rng_state: np.ndarray
) -> tuple[int, bool]:
    """Return the action, and whether it is exploratory."""
    if uniform(rng_state) < epsilon:
        return _sample_uniform(len(preferences), mask, rng_state), True
    best, tie_count = _argmax(preferences, mask), 1
    for action in range(best + 1, len(preferences)):
        # Reservoir sampling: the n-th tied action replaces the best with probability 1/n.
        if preferences[action] == preferences[best] and _is_legal(mask, action):
            tie_count += 1
            best = action if randint(rng_state, tie_count) == 0 else best
    return best, False


@compiled
def _sample_softmax(logits: np.ndarray, mask: np.ndarray, rng_state: np.ndarray) -> int:
    selected = _argmax(logits, mask)
    max_logit, total_weight = logits[selected], 0.0
    for action in range(len(logits)):
        if _is_legal(mask, action):  # weighted reservoir sampling
            weight = math.exp(logits[action] - max_logit)
            total_weight += weight
            selected = action if uniform(rng_state) * total_weight < weight else selected
    return selected


@compiled
def select_action(
    state: ExplorationState,
    preferences: np.ndarray,
    mask: np.ndarray,
    env_index: int,
    episode_step: int,
) -> int:
    """Return a legal action. A held action is released by a reset, or when it becomes illegal."""
    rng_state = state.rng_states[env_index]
    if state.rule == Rule.GREEDY:
        return _argmax(preferences, mask)
    if state.rule == Rule.SOFTMAX:
        return _sample_softmax(preferences, mask, rng_state)
    is_holding = episode_step != 0 and state.held_steps[env_index] != 0
    if not (is_holding and _is_legal(mask, state.held_action[env_index])):
        action, explores = _sample_epsilon_greedy(preferences, mask, state.epsilon[0], rng_state)
        state.held_action[env_index] = action
        state.held_steps[env_index] = 1 + (randint(rng_state, state.max_hold) if explores else 0)
    state.held_steps[env_index] -= 1
    return state.held_action[env_index]


@compiled
def look_up_action(
    state: ExplorationState, grid: BinSpec, table: np.ndarray, observation: np.ndarray,
    mask: np.ndarray, env_index: int, episode_step: int,
) -> int:  # fmt: skip
    """`select_action`, with the preferences that `table` has for `observation`."""
    sum_active_rows(grid, table, observation, state.preferences)
    return select_action(state, state.preferences, mask, env_index, episode_step)


@compiled
def _select_actions(
    state: ExplorationState, preferences: np.ndarray, masks: np.ndarray,
    episode_steps: np.ndarray, actions: np.ndarray, step: int,
) -> None:  # fmt: skip
    for env_index in range(len(actions)):
        actions[env_index, step] = select_action(
            state, preferences[env_index], masks[env_index], env_index, episode_steps[env_index]
        )


@compiled
def _look_up_actions(
    state: ExplorationState, grid: BinSpec, table: np.ndarray, observations: np.ndarray,
    masks: np.ndarray, episode_steps: np.ndarray, actions: np.ndarray, step: int,
) -> None:  # fmt: skip
    for env_index in range(len(actions)):
        observation, mask = observations[env_index], masks[env_index]
        actions[env_index, step] = look_up_action(
            state, grid, table, observation, mask, env_index, episode_steps[env_index]
        )


@compiled
def _select_next_actions(
    state: ExplorationState, next_preferences: np.ndarray, next_masks: np.ndarray,
    actions: np.ndarray, done: np.ndarray, next_actions: np.ndarray,
) -> None:  # fmt: skip
    num_envs, num_steps = actions.shape
    for env_index in range(num_envs):
        for step in range(num_steps):
            preferences, mask = next_preferences[env_index, step], next_masks[env_index, step]
            if done[env_index, step, 0]:
                rng_state = state.rng_states[env_index]
                action = _sample_epsilon_greedy(preferences, mask, state.epsilon[0], rng_state)[0]
            elif step + 1 < num_steps:
                action = actions[env_index, step + 1]
            else:
                action = select_action(state, preferences, mask, env_index, 1)
                state.held_steps[env_index] += 1  # so that the next batch starts with it
            next_actions[env_index, step] = action


class Policy(Stateful):
    """Selects actions by `rule` from a model's outputs, in one environment per RNG state.

    Args:
        max_hold: An exploratory ε-greedy action is repeated for 1 to `max_hold` steps.
    """

    checkpoint_fields = {
        "streams": "rng_states",
        "held_action": "held_action",
        "held_steps": "held_steps",
    }

    def __init__(
        self, inference: Inference, rule: Rule, rng_states: np.ndarray, max_hold: int = 1
    ) -> None:
        self.inference, self.rule, self.rng_states = inference, rule, rng_states
        self._epsilon = torch.zeros(1, dtype=torch.float64)
        self.held_action = np.zeros(len(rng_states), np.int64)
        self.held_steps = np.zeros(len(rng_states), np.int64)
        self.exploration_state = ExplorationState(
            int(rule), max_hold, self._epsilon.numpy(), rng_states, self.held_action,
            self.held_steps, np.zeros(inference.action_count, np.float32),
        )  # fmt: skip

    @property
    def epsilon(self) -> float:
        return self._epsilon.item()

    @epsilon.setter
    def epsilon(self, value: float | torch.Tensor) -> None:
        self._epsilon.fill_(value)

    def act(
        self,
        envs: VectorEnv,
        batch: TransitionBuffer,
        step: int | torch.Tensor,
        table: np.ndarray | None = None,
    ) -> None:
        """Write each environment's action to `batch.action[:, step]`.

        Args:
            table: A result of `inference.get_lookup_table`, which replaces the forward pass.
        """
        state, discretizer = self.exploration_state, self.inference.discretizer
        arguments = envs.action_mask, envs.episode_steps, batch.action, step
        if table is None or discretizer is None:
            preferences = self.inference.compute_outputs(torch.from_numpy(envs.observation))
            get_cached_kernel(_select_actions)(state, preferences, *arguments)
        else:
            look_up_actions = get_cached_kernel(_look_up_actions)
            look_up_actions(state, discretizer.grid, table, envs.observation, *arguments)

    def select_next_actions(self, batch: TensorDictBase) -> torch.Tensor:
        """Return the action after each transition of the latest batch: [num_envs, num_steps].

        After the batch's last step, that action is drawn now and taken in the next batch. After an
        episode's end, it is drawn for the final observation and never taken.
        """
        actions = batch["action"]
        preferences = self.inference.compute_outputs(batch["next", "observation"].flatten(0, 1))
        masks = batch.get(("next", "action_mask"), None)
        masks = torch.empty(*actions.shape, 0, dtype=torch.bool) if masks is None else masks
        next_actions = torch.empty(actions.shape, dtype=torch.int64)
        get_cached_kernel(_select_next_actions)(
            self.exploration_state, preferences.view(*actions.shape, -1), masks,
            actions, batch["next", "done"], next_actions,
        )  # fmt: skip
        return next_actions

    def state_dict(self) -> dict[str, Any]:
        """A user's algorithm may set `epsilon` itself, with no schedule to compute it again."""
        return super().state_dict() | {"epsilon": self.epsilon}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.epsilon = self.epsilon if state["epsilon"] is None else state["epsilon"]

    def check_held_actions(self, action_count: int) -> None:
        """Compiled code does not check its indices, so a state from a file is checked here."""
        minimum, maximum = self.held_action.min(), self.held_action.max()
        if minimum < 0 or maximum >= action_count:
            raise ValueError(
                f"held_action must be in [0, {action_count}), "
                f"got values from {minimum} to {maximum}"
            )
