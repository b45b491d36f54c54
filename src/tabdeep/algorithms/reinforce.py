"""REINFORCE with a baseline."""

import torch
from tensordict import TensorDictBase
from torchrl.objectives import A2CLoss
from torchrl.objectives.value import TD0Estimator

from tabdeep.algorithms.actor_critic import ActorCritic
from tabdeep.algorithms.base import flatten_transitions
from tabdeep.config.algorithms import ReinforceSettings
from tabdeep.data.return_queue import ReturnQueue
from tabdeep.envs.spaces import Spaces
from tabdeep.models.operations import get_device, update_input_statistics
from tabdeep.utils.tensor_batch import TensorBatch


class Reinforce(ActorCritic):
    """Makes an action more likely if the return G that followed it exceeds the baseline V(s).

        δ = G - V(s)
        θ ← θ + α δ ∇ln π(a | s)
        w ← w + 2 `value_weight` α δ ∇V(s)

    G bootstraps from V only where the time limit cuts an episode. As is usual in practice, the step
    at time t is not multiplied by γᵗ.

    Williams, Simple Statistical Gradient-Following Algorithms for Connectionist Reinforcement
    Learning, Machine Learning 8 (1992).
    """

    Settings = ReinforceSettings
    checkpoint_fields = {**ActorCritic.checkpoint_fields, "return_queue": "return_queue"}

    def __init__(self, settings: ReinforceSettings, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        # With δ as its advantage, this loss is -δ ln π(a | s) plus the other two terms.
        self.policy_gradient_loss = self.make_loss(A2CLoss)
        self.compute_returns = TD0Estimator(
            gamma=settings.gamma, value_network=None, device=get_device(self.model)
        ).value_estimate
        self.return_queue = ReturnQueue(settings, spaces, self.settings.max_steps, self.update)

    def learn(self, batch: TensorDictBase) -> TensorBatch:
        update_input_statistics(self.model, batch["observation"])
        samples = flatten_transitions(batch, self.spaces)
        samples["next", "reward"] = self.scale_rewards(batch).flatten(0, 1)
        return self.return_queue.process(samples)

    def compute_loss(self, samples: TensorDictBase) -> TensorBatch:
        with torch.no_grad():
            samples["next", "state_value"] = self.critic(samples["next", "observation"])
            samples["value_target"] = self.compute_returns(samples)
            samples["advantage"] = samples["value_target"] - self.critic(samples["observation"])
        return self.reduce_loss_terms(self.policy_gradient_loss(samples), samples)
