"""What the policy-gradient algorithms share: a softmax policy, and a critic of its states."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule
from torchrl.modules import ProbabilisticActor, ValueOperator

from tabdeep.algorithms.base import Algorithm
from tabdeep.config.algorithms import ActorCriticSettings
from tabdeep.data.reward_normalization import RewardNormalizer
from tabdeep.envs.spaces import Spaces
from tabdeep.models import MLP, make_model
from tabdeep.models.custom import wrap_for_loss
from tabdeep.models.distributions import FastCategorical
from tabdeep.models.operations import get_device
from tabdeep.optim import GradientStep
from tabdeep.optim.model_optimizer import make_optimizer
from tabdeep.policy.exploration import Rule
from tabdeep.policy.inference import BatchInference
from tabdeep.utils.tensor_batch import TensorBatch

LOSS_TERMS = ("loss_objective", "loss_critic", "loss_entropy")


class ActorCritic(Algorithm):
    """Trains a policy π and a separate state-value function V, on the sum of three losses.

        the algorithm's objective + `value_weight` (target - V(s))² - `entropy` H(π(· | s))

    Attributes:
        model: The actor. π is the softmax of its outputs over the legal actions.
        critic: V, as a second model of the same kind with one output.
    """

    Settings = ActorCriticSettings
    checkpoint_fields = {
        **Algorithm.checkpoint_fields,
        "critic": "critic",
        "normalize_rewards": "return_normalizer",
        "optimizer": "optimizer",
    }

    def __init__(self, settings: Any, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        self.model = make_model(settings, spaces)
        self.critic = make_model(settings, spaces, outputs=1, share_inputs_with=self.model)
        self.policy = self.make_policy(Rule.SOFTMAX)
        self.compute_values = BatchInference(self.critic, settings)
        self.return_normalizer = RewardNormalizer(settings.num_envs, settings.gamma)

        models = [self.model, self.critic]
        learning_rate = self.make_schedule("learning_rate", get_device(self.model))
        self.optimizer = make_optimizer(models, settings, learning_rate.tensor)
        self.reduce_losses = self.optimizer.reduce_losses
        networks = models if isinstance(self.model, MLP) else []
        self.update = GradientStep(self.compute_loss, self.optimizer, settings, spaces, networks)

    @abstractmethod
    def compute_loss(self, samples: TensorDictBase) -> TensorBatch:
        """Return the `LOSS_TERMS` of a minibatch, and any other scalars to log."""

    def make_loss(self, loss_class: Any, **options: Any) -> Any:
        """Return one of TorchRL's actor-critic losses as a function, unreduced."""
        actor = ProbabilisticActor(
            TensorDictModule(wrap_for_loss(self.model), ["observation"], out_keys=["logits"]),
            in_keys=["logits", "action_mask"] if self.spaces.masked else ["logits"],
            distribution_class=FastCategorical,
            return_log_prob=True,
        )
        loss = loss_class(
            actor,
            ValueOperator(wrap_for_loss(self.critic), in_keys=["observation"]),
            critic_coeff=self.settings.value_weight,
            loss_critic_type="l2",
            functional=False,
            reduction="none",
            **options,
        )
        loss.entropy_coeff = self.make_schedule("entropy", get_device(self.model)).tensor
        return loss.forward

    def reduce_loss_terms(self, losses: TensorDictBase, samples: TensorDictBase) -> TensorBatch:
        """Combine each term's values [batch] as the model's optimizer requires."""
        terms = torch.stack([losses[name] for name in LOSS_TERMS])
        return dict(zip(LOSS_TERMS, self.reduce_losses(terms, samples["observation"]), strict=True))

    def scale_rewards(self, batch: TensorDictBase) -> torch.Tensor:
        """Return the rewards [num_envs, num_steps, 1] to learn from. Call it once a batch."""
        rewards = batch["next", "reward"]
        if self.settings.normalize_rewards:
            rewards = self.return_normalizer(rewards, batch["next", "done"])
        return rewards * self.settings.reward_scale

    def compute_state_values(
        self, observations: np.ndarray, action_mask: np.ndarray | None = None
    ) -> np.ndarray:
        return self.compute_values(torch.from_numpy(observations)).numpy()[:, 0]
