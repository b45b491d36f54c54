"""GridWorld as a Gymnasium environment, on the same compiled dynamics."""

from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium
import numpy as np

from tabdeep.config import TaskSettings, validate_settings
from tabdeep.config.task_registry import TASK_REGISTRY
from tabdeep.envs.compiled import RenderState
from tabdeep.envs.gridworld import GridWorld, Layout
from tabdeep.envs.task import COLLISION, SUCCESS
from tabdeep.errors import InputError
from tabdeep.jit import compiled, get_cached_kernel

if TYPE_CHECKING:
    from tabdeep.rendering.window import Window

dynamics: Any = None  # `get_cached_kernel` binds this to GridWorld's dynamics


@compiled
def _reset(
    state: np.ndarray, layout: Layout, rng_state: np.ndarray, observation: np.ndarray
) -> None:
    dynamics.reset(state, layout, rng_state)
    dynamics.observe(state, layout, observation)


@compiled
def _step(
    state: np.ndarray, action: int, layout: Layout, rng_state: np.ndarray, observation: np.ndarray
) -> tuple[float, bool, int]:
    outcome = dynamics.step(state, action, layout, rng_state)
    dynamics.observe(state, layout, observation)
    return outcome


class GridWorldEnv(gymnasium.Env):
    """Takes GridWorld's settings, such as `grid_size`, and `max_steps`."""

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "render_modes": ["human", "rgb_array"],
        "render_fps": GridWorld.render_fps,
    }

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode: should be human or rgb_array, not {render_mode!r}.")
        task_settings = validate_settings(TaskSettings, settings)
        self.task = GridWorld(
            **{name: getattr(task_settings, name) for name in TASK_REGISTRY["gridworld"].arguments}
        )
        # The limit scales with the grid, so it cannot be part of the registration.
        self.max_steps = task_settings.max_steps or self.task.max_steps
        self.has_default_limit = task_settings.max_steps is None
        self.render_mode = render_mode
        high = np.array([dimension.high for dimension in self.task.spaces.dimensions], np.float32)
        self.observation_space = gymnasium.spaces.Box(np.zeros_like(high), high)
        self.action_space = gymnasium.spaces.Discrete(self.task.spaces.actions)
        self.state = self.task.blank_state.copy()
        self._observation = np.zeros_like(high)
        self._running = False
        self._steps, self._return, self._events = 0, 0.0, 0
        self._window = self._make_window() if render_mode == "human" else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._rng_state = self.np_random.integers(1, 2**64, size=2, dtype=np.uint64)
        self._steps, self._return, self._events, self._running = 0, 0.0, 0, True
        reset = get_cached_kernel(_reset, self.task.dynamics)
        reset(self.state, self.task.layout, self._rng_state, self._observation)
        self._update_window()
        return self._observation.copy(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("Call reset() to start an episode.")
        if not 0 <= action < self.task.spaces.actions:
            raise ValueError(f"GridWorld's actions are 0 to 3, not {action!r}.")
        reward, terminated, events = get_cached_kernel(_step, self.task.dynamics)(
            self.state, int(action), self.task.layout, self._rng_state, self._observation
        )
        self._steps += 1
        self._return += reward
        self._running, self._events = not terminated, events
        self._update_window()
        info = {"is_success": bool(events & SUCCESS), "collision": bool(events & COLLISION)}
        return self._observation.copy(), reward, terminated, self._steps >= self.max_steps, info

    def render(self) -> Any:
        """Return the frame in rgb_array mode. In human mode, `reset` and `step` display it."""
        return self._draw_frame() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def _make_window(self) -> "Window":
        from tabdeep.rendering.window import Window, require_display

        require_display('Use render_mode="rgb_array".')
        return Window("GridWorld", self.metadata["render_fps"])

    def _update_window(self) -> None:
        if self._window is not None:
            self._window.show(self._draw_frame())
            if self._window.closed:
                self.close()

    def _draw_frame(self) -> np.ndarray:
        from tabdeep.rendering.frames import add_caption, format_status

        image = self.task.draw(RenderState(self.state, self._observation, None, self._events))
        return add_caption(image, format_status(self._steps, self._return))


class TimeLimitOverride(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Makes the `max_episode_steps` given to `gymnasium.make` replace GridWorld's default limit."""

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        grid: Any = env.unwrapped
        if grid.has_default_limit and env.spec and env.spec.max_episode_steps:
            grid.max_steps = env.spec.max_episode_steps
