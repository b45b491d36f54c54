"""The base of compiled tasks that replace one of Gymnasium's environments under its own id."""

from typing import Any

import gymnasium

from tabdeep.envs.compiled import CompiledTask
from tabdeep.envs.gymnasium_adapter import GymnasiumTask


class CompiledGymnasiumTask(CompiledTask):
    """Takes its spaces and step limit from the adapter's task, so that an agent fits both."""

    def __init__(self, source: GymnasiumTask) -> None:
        self.source = source
        self.name, self.builtin_id, self.spaces = source.name, source.builtin_id, source.spaces
        self.max_steps, self.has_step_limit = source.max_steps, source.has_step_limit
        env = source.make_gymnasium_env().unwrapped
        self.render_fps = env.metadata["render_fps"]
        self.layout = self.read_layout(env)

    def read_layout(self, env: Any) -> Any:
        """Return the dynamics' constants that depend on how Gymnasium's `env` was constructed."""
        return None

    def make_gymnasium_env(self, render_mode: str | None = None) -> gymnasium.Env:
        return self.source.make_gymnasium_env(render_mode)
