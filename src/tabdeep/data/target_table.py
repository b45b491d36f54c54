"""Computing a target network's outputs once for each state, between two of its updates."""

from typing import Any

import torch
from torch import nn

from tabdeep.acceleration.deduplication import make_finite_discretizer
from tabdeep.config import DQNSettings
from tabdeep.models import MLP
from tabdeep.models.discretizer import Discretizer
from tabdeep.optim.target_network import TargetNetwork
from tabdeep.policy.inference import NetworkInference

# A minibatch repeats states, and those are evaluated once anyway. So a table pays only if each
# state is looked up this many times on average.
MIN_LOOKUPS_PER_STATE = 3


class _StateLookup(nn.Module):
    def __init__(self, discretizer: Discretizer, action_count: int) -> None:
        super().__init__()
        self.discretizer = discretizer
        self.q_values = torch.empty(discretizer.count, action_count)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.q_values.index_select(0, self.discretizer(observations))


class TabulatedTargetNetwork(TargetNetwork):
    """The table depends only on the weights, so a checkpoint does not hold it."""

    q_function: _StateLookup

    def __init__(self, model: MLP, settings: DQNSettings, discretizer: Discretizer) -> None:
        super().__init__(model, settings.target_tau)
        self.inference = NetworkInference(self.network, settings)
        self.all_observations = torch.from_numpy(discretizer.enumerate_states())
        self.q_function = _StateLookup(discretizer, model.spaces.actions)
        self._tabulate()

    def update(self) -> None:
        super().update()
        self._tabulate()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._tabulate()

    def _tabulate(self) -> None:
        self.q_function.q_values.copy_(self.inference.compute_outputs(self.all_observations))


def make_target_network(model: Any, settings: DQNSettings, has_user_code: bool) -> TargetNetwork:
    """Tabulate the target network if that is cheaper, and sure to give the same outputs.

    Running statistics change the outputs between updates, and a user's code may do so.
    """
    is_constant = type(model) is MLP and not has_user_code and settings.scale_inputs != "running"
    if is_constant and settings.device == "cpu":
        discretizer = make_finite_discretizer(model.spaces)
        if discretizer and _is_table_cheaper(discretizer.count, settings):
            return TabulatedTargetNetwork(model, settings, discretizer)
    return TargetNetwork(model, settings.target_tau)


def _is_table_cheaper(state_count: int, settings: DQNSettings) -> bool:
    update_count = settings.updates * settings.target_every / settings.batch_frames
    lookup_count = update_count * min(settings.minibatch_size, state_count)
    return lookup_count >= MIN_LOOKUPS_PER_STATE * state_count
