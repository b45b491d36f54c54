"""The algorithms, one to a file. Extend any of them, and run yours as `--algo module:Class`."""

import tabdeep.utils.torchrl_import  # noqa: F401

# isort: split
from tabdeep.algorithms.actor_critic import ActorCritic
from tabdeep.algorithms.base import Algorithm
from tabdeep.algorithms.double_q import DoubleQ
from tabdeep.algorithms.dqn import DQN
from tabdeep.algorithms.dyna_q import DynaQ
from tabdeep.algorithms.expected_sarsa import ExpectedSarsa
from tabdeep.algorithms.monte_carlo import MonteCarlo
from tabdeep.algorithms.ppo import PPO
from tabdeep.algorithms.q_learning import QLearning
from tabdeep.algorithms.reinforce import Reinforce
from tabdeep.algorithms.sarsa import Sarsa
from tabdeep.algorithms.td_control import TDControl
from tabdeep.algorithms.value_based import ValueAlgorithm

__all__ = [
    "DQN",
    "PPO",
    "ActorCritic",
    "Algorithm",
    "DoubleQ",
    "DynaQ",
    "ExpectedSarsa",
    "MonteCarlo",
    "QLearning",
    "Reinforce",
    "Sarsa",
    "TDControl",
    "ValueAlgorithm",
]
