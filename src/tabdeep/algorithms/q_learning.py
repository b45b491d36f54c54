"""Q-learning."""

import torch
from tensordict import TensorDictBase

from tabdeep.algorithms.td_control import TDControl
from tabdeep.algorithms.value_based import mask_next_actions


class QLearning(TDControl):
    """Learns the values of the greedy policy, whichever policy acts.

        Q(s, a) ← Q(s, a) + α [r + γ max_a' Q(s', a') - Q(s, a)]

    With `trace_decay` it is Watkins's Q(λ): an action that is not greedy clears the traces.

    Watkins and Dayan, Q-learning, Machine Learning 8 (1992).
    """

    is_off_policy = True

    def next_value(self, samples: TensorDictBase) -> torch.Tensor:
        q_values = self.table(samples["next", "observation"])
        return mask_next_actions(q_values, samples).amax(-1)
