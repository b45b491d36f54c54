"""The update that Q-learning, SARSA and their relatives share."""

from typing import Any, ClassVar

import torch
from tensordict import TensorDictBase

from tabdeep.algorithms.base import flatten_transitions
from tabdeep.algorithms.value_based import TDLoss, ValueAlgorithm, gather_action_values
from tabdeep.config import TableSettings
from tabdeep.data.return_queue import ReturnQueue
from tabdeep.envs.spaces import Spaces
from tabdeep.models import Model, mask_actions
from tabdeep.models.custom import wrap_for_loss
from tabdeep.models.operations import get_device
from tabdeep.optim import GradientStep
from tabdeep.optim.eligibility_traces import EligibilityTraces
from tabdeep.optim.model_optimizer import make_optimizer
from tabdeep.utils.tensor_batch import TensorBatch


class TDControl(ValueAlgorithm):
    """Learns from each transition once, by a semi-gradient step on half its squared TD error.

        δ = r + γ v(s') - Q(s, a)
        w ← w + α δ ∇Q(s, a),   which in a table is   Q(s, a) ← Q(s, a) + α δ

    With `n_step` n, r + γ v(s') becomes r₁ + γ r₂ + ... + γⁿ v(sₙ). With `trace_decay` λ, δ also
    updates the pair of k steps ago, with the weight (γλ)ᵏ.

    Sutton and Barto, Reinforcement Learning: An Introduction (2018), chapters 6, 7, 10 and 12.

    Attributes:
        table: The Q-function, whichever model it is. The same module as `model`.
    """

    Settings = TableSettings
    checkpoint_fields = {
        **ValueAlgorithm.checkpoint_fields,
        "table": "table",
        "td_optimizer": "td_optimizer",
        "return_queue": "return_queue",
        "traces": "td_traces",
    }
    # Whether v(s') is that of the greedy policy, so that an exploratory action cuts the traces.
    is_off_policy: ClassVar[bool] = False
    # The entries that `prepare_batch` adds for `next_value`.
    extra_keys: ClassVar[tuple[str, ...]] = ()
    return_queue: ReturnQueue | None = None
    td_traces: Any = None

    def __init__(self, settings: Any, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        self.table = self.model
        self.step_size = self.make_schedule("learning_rate", get_device(self.model))
        self.td_loss, models = self.make_td_loss()
        self.td_optimizer = make_optimizer(models, settings, self.step_size.tensor)
        self.update = GradientStep(self.compute_loss, self.td_optimizer, settings)
        if (n_step := self.get_return_length()) > 1:
            self.return_queue = ReturnQueue(
                settings, spaces, n_step, self.update_values, self.extra_keys
            )
        if getattr(settings, "trace_decay", 0):  # only a table or tiles have this setting
            self.td_traces = EligibilityTraces(self.model, settings, self.step_size.tensor)

    def learn(self, batch: TensorDictBase) -> TensorBatch:
        self.update_statistics(batch)
        samples = self.prepare_batch(batch)
        if self.return_queue:
            return self.return_queue.process(samples)  # calls `update_values`
        return self.update_values(samples)

    def prepare_batch(self, batch: TensorDictBase) -> TensorBatch:
        """Return what the loss needs, each entry with leading dimension num_envs * num_steps."""
        return flatten_transitions(batch, self.spaces)

    def update_values(self, samples: TensorBatch) -> TensorBatch:
        """Take one gradient step, pass its TD errors along any traces, and return the losses."""
        if self.td_traces is None:
            return self.update(samples)
        cuts = self.find_trace_cuts(samples)
        losses = self.update(samples)
        self.update_traces(samples, losses.pop("td_error"), cuts)
        return losses

    def compute_loss(self, samples: TensorDictBase) -> TensorBatch:
        self.prepare_targets(samples)
        squared_errors = self.td_loss(samples)
        losses = {
            "loss": self.reduce_losses(squared_errors / 2, samples),
            "squared_td_error": squared_errors.mean(),
        }
        if self.td_traces:
            losses["td_error"] = self.td_loss.compute_errors(samples)
        return losses

    def reduce_losses(self, losses: torch.Tensor, samples: TensorDictBase) -> torch.Tensor:
        """Combine the samples' losses [batch] as the model's optimizer requires."""
        return self.td_optimizer.reduce_losses(losses, samples["observation"], samples["action"])

    @torch.no_grad()
    def find_trace_cuts(self, samples: TensorBatch) -> torch.Tensor:
        """Return which transitions [batch] pass no TD error back to the earlier ones."""
        if not self.is_off_policy:
            return torch.zeros(len(samples["action"]), dtype=torch.bool)
        q_values = mask_actions(self.table(samples["observation"]), samples.get("action_mask"))
        return gather_action_values(q_values, samples["action"]) < q_values.amax(-1)

    def update_traces(
        self, samples: TensorBatch, td_errors: torch.Tensor, cuts: torch.Tensor
    ) -> None:
        self.td_traces.update(samples, td_errors, cuts)

    def make_td_loss(self) -> tuple[TDLoss, list[Model]]:
        """Return the loss, and the models that it trains."""
        return TDLoss(wrap_for_loss(self.model), self.settings.gamma), [self.model]

    def get_return_length(self) -> int:
        """Return the number of rewards in a target."""
        return self.settings.n_step
