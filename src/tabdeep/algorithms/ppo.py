"""Proximal policy optimization."""

import torch
from tensordict import TensorDictBase
from torchrl.objectives import ClipPPOLoss

from tabdeep.algorithms.actor_critic import ActorCritic
from tabdeep.config import PPOSettings
from tabdeep.data.advantages import make_advantage_estimator
from tabdeep.envs.spaces import Spaces
from tabdeep.models.distributions import FastCategorical
from tabdeep.models.operations import update_input_statistics
from tabdeep.policy.inference import BatchInference
from tabdeep.utils.tensor_batch import TensorBatch, flatten_batch


class PPO(ActorCritic):
    """Makes actions with a positive advantage A more likely, but only within `clip` of π_old.

        δₜ = rₜ + γ V(sₜ₊₁) - V(sₜ),   Aₜ = δₜ + γλ Aₜ₊₁   (λ is `gae_lambda`)
        ratio = π(a | s) / π_old(a | s),   where π_old collected the batch
        maximize min(ratio A, clamp(ratio, 1 - clip, 1 + clip) A)

    The critic's target is V(s) + A.

    Schulman et al., Proximal Policy Optimization Algorithms, arXiv:1707.06347 (2017).
    """

    Settings = PPOSettings
    settings: PPOSettings

    def __init__(self, settings: PPOSettings, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        self.compute_logits = BatchInference(self.model, settings)
        self.estimate_advantages = make_advantage_estimator(settings)
        self.clipped_loss = self.make_loss(
            ClipPPOLoss,
            clip_epsilon=settings.clip,
            clip_value=settings.value_clip,
            normalize_advantage=settings.normalize_advantages,
            log_explained_variance=False,
        )

    def learn(self, batch: TensorDictBase) -> TensorBatch:
        samples = self.compute_advantages(batch)
        return self.update.run_epochs(samples, self.settings.epochs, self.settings.minibatch_size)

    def compute_advantages(self, batch: TensorDictBase) -> TensorBatch:
        """Compute the advantages, and the log-probabilities of the actions under π_old.

        Args:
            batch: Transitions with batch size [num_envs, num_steps].

        Returns:
            `observation`, `action`, `action_log_prob`, `state_value`, `advantage`, `value_target`
            and any `action_mask`, each with leading dimension num_envs * num_steps.
        """
        observations = batch["observation"]
        policy = FastCategorical(self.compute_logits(observations), batch.get("action_mask", None))
        log_probs = policy.log_prob(batch["action"])
        update_input_statistics(self.model, observations)  # changes the policy, so it comes second
        # One call, as most next observations are also observations.
        values = self.compute_values(torch.stack([observations, batch["next", "observation"]]))
        estimates = self.estimate_advantages(
            {
                "state_value": values[0],
                ("next", "state_value"): values[1],
                ("next", "reward"): self.scale_rewards(batch),
                ("next", "done"): batch["next", "done"],
                ("next", "terminated"): batch["next", "terminated"],
            }
        )
        mask_keys = ["action_mask"] if self.spaces.masked else []
        samples = flatten_batch(batch, "observation", "action", *mask_keys)
        return samples | estimates | {"action_log_prob": log_probs.flatten()}

    def compute_loss(self, samples: TensorDictBase) -> TensorBatch:
        losses = self.clipped_loss(samples)
        diagnostics = {name: losses[name] for name in ("kl_approx", "clip_fraction")}
        return self.reduce_loss_terms(losses, samples) | diagnostics
