"""Playing episodes with the arrow keys."""

import itertools
from collections import deque
from contextlib import closing

import numpy as np
import pygame

from tabdeep.envs.task import Task
from tabdeep.rendering.window import Window
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states
from tabdeep.visualization.episode_renderers import EpisodeRenderer

KEYS = {"up": pygame.K_UP, "right": pygame.K_RIGHT, "down": pygame.K_DOWN, "left": pygame.K_LEFT}
IDLE_ACTION_NAME = "stay"
FRAMES_PER_SECOND = 30
INSTRUCTIONS = "Arrow keys move, Space starts the next episode, and Escape quits."


def is_playable(task: Task) -> bool:
    """Whether the arrow keys can select every action."""
    return bool(task.action_names) and set(task.action_names) <= {*KEYS, IDLE_ACTION_NAME}


class ManualControl:
    """Takes one step for each key press.

    A task with an idle action instead runs in real time from the first press. It takes the action
    of the key that is held, or else the idle action.
    """

    def __init__(self, renderer: EpisodeRenderer, seed: int) -> None:
        self.renderer, self.seed = renderer, seed
        actions = {name: action for action, name in enumerate(renderer.task.action_names)}
        self.idle_action = actions.pop(IDLE_ACTION_NAME, None)
        self.key_actions = {KEYS[name]: action for name, action in actions.items()}
        rate = FRAMES_PER_SECOND if self.idle_action is None else renderer.frames_per_second
        self.window = Window(f"tabdeep play: {renderer.task.name}", rate)
        self.pending_keys: deque[int] = deque()

    def run(self) -> None:
        print(INSTRUCTIONS, flush=True)
        with closing(self.window):
            for episode in itertools.count(1):
                self._play_episode(episode)
                if self.window.closed:
                    return

    def _play_episode(self, episode: int) -> None:
        """Uses the random stream that `evaluate` gives this episode under the same seed."""
        renderer = self.renderer
        renderer.envs.restart(
            create_rng_states(self.seed, RngPhase.EVALUATION, RngConsumer.TASK, 1, episode - 1)
        )
        renderer.begin_episode()
        frame = renderer.draw_frame(episode)
        while (key := self._read_key(frame)) != pygame.K_SPACE and not self.window.closed:
            action = self._select_action(key)
            if action is not None and not renderer.done and self._is_legal(action):
                renderer.batch.action[:] = action
                renderer.step()
                frame = renderer.draw_frame(episode)
                if renderer.done:
                    print(renderer.format_caption(episode), flush=True)

    def _read_key(self, frame: np.ndarray) -> int | None:
        """Display `frame`, and return the oldest queued key press."""
        self.pending_keys.extend(self.window.show(frame))
        return self.pending_keys.popleft() if self.pending_keys else None

    def _select_action(self, key: int | None) -> int | None:
        if key in self.key_actions:
            return self.key_actions[key]
        if self.idle_action is None or self.renderer.step_count == 0:
            return None
        is_held = pygame.key.get_pressed()
        held_actions = (action for key, action in self.key_actions.items() if is_held[key])
        return next(held_actions, self.idle_action)

    def _is_legal(self, action: int) -> bool:
        envs = self.renderer.envs
        return not envs.spaces.masked or bool(envs.action_mask[0, action])
