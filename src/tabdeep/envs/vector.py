"""The vectorised environment interface, and the buffer that it writes transitions to."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from tabdeep.config import limits
from tabdeep.envs.spaces import Spaces
from tabdeep.utils.stateful import Stateful


class TransitionBuffer(NamedTuple):
    """Preallocated arrays of a batch, each with leading dimensions [num_envs, num_steps]."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray  # float32, for the learner
    next_observation: np.ndarray  # the final observation where `done`, never the reset's
    terminated: np.ndarray
    truncated: np.ndarray
    done: np.ndarray
    events: np.ndarray
    action_mask: np.ndarray  # [num_envs, num_steps, mask_size]; true for a legal action
    next_action_mask: np.ndarray  # all true after a termination
    task_reward: np.ndarray  # float64 and without `train_wrappers`, for episode returns

    @classmethod
    def empty(cls, num_envs: int, steps: int, spaces: Spaces) -> "TransitionBuffer":
        shape, observation_size = (num_envs, steps), len(spaces.dimensions)
        size, advice = num_envs * steps * observation_size * 8, "Lower batch_frames or num_envs."
        limits.check_limit("The bytes of a batch", size, limits.MAX_BUFFER_BYTES, advice)
        return cls(
            observation=np.zeros((*shape, observation_size), np.float32),
            action=np.zeros(shape, np.int64),
            reward=np.zeros(shape, np.float32),
            next_observation=np.zeros((*shape, observation_size), np.float32),
            terminated=np.zeros(shape, np.bool_),
            truncated=np.zeros(shape, np.bool_),
            done=np.zeros(shape, np.bool_),
            events=np.zeros(shape, np.uint8),
            action_mask=np.ones((*shape, spaces.mask_size), np.bool_),
            next_action_mask=np.ones((*shape, spaces.mask_size), np.bool_),
            task_reward=np.zeros(shape, np.float64),
        )


class VectorEnv(Stateful, ABC):
    """`num_envs` environments of one task, each of which resets as soon as its episode ends.

    This is not a `gymnasium.vector.VectorEnv`: it reads its actions from a `TransitionBuffer` and
    writes the transitions there. All its arrays are updated in place.

    Attributes:
        observation: The current observations, [num_envs, observation_size].
        action_mask: The legal actions in those states, [num_envs, mask_size].
        episode_steps: The steps taken in each open episode.
        rng_states: The random stream of each environment, [num_envs, 2].
        active: Which environments `step` advances.
    """

    checkpoint_fields = {
        "observation": "observation",
        "steps": "episode_steps",
        "streams": "rng_states",
    }

    def __init__(self, spaces: Spaces, num_envs: int, max_steps: int) -> None:
        self.spaces, self.num_envs, self.max_steps = spaces, num_envs, max_steps
        self.observation = np.zeros((num_envs, len(spaces.dimensions)), np.float32)
        self.action_mask = np.ones((num_envs, spaces.mask_size), np.bool_)
        self.episode_steps = np.zeros(num_envs, np.int64)
        self.rng_states = np.zeros((num_envs, 2), np.uint64)
        self.active = np.ones(num_envs, np.bool_)

    def restart(self, rng_states: np.ndarray, active_count: int | None = None) -> None:
        """Start new episodes on new random streams, in all environments or the first few."""
        self.rng_states[:] = rng_states
        self.active[:] = False
        self.active[:active_count] = True
        self.reset(self.active)

    @abstractmethod
    def reset(self, reset_mask: np.ndarray) -> None:
        """Start a new episode in the environments where `reset_mask` is true."""

    @abstractmethod
    def step(self, batch: TransitionBuffer, step: int) -> None:
        """Take `batch.action[:, step]` in the active environments, and record the transitions."""

    def list_episode_infos(self) -> list[dict[str, float]]:
        """Return the `info` metrics of each environment's last episode, if there are any."""
        return []

    def is_self_truncated(self, env_index: int) -> bool:
        """Whether the environment itself truncated its last episode that reached `max_steps`."""
        return False

    def close(self) -> None:
        """Release the environments' external resources."""
