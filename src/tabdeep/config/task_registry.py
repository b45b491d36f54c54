"""The built-in tasks, by name. Reading the registry imports neither numba nor torch."""

import importlib
from typing import Any, NamedTuple


class TaskSpec(NamedTuple):
    """A registry entry.

    Attributes:
        entry_point: `module:Class`, with the module relative to `tabdeep.envs`.
        arguments: In `TASK_REGISTRY`, the settings that the constructor takes as keywords. In
            `COMPILED_GYMNASIUM_IDS`, the `env_kwargs` for which the class is exact.
    """

    entry_point: str
    arguments: tuple[str, ...] = ()

    def import_class(self) -> Any:
        module_name, _, class_name = self.entry_point.partition(":")
        return getattr(importlib.import_module(f"tabdeep.envs.{module_name}"), class_name)


TASK_REGISTRY = {
    "gridworld": TaskSpec(
        "gridworld:GridWorld", ("grid_size", "goals", "obstacles", "grid_map", "random_goals")
    ),
    "mountaincar": TaskSpec("mountaincar:MountainCar"),
    "cliffwalking": TaskSpec("toy_text:TimeLimitedCliffWalking", ("env_kwargs",)),
    "windy-gridworld": TaskSpec("windy_gridworld:WindyGridWorld"),
    "dyna-maze": TaskSpec("dyna_maze:DynaMaze"),
    "maximization-bias": TaskSpec("maximization_bias:MaximizationBias"),
}

_FROZEN_LAKE = TaskSpec("toy_text:FrozenLake", ("is_slippery", "map_name", "desc", "success_rate"))

# Gymnasium ids that run on compiled dynamics. Any other argument selects the adapter: Taxi's
# `fickle_passenger`, for example, changes its dynamics but not its published model.
COMPILED_GYMNASIUM_IDS = {
    "Acrobot-v1": TaskSpec("acrobot:Acrobot"),
    "Blackjack-v1": TaskSpec("blackjack:Blackjack", ("natural", "sab")),
    "CartPole-v1": TaskSpec("cartpole:CartPole", ("sutton_barto_reward",)),
    "CliffWalking-v1": TaskSpec("toy_text:CliffWalking", ("is_slippery",)),
    "CliffWalkingSlippery-v1": TaskSpec("toy_text:CliffWalking", ("is_slippery",)),
    "FrozenLake-v1": _FROZEN_LAKE,
    "FrozenLake8x8-v1": _FROZEN_LAKE,
    "Taxi-v4": TaskSpec("toy_text:Taxi", ("is_rainy",)),
}


def get_inapplicable_settings(env: str) -> set[str]:
    """Return the settings that belong to built-in tasks other than `env`, such as `grid_size`."""
    task_settings = {name for spec in TASK_REGISTRY.values() for name in spec.arguments}
    applicable = TASK_REGISTRY[env].arguments if env in TASK_REGISTRY else ()
    return task_settings - {"env_kwargs", *applicable}
