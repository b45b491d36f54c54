"""Monte Carlo control."""

from tabdeep.algorithms.expected_sarsa import ExpectedSarsa
from tabdeep.config.algorithms import MonteCarloSettings


class MonteCarlo(ExpectedSarsa):
    """On-policy, every-visit control with a step size: it waits for the episode's return G.

        G = r₁ + γ r₂ + ... + γᵀ⁻¹ r_T
        Q(s, a) ← Q(s, a) + α [G - Q(s, a)]

    This is the n-step rule with n as long as any episode. It bootstraps only where the time limit
    cuts an episode, from Expected SARSA's value of the last state.

    Sutton and Barto, Reinforcement Learning: An Introduction (2018), section 5.4 and equation 6.1.
    """

    Settings = MonteCarloSettings  # type: ignore[assignment]

    def get_return_length(self) -> int:
        return self.settings.max_steps
