"""Stepping one environment as evaluation does, and drawing it. Nothing here imports torch.

A vector environment resets as soon as an episode ends, so each renderer has to preserve the
final image of the episode.
"""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np

from tabdeep.envs.compiled import CompiledTask, RenderState
from tabdeep.envs.compiled_vector import CompiledVectorEnv
from tabdeep.envs.gymnasium_vector import GymnasiumVectorEnv
from tabdeep.envs.task import SUCCESS, Task
from tabdeep.envs.vector import TransitionBuffer
from tabdeep.errors import InputError, UserCodeError
from tabdeep.jit import get_cached_kernel
from tabdeep.rendering.frames import add_caption, format_status
from tabdeep.utils.user_code import wrap_user_errors

DEFAULT_FRAMES_PER_SECOND = 30


class EpisodeRenderer(ABC):
    """Restart `envs` and call `begin_episode`. Write an action into `batch` before each `step`."""

    frames_per_second: float

    def __init__(self, task: Task, max_steps: int) -> None:
        self.task = task
        self.envs = task.make_vector_env(1, max_steps)
        self.batch = TransitionBuffer.empty(1, 1, task.spaces)

    def begin_episode(self) -> None:
        self.step_count, self.episode_return, self.done = 0, 0.0, False

    def step(self) -> None:
        self.envs.step(self.batch, 0)
        self.step_count += 1
        self.episode_return += self.batch.task_reward.item()
        self.done = self.batch.done.item()

    def format_caption(self, episode: int) -> str:
        status = format_status(self.step_count, self.episode_return)
        return f"episode {episode:,}    {status}    {self._format_outcome()}".strip()

    def _format_outcome(self) -> str:
        if not self.done:
            return ""
        if self.batch.events.item() & SUCCESS:
            return "success"
        return "ended" if self.batch.terminated.item() else "out of time"

    def draw_frame(self, episode: int) -> np.ndarray:
        return add_caption(self.draw_image(), self.format_caption(episode))

    @abstractmethod
    def draw_image(self) -> np.ndarray:
        """Return the current state as uint8 [height, width, 3]."""

    def close(self) -> None:
        self.envs.close()


class CompiledRenderer(EpisodeRenderer):
    """Repeats each step on a copy of the state, which the reset does not overwrite."""

    task: CompiledTask
    envs: CompiledVectorEnv

    def __init__(self, task: CompiledTask, max_steps: int) -> None:
        super().__init__(task, max_steps)
        self.frames_per_second = task.render_fps or DEFAULT_FRAMES_PER_SECOND

    def begin_episode(self) -> None:
        super().begin_episode()
        state, observation = self.envs.states[0].copy(), self.envs.observation[0].copy()
        self.render_state = RenderState(state, observation)

    def step(self) -> None:
        state, action = self.render_state.state, self.batch.action.item()
        rng_state = self.envs.rng_states[0].copy()
        super().step()
        get_cached_kernel(self.task.dynamics.step)(state, action, self.task.layout, rng_state)
        observation = self.batch.next_observation[0, 0]
        events, terminated = self.batch.events.item(), self.batch.terminated.item()
        self.render_state = RenderState(state, observation, action, events, terminated)

    def draw_image(self) -> np.ndarray:
        return self.task.draw(self.render_state)


class _LastFrameWrapper(gymnasium.Wrapper):
    """Keeps the image of the latest step across a reset."""

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.image = np.array(self.env.render())
        return result


class GymnasiumRenderer(EpisodeRenderer):
    envs: GymnasiumVectorEnv

    def __init__(self, task: Task, max_steps: int) -> None:
        super().__init__(task, max_steps)
        self.env = _LastFrameWrapper(_make_render_env(task))
        self.frames_per_second = self.env.metadata.get("render_fps") or DEFAULT_FRAMES_PER_SECOND
        self.envs.close()
        self.envs.instances = [self.env]

    def draw_image(self) -> np.ndarray:
        with self.envs.task.wrap_errors("render"):
            image = self.env.image if self.step_count else np.asarray(self.env.render())
        return image[..., :3].astype(np.uint8)


def make_episode_renderer(task: Task, max_steps: int) -> EpisodeRenderer:
    """Return the renderer for `task`, or raise InputError if it cannot be drawn."""
    if isinstance(task, CompiledTask):
        if is_renderable(task):
            return CompiledRenderer(task, max_steps)
        raise InputError(f"{task.name} cannot be drawn: it needs render_fps and a draw method.")
    if is_renderable(task):
        return GymnasiumRenderer(task, max_steps)
    raise InputError(
        f"{task.name} cannot be drawn: it needs rgb_array in metadata['render_modes']."
    )


def is_renderable(task: Task) -> bool:
    if isinstance(task, CompiledTask):
        return task.render_fps is not None
    env: Any = task.make_gymnasium_env()
    with wrap_user_errors(f"Your environment {task.name} failed in close()"), env:
        modes = env.metadata.get("render_modes", ())
    return "rgb_array" in modes


def _make_render_env(task: Task) -> gymnasium.Env:
    """Renders one trial image, so that a failure is reported before any evaluation."""
    env: Any = task.make_gymnasium_env("rgb_array")
    try:
        env.reset(seed=0)
        shape = np.shape(env.render())
        if len(shape) != 3 or shape[2] not in (3, 4) or 0 in shape:
            raise ValueError(f"render() should return an RGB array, and its shape was {shape}")
    except SystemExit as error:
        raise UserCodeError(f"Your environment {task.name} raised {error!r}.") from error
    except Exception as error:
        env.close()
        raise InputError(f"{task.name} cannot be drawn: {error!r}.") from error
    return env
