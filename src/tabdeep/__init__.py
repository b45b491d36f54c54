"""Table or network? Tabular Q-learning, DQN and PPO through one TorchRL pipeline."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import WrapperSpec

from tabdeep.errors import InputError, RunError
from tabdeep.version import __version__

if TYPE_CHECKING:
    from tabdeep.api.evaluate import evaluate
    from tabdeep.api.train import train
    from tabdeep.policy.agent import load
    from tabdeep.study.compare import compare

__all__ = ["InputError", "RunError", "__version__", "compare", "evaluate", "load", "train"]

# These import torch, which takes seconds, so they are imported on first use.
_LAZY_MODULES = {
    "compare": "study.compare",
    "evaluate": "api.evaluate",
    "load": "policy.agent",
    "train": "api.train",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'tabdeep' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tabdeep.{_LAZY_MODULES[name]}"), name)


gymnasium.register(
    "tabdeep/GridWorld-v0",
    entry_point="tabdeep.envs.gridworld_gym:GridWorldEnv",
    additional_wrappers=(
        WrapperSpec("TimeLimitOverride", "tabdeep.envs.gridworld_gym:TimeLimitOverride", {}),
    ),
)
