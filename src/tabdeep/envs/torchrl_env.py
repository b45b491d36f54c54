"""Any task as a batched TorchRL environment."""

import tabdeep.utils.torchrl_import  # noqa: F401

# isort: split
from functools import partial
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Binary, Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from tabdeep.config import TaskSettings, validate_settings
from tabdeep.envs.registration import make_task
from tabdeep.envs.task import Task
from tabdeep.envs.vector import TransitionBuffer
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states
from tabdeep.utils.user_code import name_user_objects

DONE_KEYS = ("done", "terminated", "truncated")


def to_tensordict(batch: TransitionBuffer) -> TensorDict:
    """Return the batch in TorchRL's layout, sharing its memory."""
    outcome = {
        name: torch.from_numpy(getattr(batch, name))[..., None] for name in ("reward", *DONE_KEYS)
    }
    tensordict = TensorDict(
        observation=torch.from_numpy(batch.observation),
        action=torch.from_numpy(batch.action),
        next={"observation": torch.from_numpy(batch.next_observation), **outcome},
        batch_size=batch.action.shape,
    )
    if batch.action_mask.size:
        tensordict["action_mask"] = torch.from_numpy(batch.action_mask)
        tensordict["next", "action_mask"] = torch.from_numpy(batch.next_action_mask)
    return tensordict


class TorchRLEnv(EnvBase):
    """A task with batch size [num_envs], for TorchRL's collectors and transforms.

    Its keys are `observation` (flat float32), `action` (an index), `reward`, `done`, `terminated`,
    `truncated` and, if the task has masks, `action_mask`. tabdeep's own collector steps `envs`
    directly, which saves a TensorDict for each step.

    Args:
        task: A `Task`, or anything that `tabdeep.train` takes as `env`.
        max_steps: The step limit. The default is the task's.
        **settings: Task settings, such as `grid_size`, `env_kwargs` or `wrappers`.
    """

    def __init__(
        self,
        task: Any,
        num_envs: int = 1,
        seed: int = 0,
        max_steps: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(batch_size=torch.Size([num_envs]))
        if not isinstance(task, Task):
            values = name_user_objects({"env": task, **settings})
            task = make_task(validate_settings(TaskSettings, values), seed)
        elif settings:
            raise TypeError(f"a Task has its settings already, but got {', '.join(settings)}")
        self._make_envs = partial(task.make_training_env, num_envs, max_steps or task.max_steps)
        self.envs, self._are_envs_closed = self._make_envs(), False
        self._transition = TransitionBuffer.empty(num_envs, 1, task.spaces)
        specs = {"observation": Unbounded(shape=self.envs.observation.shape, dtype=torch.float32)}
        if task.spaces.masked:
            specs["action_mask"] = Binary(shape=self.envs.action_mask.shape, dtype=torch.bool)
        flag = Categorical(2, shape=(num_envs, 1), dtype=torch.bool)
        self.observation_spec = Composite(specs, shape=(num_envs,))
        self.action_spec = Categorical(task.spaces.actions, shape=(num_envs,))
        self.reward_spec = Unbounded(shape=(num_envs, 1))
        self.done_spec = Composite({name: flag.clone() for name in DONE_KEYS}, shape=(num_envs,))
        self._set_seed(seed)

    def _reopen_envs(self) -> None:
        """A TorchRL collector closes its environment when it ends, and callers then reuse it."""
        if self._are_envs_closed:
            rng_states = self.envs.rng_states
            self.envs, self._are_envs_closed = self._make_envs(), False
            self.envs.restart(rng_states)

    def _set_seed(self, seed: int | None) -> None:
        self._reopen_envs()
        self.envs.restart(
            create_rng_states(seed or 0, RngPhase.TRAINING, RngConsumer.TASK, self.envs.num_envs)
        )

    def _reset(self, tensordict: TensorDictBase | None, **kwargs: object) -> TensorDictBase:
        self._reopen_envs()
        if tensordict is not None and "_reset" in tensordict:
            # An environment whose episode has just ended has reset itself.
            self.envs.reset(tensordict["_reset"].numpy().ravel() & (self.envs.episode_steps > 0))
        else:
            self.envs.reset(np.ones(self.envs.num_envs, np.bool_))
        state = {name: torch.tensor(getattr(self.envs, name)) for name in self.observation_keys}
        return self.full_done_spec.zero().update(state)

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        actions, spaces = tensordict["action"].numpy(), self.envs.spaces
        if actions.min() < 0 or actions.max() >= spaces.actions:
            raise ValueError(f"action must be in [0, {spaces.actions}), got {actions.tolist()}")
        if spaces.masked and not self.envs.action_mask[np.arange(len(actions)), actions].all():
            raise ValueError(
                f"action_mask forbids one of the actions {actions.tolist()}. For random actions, "
                "append TorchRL's ActionMask transform."
            )
        self._transition.action[:, 0] = actions
        self.envs.step(self._transition, 0)
        return to_tensordict(self._transition)["next"][:, 0].clone()

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.envs.close()
        self._are_envs_closed = True
        super().close(raise_if_closed=raise_if_closed)
