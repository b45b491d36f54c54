"""What the trainer needs of an algorithm: a policy, and a way to learn from a batch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from tensordict import TensorDictBase

from tabdeep import config
from tabdeep.checkpoint.reflection import is_built_in
from tabdeep.envs.spaces import Spaces
from tabdeep.models import Model
from tabdeep.optim.schedules import Progress, Schedule
from tabdeep.policy.exploration import Policy, Rule
from tabdeep.policy.inference import make_inference
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states
from tabdeep.utils.stateful import Stateful
from tabdeep.utils.tensor_batch import TensorBatch, flatten_batch


class Algorithm(Stateful, ABC):
    """The base of all algorithms. A subclass sets `model` and `policy`, and implements `learn`.

    The attributes that a subclass adds are saved for resuming. The trainer seeds and saves the
    global generators of torch, `random` and `np.random`.

    Args:
        settings: An instance of the class attribute `Settings`.
        spaces: The task's observations and actions.

    Attributes:
        model: Maps flat observations to the Q-values or logits that the agent acts on.
        policy: Selects the actions of training. Create it with `make_policy`.
    """

    Settings: ClassVar[type[config.Settings]] = config.Settings
    checkpoint_fields: Mapping[str, str] = {"model": "model", "policy": "policy"}
    model: Model
    policy: Policy

    def __init__(self, settings: Any, spaces: Spaces) -> None:
        self.settings, self.spaces = settings, spaces
        self.schedules: dict[str, Schedule] = {}

    @abstractmethod
    def learn(self, batch: TensorDictBase) -> Mapping[str, torch.Tensor]:
        """Update the model from the latest transitions.

        Args:
            batch: Transitions with batch size [num_envs, num_steps]. The next batch overwrites it.

        Returns:
            Scalars by name, which become columns of metrics.csv.
        """

    def make_policy(self, rule: Rule, max_hold: int = 1) -> Policy:
        """Return a policy that applies `rule` to the outputs of `model`, over the legal actions.

        Args:
            rule: `Rule.GREEDY`, `Rule.EPSILON_GREEDY` or `Rule.SOFTMAX`.
            max_hold: A random action of ε-greedy is repeated for 1 to this many steps.
        """
        seed, num_envs = self.settings.seed, self.settings.num_envs
        rng_states = create_rng_states(seed, RngPhase.TRAINING, RngConsumer.POLICY, num_envs)
        return Policy(make_inference(self.model, self.settings), rule, rng_states, max_hold)

    def make_schedule(self, name: str, device: str = "cpu") -> Schedule:
        """Return the schedule of the setting `name`, which the trainer then updates and logs.

        The settings `final_<name>`, `<name>_fraction`, `<name>_power` and `<name>_decay` are used
        where they exist.
        """
        self.schedules[name] = Schedule(
            start=getattr(self.settings, name),
            final=getattr(self.settings, f"final_{name}", None),
            fraction=getattr(self.settings, f"{name}_fraction", 1.0),
            power=getattr(self.settings, f"{name}_power", 1.0),
            decay=getattr(self.settings, f"{name}_decay", None),
            device=device,
        )
        return self.schedules[name]

    def update_schedules(self, progress: Progress) -> None:
        """Is called before the first batch, and after each one."""
        for schedule in self.schedules.values():
            schedule.update(progress)

    def compute_state_values(
        self, observations: np.ndarray, action_mask: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the estimated value [batch] of flat observations, in the scale of training.

        Args:
            observations: [batch, observation_size].
            action_mask: [batch, actions], true for a legal action. None allows every action.
        """
        q_values = make_inference(self.model)(observations)
        return q_values.max(-1, where=True if action_mask is None else action_mask, initial=-np.inf)

    def load_weights(self, state_dict: dict[str, Any]) -> None:
        """Start from a trained model's weights. Is called once, before the first batch."""
        self.model.load_state_dict(state_dict)

    def get_checkpoint_fields(self) -> Mapping[str, str]:
        """Leave out the fields that have no state, or that hold an object of another library."""
        return {
            key: name
            for key, name in self.checkpoint_fields.items()
            if hasattr(value := getattr(self, name, None), "state_dict")
            and (is_built_in(value) or is_built_in(getattr(value, "spaces", None)))
        }

    def get_built_in_objects(self) -> dict[str, Any]:
        """Return the objects that are not a user's state, by stored key."""
        fields = self.get_checkpoint_fields()
        objects = {key: getattr(self, name) for key, name in fields.items()}
        return objects | {"schedules": self.schedules}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.policy.check_held_actions(self.spaces.actions)


def flatten_transitions(batch: TensorDictBase, spaces: Spaces) -> TensorBatch:
    """Return the transitions of a batch, each entry with leading dimension num_envs * num_steps."""
    state_keys = ("observation", "action_mask") if spaces.masked else ("observation",)
    next_keys = (("next", key) for key in (*state_keys, "reward", "terminated", "done"))
    return flatten_batch(batch, "action", *state_keys, *next_keys)
