"""A trained agent: what it needs to act, without what it needed only to learn."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tabdeep import checkpoint
from tabdeep.config.migrations import migrate_settings
from tabdeep.envs.spaces import Spaces, list_leaves
from tabdeep.errors import InputError
from tabdeep.models import Model
from tabdeep.models.serialization import describe_model, restore_model
from tabdeep.policy.inference import Inference, make_inference
from tabdeep.utils import run_files
from tabdeep.utils.torch_globals import isolate_rng
from tabdeep.utils.user_code import name_user_objects


@dataclass
class Agent:
    """A model that acts on a task's raw observations. Its methods may be called from any thread.

    Attributes:
        model: The `nn.Module` from flat observations to Q-values or logits.
        settings: The settings of the run that trained it.
        epsilon: The last ε of training if the outputs are Q-values, and None if they are logits.
    """

    model: Model
    settings: dict[str, Any]
    epsilon: float | None

    @cached_property
    def inference(self) -> Inference:
        """The model as a function of flat NumPy observations, in float32."""
        return make_inference(self.model)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.get("seed"))

    def get_action_values(self, observations: Any) -> np.ndarray:
        """Return Q-values or logits [batch, actions] for a list or array of raw observations."""
        try:
            flat = np.array(self.model.spaces.flatten(observations), order="C")
        except ValueError as error:
            raise InputError(
                f"Expected a batch of the task's observations: {error}. "
                "Pass a single one as [observation], or to predict."
            ) from None
        if not np.isfinite(flat).all():
            raise InputError("An observation is NaN or infinite.")
        return self.inference(flat)

    def act(self, observations: Any, action_mask: Any = None) -> np.ndarray:
        """Return the greedy action for each of a list or array of raw observations.

        Args:
            observations: A batch of the task's observations.
            action_mask: [batch, actions], true for a legal action. None allows every action.
        """
        return self._select_best_actions(self.get_action_values(observations), action_mask)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """Return `(action, None)` for one observation or a batch, as Stable-Baselines3 does.

        Args:
            observation: One raw observation, or a batch of them.
            state, episode_start: Unused, as the agent has no memory.
            deterministic: If false, sample as in training: ε-greedily, or from the softmax.
            action_masks: A mask for each observation, true for a legal action.
        """
        is_single = _is_single_observation(self.model.spaces, observation)
        if is_single:
            observation = [observation]
            action_masks = None if action_masks is None else [action_masks]
        values = self.get_action_values(observation)
        if not deterministic:
            values = self._perturb_values(values)
        actions = self._select_best_actions(values, action_masks)
        return (actions[0] if is_single else actions), None

    def save(self, path: PathLike | str) -> None:
        """Write a safetensors file that `tabdeep.load` reads."""
        content = {"settings": self.settings, "epsilon": self.epsilon, **describe_model(self.model)}
        checkpoint.write_checkpoint(Path(path), "agent", content)

    def _perturb_values(self, values: np.ndarray) -> np.ndarray:
        """Add noise, so that the argmax over any set of legal actions is a sample of the policy."""
        noise = self._rng.gumbel(size=values.shape)
        if self.epsilon is None:
            return values + noise
        return np.where(self._rng.random((len(values), 1)) < self.epsilon, noise, values)

    def _select_best_actions(self, values: np.ndarray, action_mask: Any) -> np.ndarray:
        spaces = self.model.spaces
        if action_mask is not None:
            values = np.where(_flatten_masks(spaces, action_mask, len(values)), values, -np.inf)
        return spaces.decode_actions(values.argmax(-1))


def _flatten_masks(spaces: Spaces, masks: Any, batch_size: int) -> np.ndarray:
    try:
        rows = [spaces.flatten_mask(mask) for mask in masks]
    except (ValueError, TypeError) as error:
        raise InputError(f"Expected an action mask for each observation: {error}.") from None
    if len(rows) != batch_size:
        raise InputError(f"There are {len(rows)} action masks for {batch_size} observations.")
    flat = np.array(rows, np.bool_).reshape(batch_size, spaces.actions)
    if not flat.any(-1).all():
        raise InputError(f"The action mask at index {flat.any(-1).argmin()} has no legal action.")
    return flat


def _is_single_observation(spaces: Spaces, observation: Any) -> bool:
    """Whether the first array in `observation` lacks a batch dimension."""
    path, size = list_leaves(spaces.structure)[0]
    try:
        for key in path:
            if isinstance(observation, list):
                return False  # of whole observations
            observation = observation[key]
        shape = np.shape(observation)
    except (LookupError, TypeError, ValueError):
        return False  # `flatten` names the mismatch
    is_discrete = size == 1 and spaces.dimensions[0].kind == "category"
    is_batch_of_one = len(shape) > (0 if is_discrete else 1) and shape[0] == 1
    return np.prod(shape) == size and not is_batch_of_one


def load(
    path: PathLike | str, *, algo: str | type | None = None, model: str | type | None = None
) -> Agent:
    """Load the agent in a checkpoint file or a run directory, on the CPU.

    A file never causes an import, so a model with your own `forward` needs `algo` or `model`.

    Args:
        path: A safetensors file, a run directory, or the result of `tabdeep.train`.
        algo: The algorithm that trained it, or its `module:Class`. It then builds the model.
        model: The model's class, or its `module:Class`. A subclass of `MLP` or `QTable` is built as
            `Class(spaces, shape)`, and the class of a run's `model` setting as it was in the run.
    """
    path = run_files.get_agent_path(Path(path).expanduser())
    content = checkpoint.read_checkpoint(path, "agent")
    with checkpoint.wrap_checkpoint_errors(path), isolate_rng():
        content["settings"] = migrate_settings(content["settings"])
        restored = restore_model(content, name_user_objects({"algo": algo})["algo"], model)
        if not is_finite(restored):
            raise InputError("it holds weights that are NaN or infinite")
        epsilon = None if content["epsilon"] is None else float(content["epsilon"])
        return Agent(restored, content["settings"], epsilon)


def is_finite(model: torch.nn.Module) -> bool:
    """Whether no stored weight of `model` is NaN or infinite."""
    return all(tensor.isfinite().all() for tensor in model.state_dict().values())
