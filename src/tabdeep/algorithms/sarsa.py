"""SARSA."""

import torch
from tensordict import TensorDictBase

from tabdeep.algorithms.td_control import TDControl
from tabdeep.algorithms.value_based import gather_action_values
from tabdeep.utils.tensor_batch import TensorBatch


class Sarsa(TDControl):
    """Learns the values of the ε-greedy policy, from the action a' that it takes next.

        Q(s, a) ← Q(s, a) + α [r + γ Q(s', a') - Q(s, a)]

    After the last step of a batch, a' is selected before the update and taken after it.

    Rummery and Niranjan, On-line Q-learning Using Connectionist Systems (1994).
    """

    extra_keys = ("next_action",)

    def prepare_batch(self, batch: TensorDictBase) -> TensorBatch:
        next_actions = self.policy.select_next_actions(batch)
        return super().prepare_batch(batch) | {"next_action": next_actions.flatten()}

    def next_value(self, samples: TensorDictBase) -> torch.Tensor:
        q_values = self.table(samples["next", "observation"])
        return gather_action_values(q_values, samples["next_action"])
