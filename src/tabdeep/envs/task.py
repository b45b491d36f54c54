"""The interface of a task: its spaces, its vectorised environment and its optional features."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np

from tabdeep.envs.policy_grid import PolicyGrid
from tabdeep.envs.spaces import Spaces
from tabdeep.envs.transition_model import TransitionModel
from tabdeep.envs.vector import VectorEnv

# Event flags of a step. An episode's events are the union over its steps.
SUCCESS = 1
COLLISION = 2
SUCCESS_DEFINED = 4  # the task reports whether this episode is a success


class Task(ABC):
    """An environment with its settings. The constructor is cheap, and rejects invalid input.

    Only `make_vector_env` is required. Each other method enables one feature.

    Attributes:
        max_steps: The task's step limit, or a fallback if `has_step_limit` is false.
        builtin_id: The id of the Gymnasium environment that this task equals. It is None for a
            user's class, even under a built-in id.
        eval_num_envs: The number of evaluation episodes to run in parallel.
        action_names: A label for each action. The policy plot draws `up`, `right`, `down` and
            `left` as arrows and `stay` as a dot, and `tabdeep play` maps them to the arrow keys.
        observation_names: Axis labels for the policy plot, in place of the dimensions' names.
        is_solvable_on_grid: Whether the dynamics are compiled and deterministic, and the state
            equals an observation of a few bounded real values.
    """

    name: str
    spaces: Spaces
    max_steps: int
    has_step_limit = True
    builtin_id: str | None = None
    eval_num_envs: int
    action_names: tuple[str, ...] = ()
    observation_names: tuple[str, ...] = ()
    is_solvable_on_grid = False

    @abstractmethod
    def make_vector_env(self, num_envs: int, max_steps: int) -> VectorEnv:
        """Return `num_envs` environments that truncate their episodes after `max_steps`."""

    def make_training_env(self, num_envs: int, max_steps: int) -> VectorEnv:
        """Return the environments for training, to which `train_wrappers` apply."""
        return self.make_vector_env(num_envs, max_steps)

    def make_evaluation_env(self, num_envs: int, max_steps: int) -> VectorEnv:
        """Return environments that play one episode each between calls of `restart`."""
        return self.make_vector_env(num_envs, max_steps)

    def make_gymnasium_env(self, render_mode: str | None = None) -> gymnasium.Env | None:
        """Return the task as a Gymnasium environment with no step limit, if it has that form."""
        return None

    def get_resolved_settings(self) -> dict[str, Any]:
        """Return the values that the task derived for its unset settings."""
        return {}

    def is_fallback_limit(self, max_steps: int) -> bool:
        """Whether `max_steps` is the limit that tabdeep gives a task that has none."""
        return not self.has_step_limit and max_steps == self.max_steps

    def get_notes(self) -> list[str]:
        """Return what the probe decided about this task, as sentences."""
        return []

    def get_probe_result(self) -> dict[str, Any] | None:
        """Return the probe's result as JSON data, or None for a task that is not probed."""
        return None

    def set_probe_result(self, result: dict[str, Any] | None) -> None:  # noqa: B027
        """Use a stored result instead of probing. Call this before reading `spaces`."""

    def close(self) -> None:  # noqa: B027
        """Close the environment instances that the task keeps for reuse."""

    def compute_metrics(self, lengths: np.ndarray, events: np.ndarray) -> dict[str, float | None]:
        """Return task-specific metrics from episode lengths and event flags, both [episodes]."""
        return {}

    def get_transition_model(self) -> TransitionModel | None:
        """Return the exact dynamics of a finite task, which give its optimal return."""
        return None

    def compute_return_bound(self, max_steps: int) -> float | None:
        """Return an upper bound on the mean return, for a task that cannot be solved."""
        return None

    def make_policy_grid(self) -> PolicyGrid | None:
        """Return the observations that the policy plot shows, if the task has a natural map."""
        return None
