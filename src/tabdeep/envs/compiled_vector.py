"""Vectorised stepping of a `CompiledTask`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numba.core.errors import NumbaError

from tabdeep.config import limits
from tabdeep.envs.task import SUCCESS_DEFINED
from tabdeep.envs.vector import TransitionBuffer, VectorEnv
from tabdeep.errors import RunError, UserCodeError
from tabdeep.jit import compiled, get_cached_kernel
from tabdeep.jit.kernel import translate_errors_with

if TYPE_CHECKING:
    from tabdeep.envs.compiled import CompiledTask

dynamics: Any = None  # `get_cached_kernel` binds this to the task's dynamics

FUNCTION_NAMES = ("reset", "step", "observe", "mask_actions")
RESET, STEP, OBSERVE, MASK_ACTIONS = range(4)


class _ObservationRangeError(Exception):
    pass


class _NoLegalActionError(Exception):
    pass


class VectorEnvArrays(NamedTuple):
    """The attributes of `CompiledVectorEnv`, in a form that compiled code accepts."""

    layout: Any
    max_steps: int
    constant_events: int  # set in every step
    states: np.ndarray
    observation: np.ndarray
    action_mask: np.ndarray
    episode_steps: np.ndarray
    rng_states: np.ndarray
    active: np.ndarray
    bounds: np.ndarray  # [observation_size, 2], low and high
    current_function: np.ndarray  # one index into FUNCTION_NAMES: compiled code has no traceback


@compiled
def _begin_episode(arrays: VectorEnvArrays, env_index: int) -> None:
    arrays.current_function[0] = RESET
    dynamics.reset(arrays.states[env_index], arrays.layout, arrays.rng_states[env_index])
    arrays.episode_steps[env_index] = 0
    _update_observation(arrays, arrays.states[env_index], arrays.observation[env_index])
    _update_action_mask(arrays, env_index)


@compiled
def _update_observation(
    arrays: VectorEnvArrays, state: np.ndarray, observation: np.ndarray
) -> None:
    arrays.current_function[0] = OBSERVE
    dynamics.observe(state, arrays.layout, observation)
    for index in range(len(observation)):
        value = observation[index]
        if value < arrays.bounds[index, 0] or value > arrays.bounds[index, 1]:
            raise _ObservationRangeError


@compiled
def _update_action_mask(arrays: VectorEnvArrays, env_index: int) -> None:
    if arrays.action_mask.shape[1] == 0:
        return
    action_mask = arrays.action_mask[env_index]
    action_mask[:] = True
    arrays.current_function[0] = MASK_ACTIONS
    dynamics.mask_actions(arrays.states[env_index], arrays.layout, action_mask)
    if not action_mask.any():
        raise _NoLegalActionError


@compiled
def step_env(arrays: VectorEnvArrays, batch: TransitionBuffer, env_index: int, step: int) -> None:
    """Take `batch.action[env_index, step]`, and write the rest of that transition."""
    state, observation = arrays.states[env_index], arrays.observation[env_index]
    _copy_values(observation, batch.observation[env_index, step])
    action = batch.action[env_index, step]
    arrays.current_function[0] = STEP
    reward, terminated, events = dynamics.step(
        state, action, arrays.layout, arrays.rng_states[env_index]
    )
    _update_observation(arrays, state, observation)
    _copy_values(observation, batch.next_observation[env_index, step])

    arrays.episode_steps[env_index] += 1
    truncated = arrays.episode_steps[env_index] >= arrays.max_steps
    batch.reward[env_index, step] = reward
    batch.task_reward[env_index, step] = reward
    batch.events[env_index, step] = events | arrays.constant_events
    batch.terminated[env_index, step] = terminated
    batch.truncated[env_index, step] = truncated
    batch.done[env_index, step] = terminated or truncated
    if arrays.action_mask.shape[1]:
        _record_action_masks(arrays, batch, env_index, step)
    if terminated or truncated:
        _begin_episode(arrays, env_index)


@compiled
def _record_action_masks(
    arrays: VectorEnvArrays, batch: TransitionBuffer, env_index: int, step: int
) -> None:
    action_mask = arrays.action_mask[env_index]
    _copy_values(action_mask, batch.action_mask[env_index, step])
    if batch.terminated[env_index, step]:
        action_mask[:] = True  # a terminal state may have no legal action
    else:
        _update_action_mask(arrays, env_index)
    _copy_values(action_mask, batch.next_action_mask[env_index, step])


@compiled
def _copy_values(source: np.ndarray, target: np.ndarray) -> None:
    # For a few values, this loop is several times as fast as a slice assignment.
    for index in range(len(source)):
        target[index] = source[index]


@compiled
def _reset_envs(arrays: VectorEnvArrays, reset_mask: np.ndarray) -> None:
    for env_index in range(len(reset_mask)):
        if reset_mask[env_index]:
            _begin_episode(arrays, env_index)


@compiled
def _step_envs(arrays: VectorEnvArrays, batch: TransitionBuffer, step: int) -> None:
    for env_index in range(len(arrays.active)):
        if arrays.active[env_index]:
            step_env(arrays, batch, env_index, step)


@compiled
def _observe_envs(arrays: VectorEnvArrays) -> None:
    for env_index in range(len(arrays.active)):
        dynamics.observe(arrays.states[env_index], arrays.layout, arrays.observation[env_index])
        _update_action_mask(arrays, env_index)


class CompiledVectorEnv(VectorEnv):
    checkpoint_fields = {"states": "states", "steps": "episode_steps", "streams": "rng_states"}

    def __init__(self, task: "CompiledTask", num_envs: int, max_steps: int) -> None:
        byte_count = num_envs * task.blank_state.nbytes
        limits.check_limit(
            "The bytes of the environments", byte_count, limits.MAX_BUFFER_BYTES, "Lower num_envs."
        )
        super().__init__(task.spaces, num_envs, max_steps)
        self.dynamics = task.dynamics
        self.states = np.tile(task.blank_state, (num_envs, 1))
        self.arrays = VectorEnvArrays(
            layout=task.layout,
            max_steps=max_steps,
            constant_events=SUCCESS_DEFINED if task.reports_success else 0,
            states=self.states,
            observation=self.observation,
            action_mask=self.action_mask,
            episode_steps=self.episode_steps,
            rng_states=self.rng_states,
            active=self.active,
            bounds=np.array([axis.interval for axis in task.spaces.dimensions], np.float32),
            current_function=np.zeros(1, np.int64),
        )

    def reset(self, reset_mask: np.ndarray) -> None:
        self.run_kernel(_reset_envs, reset_mask)

    def step(self, batch: TransitionBuffer, step: int) -> None:
        self.run_kernel(_step_envs, batch, step)

    def run_kernel(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call a compiled `function(arrays, *arguments)` with this task's dynamics."""
        with translate_errors_with(self.wrap_errors):
            get_cached_kernel(function, self.dynamics)(self.arrays, *arguments)

    @contextmanager
    def wrap_errors(self) -> Iterator[None]:
        """Translate an exception from a kernel into one that names the function that failed."""
        try:
            yield
        except _ObservationRangeError:
            raise RunError(f"{self._format_function()} {self._format_range_error()}") from None
        except _NoLegalActionError:
            step = self.episode_steps[self.action_mask.any(axis=1).argmin()]
            raise RunError(
                f"{self._format_function()} left no legal action at step {step} of an episode."
            ) from None
        except NumbaError as error:
            raise UserCodeError("The task's dynamics could not be compiled.") from error
        except Exception as error:
            raise UserCodeError(
                f"{self._format_function()}, or a function that it calls, raised {error!r}."
            ) from error

    def _format_function(self) -> str:
        name = FUNCTION_NAMES[self.arrays.current_function[0]]
        return f"{getattr(self.dynamics, name).__module__}.{name}"

    def _format_range_error(self) -> str:
        low, high = self.arrays.bounds.T
        outside = (self.observation < low) | (self.observation > high)
        # Environments are reset in order, so the first match is never an unused row of zeros.
        env_index, index = np.argwhere(outside)[0]
        return (
            f"set {self.spaces.dimensions[index].name} to {self.observation[env_index, index]:g}, "
            f"outside its declared range of {low[index]:g} to {high[index]:g}."
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        get_cached_kernel(_observe_envs, self.dynamics)(self.arrays)
        self.spaces.check_bounds(self.observation)
