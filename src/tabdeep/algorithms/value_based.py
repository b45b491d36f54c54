"""What the algorithms that learn Q-values share: ε-greedy exploration, and the TD loss."""

from abc import abstractmethod
from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.modules import QValueActor
from torchrl.objectives import DQNLoss
from torchrl.objectives.value import TD0Estimator

from tabdeep.algorithms.base import Algorithm
from tabdeep.config import ValueSettings
from tabdeep.config.models import RewardSettings
from tabdeep.data.reward_normalization import RewardNormalizer
from tabdeep.envs.spaces import Spaces
from tabdeep.models import make_model, mask_actions
from tabdeep.models.operations import get_device, update_input_statistics
from tabdeep.optim.schedules import Progress
from tabdeep.policy.exploration import Rule


class ValueAlgorithm(Algorithm):
    """Moves Q(s, a) towards the target r + γ v(s'), and acts on Q ε-greedily.

    A subclass defines v(s') in `next_value`. It counts as 0 after a termination, but not after a
    time limit.
    """

    Settings = ValueSettings
    checkpoint_fields = {**Algorithm.checkpoint_fields, "rewards": "return_normalizer"}
    return_normalizer: RewardNormalizer | None = None

    def __init__(self, settings: Any, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        self.model = make_model(settings, spaces)
        self.epsilon = self.make_schedule("epsilon", get_device(self.model))
        self.policy = self.make_policy(Rule.EPSILON_GREEDY, settings.hold)
        if isinstance(settings, RewardSettings):
            self.return_normalizer = RewardNormalizer(
                settings.num_envs, settings.gamma, get_device(self.model)
            )

    @abstractmethod
    def next_value(self, samples: TensorDictBase) -> torch.Tensor:
        """Return v(s') [batch] for transitions with batch size [batch]. No gradient is recorded."""

    def update_statistics(self, batch: TensorDictBase) -> None:
        """Merge a batch into the running statistics of observations and rewards, where in use."""
        update_input_statistics(self.model, batch["observation"])
        if self.return_normalizer and self.settings.normalize_rewards:
            self.return_normalizer.update_statistics(batch["next", "reward"], batch["next", "done"])

    def prepare_targets(self, samples: TensorDictBase) -> None:
        """Write the two terms of the target into `samples`: the scaled reward, and v(s')."""
        scale = self.settings.reward_scale
        if self.return_normalizer:
            scale = scale * self.return_normalizer.inverse_scale
        samples["next", "reward"] = samples["next", "reward"] * scale
        with torch.no_grad():
            samples["next", "state_value"] = self.next_value(samples).unsqueeze(-1)

    def update_schedules(self, progress: Progress) -> None:
        super().update_schedules(progress)
        self.policy.epsilon = self.epsilon.float64_tensor


class TDLoss:
    """TorchRL's `DQNLoss` on the TD error r + γⁿ v(s') - Q(s, a), for a table and a network alike.

    v(s') is read from ("next", "state_value"), and n from "steps_to_next_obs" if that is present.

    Args:
        q_function: Maps the entries `in_keys` of the samples to Q-values [batch, actions].
        gamma: The discount γ.
        loss_function: "l2" for the squared error, or "smooth_l1" for Huber's loss.
    """

    def __init__(
        self,
        q_function: nn.Module,
        gamma: float,
        loss_function: str = "l2",
        in_keys: tuple[str, ...] = ("observation",),
    ) -> None:
        self.q_function, self.in_keys = q_function, in_keys
        module = TensorDictModule(q_function, list(in_keys), out_keys=["action_value"])
        self.loss = DQNLoss(
            QValueActor(module, action_space="categorical"),
            action_space="categorical",
            delay_value=False,
            loss_function=loss_function,
            reduction="none",
        )
        self.estimator = TD0Estimator(
            gamma=gamma, value_network=None, device=get_device(q_function)
        )
        self.loss.make_value_estimator(self.estimator)

    def __call__(self, samples: TensorDictBase) -> torch.Tensor:
        """Return the loss of each sample, [batch]."""
        return self.loss.forward(samples)["loss"]

    @torch.no_grad()
    def compute_errors(self, samples: TensorDictBase) -> torch.Tensor:
        """Return the TD error of each sample, [batch]."""
        q_values = self.q_function(*(samples[key] for key in self.in_keys))
        targets = self.estimator.value_estimate(samples).squeeze(-1)
        return targets - gather_action_values(q_values, samples["action"])


def mask_next_actions(q_values: torch.Tensor, samples: TensorDictBase) -> torch.Tensor:
    """Exclude the actions that are illegal in s' from any maximum over `q_values`."""
    return mask_actions(q_values, samples.get(("next", "action_mask"), None))


def gather_action_values(q_values: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
    """Select from `q_values` [batch, actions] the values [batch] of `actions` [batch]."""
    return q_values.gather(-1, actions.unsqueeze(-1)).squeeze(-1)
