"""A task whose dynamics are compiled scalar functions.

A dynamics module defines these `compiled` functions of one environment's `state` array:

    reset(state, layout, rng_state)
    step(state, action, layout, rng_state) -> reward, terminated, events
    observe(state, layout, observation)
    mask_actions(state, layout, action_mask)    optional: set illegal actions to False

`layout` holds the task's constants, and `rng_state` is the environment's random stream.
"""

import sys
from collections.abc import Callable
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from tabdeep.envs.compiled_vector import FUNCTION_NAMES, CompiledVectorEnv
from tabdeep.envs.task import Task
from tabdeep.errors import InputError
from tabdeep.jit import compiled, is_compiled, snapshot_dynamics


class RenderState(NamedTuple):
    """What `CompiledTask.draw` receives."""

    state: np.ndarray
    observation: np.ndarray
    last_action: int | None = None  # None before the first step
    events: int = 0  # of the last step
    terminated: bool = False


@compiled
def mask_actions(state: np.ndarray, layout: Any, action_mask: np.ndarray) -> None:
    """The default, under which every action is legal."""


class CompiledTask(Task):
    """A task whose dynamics are compiled functions.

    Attributes:
        layout: Constants that every dynamics function receives.
        blank_state: An array with the shape and dtype of one environment's state.
        dynamics_module: Where to look for each function first. The fallback is the module of the
            task's class, and then those of its base classes.
        reports_success: Whether the `SUCCESS` event is meaningful, so that there is a success rate.
        render_fps: The frame rate of a task that implements `draw`.
    """

    layout: Any
    blank_state: np.ndarray
    eval_num_envs = 4_096
    dynamics_module: ModuleType | None = None
    reports_success = True
    render_fps: float | None = None

    @cached_property
    def dynamics(self) -> ModuleType:
        """The dynamics, with the code and constants that are in memory at the first access."""
        return snapshot_dynamics({name: self._find_function(name) for name in FUNCTION_NAMES})

    def _find_function(self, name: str) -> Callable[..., Any]:
        class_modules = (sys.modules.get(base.__module__) for base in type(self).__mro__)
        for module in (self.dynamics_module, *class_modules):
            function: Any = getattr(module, name, None)
            if is_compiled(function):
                return function
            if isinstance(function, FunctionType):
                raise InputError(f"{function.__module__}.{name} needs the decorator @compiled.")
        raise InputError(f"{type(self).__module__} has no @compiled function named {name}.")

    def has_action_masks(self) -> bool:
        return self._find_function("mask_actions") is not mask_actions

    def has_step_function(self, function: Callable[..., Any]) -> bool:
        """Whether `function` is this task's `step`. An override invalidates a base's solution."""
        return self._find_function("step") is function

    def make_vector_env(self, num_envs: int, max_steps: int) -> CompiledVectorEnv:
        return CompiledVectorEnv(self, num_envs, max_steps)

    def draw(self, render_state: RenderState) -> np.ndarray:
        """Return an RGB frame, uint8 [height, width, 3]. Called only if `render_fps` is set."""
        raise NotImplementedError

    def draw_with_gymnasium(self, **attributes: Any) -> np.ndarray:
        """Set `attributes` on the task's Gymnasium form, and return the frame that it renders."""
        vars(self._render_env).update(attributes)
        return self._render_env.render()

    @cached_property
    def _render_env(self) -> Any:
        env: Any = self.make_gymnasium_env("rgb_array")
        env.reset(seed=0)
        return env.unwrapped
