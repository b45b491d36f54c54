"""Double Q-learning."""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from torch import nn

from tabdeep.algorithms.td_control import TDControl
from tabdeep.algorithms.value_based import TDLoss, gather_action_values, mask_next_actions
from tabdeep.envs.spaces import Spaces
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.models import Model, QTable, make_model
from tabdeep.models.custom import wrap_for_loss
from tabdeep.optim.eligibility_traces import EligibilityTraces
from tabdeep.streams import randint
from tabdeep.utils.tensor_batch import TensorBatch


class DoubleQ(TDControl):
    """Avoids maximization bias with two estimates: one selects a', and the other evaluates it.

        Q₁(s, a) ← Q₁(s, a) + α [r + γ Q₂(s', argmax_a' Q₁(s', a')) - Q₁(s, a)]

    A coin decides for each transition whether Q₁ and Q₂ swap roles. The agent acts on their mean,
    so they are held as `model` + `half_difference` and `model` - `half_difference`.

    Van Hasselt, Double Q-learning, NeurIPS (2010).
    """

    checkpoint_fields = {
        **TDControl.checkpoint_fields,
        "half_difference": "half_difference",
        "difference_traces": "difference_traces",
    }
    is_off_policy = True

    def __init__(self, settings: Any, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        if self.td_traces:
            self.difference_traces = EligibilityTraces(
                self.half_difference, settings, self.step_size.tensor
            )

    def next_value(self, samples: TensorDictBase) -> torch.Tensor:
        observations = samples["next", "observation"]
        mean, offset = (
            self.model(observations),
            samples["sign"] * self.half_difference(observations),
        )
        best_actions = mask_next_actions(mean + offset, samples).argmax(-1)
        return gather_action_values(mean - offset, best_actions)

    def update_values(self, samples: TensorBatch) -> TensorBatch:
        signs = torch.empty(len(samples["action"]), 1)  # +1 updates Q₁, and -1 updates Q₂
        get_cached_kernel(_draw_signs)(self.policy.rng_states, signs)
        return super().update_values(samples | {"sign": signs})

    # Half a step on both terms is a whole step on one estimate, and none on the other.

    def reduce_losses(self, losses: torch.Tensor, samples: TensorDictBase) -> torch.Tensor:
        columns = samples["action"] + self.spaces.actions * (samples["sign"][:, 0] < 0)
        return self.td_optimizer.reduce_losses(losses / 2, samples["observation"], columns)

    def update_traces(
        self, samples: TensorBatch, td_errors: torch.Tensor, cuts: torch.Tensor
    ) -> None:
        self.td_traces.update(samples, td_errors / 2, cuts)
        self.difference_traces.update(samples, td_errors / 2 * samples["sign"][:, 0], cuts)

    def make_td_loss(self) -> tuple[TDLoss, list[Model]]:
        self.half_difference = make_model(self.settings, self.spaces, share_inputs_with=self.model)
        if isinstance(self.half_difference, QTable):
            self.half_difference.initialize_values(0.0)
        estimates = _Estimates(wrap_for_loss(self.model), wrap_for_loss(self.half_difference))
        loss = TDLoss(estimates, self.settings.gamma, in_keys=("observation", "sign"))
        return loss, [self.model, self.half_difference]


class _Estimates(nn.Module):
    """Q₁ for the samples whose sign is +1, and Q₂ for the others."""

    def __init__(self, mean: nn.Module, half_difference: nn.Module) -> None:
        super().__init__()
        self.mean, self.half_difference = mean, half_difference

    def forward(self, observations: torch.Tensor, signs: torch.Tensor) -> torch.Tensor:
        return self.mean(observations) + signs * self.half_difference(observations)


@compiled
def _draw_signs(rng_states: np.ndarray, signs: np.ndarray) -> None:
    for sample in range(len(signs)):
        signs[sample, 0] = 2 * randint(rng_states[0], 2) - 1
