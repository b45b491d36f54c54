"""Expected SARSA."""

import torch
from tensordict import TensorDictBase

from tabdeep.algorithms.td_control import TDControl
from tabdeep.algorithms.value_based import mask_next_actions


class ExpectedSarsa(TDControl):
    """SARSA with the expectation over a' in place of a sample, which removes its variance.

        Q(s, a) ← Q(s, a) + α [r + γ Σ_a' π(a' | s') Q(s', a') - Q(s, a)]

    The ε-greedy policy π takes the best legal action, or with probability ε any legal one.

    Van Seijen et al., A Theoretical and Empirical Analysis of Expected Sarsa (2009).
    """

    def next_value(self, samples: TensorDictBase) -> torch.Tensor:
        q_values = self.table(samples["next", "observation"])
        is_legal = samples.get(("next", "action_mask"), None)
        best = mask_next_actions(q_values, samples).amax(-1)
        if is_legal is None:
            mean = q_values.mean(-1)
        else:
            mean = (q_values * is_legal).sum(-1) / is_legal.sum(-1)
        return (1 - self.epsilon.tensor) * best + self.epsilon.tensor * mean
