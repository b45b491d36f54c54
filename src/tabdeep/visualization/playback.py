"""Replaying the episodes of an evaluation, in a window or into a video."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tabdeep.evaluation.evaluator import Evaluator
from tabdeep.policy.agent import Agent
from tabdeep.rendering.video import write_video
from tabdeep.rendering.window import Window
from tabdeep.visualization.episode_renderers import (
    EpisodeRenderer,
    is_renderable,
    make_episode_renderer,
)

FINAL_FRAME_SECONDS = 0.5
CLIP_SECONDS = 20


@dataclass
class EpisodePlayback:
    renderer: EpisodeRenderer
    evaluator: Evaluator
    agent: Agent
    episodes: int  # the first so many are replayed

    def generate_frames(self) -> Iterator[np.ndarray]:
        renderer = self.renderer
        for index in range(self.episodes):
            policy = self.evaluator.start(self.agent, renderer.envs, index)
            renderer.begin_episode()
            while not renderer.done:
                yield renderer.draw_frame(index + 1)
                policy.act(renderer.envs, renderer.batch, 0)
                renderer.step()
            repeat_count = round(FINAL_FRAME_SECONDS * renderer.frames_per_second)
            yield from itertools.repeat(renderer.draw_frame(index + 1), max(repeat_count, 1))

    def record(self, path: Path, max_seconds: int | None = None) -> None:
        rate = self.renderer.frames_per_second
        max_frames = None if max_seconds is None else round(max_seconds * rate)
        write_video(path, itertools.islice(self.generate_frames(), max_frames), rate)

    def render(self) -> None:
        title = f"tabdeep: {self.renderer.task.name}"
        with closing(Window(title, self.renderer.frames_per_second)) as window:
            for frame in self.generate_frames():
                window.show(frame)
                if window.closed:
                    return


def save_video(path: Path, evaluator: Evaluator, agent: Agent) -> None:
    """Write the start of the first evaluation episode to `path`, if the task can be drawn."""
    if is_renderable(evaluator.task):
        with closing(make_episode_renderer(evaluator.task, evaluator.max_steps)) as renderer:
            EpisodePlayback(renderer, evaluator, agent, episodes=1).record(path, CLIP_SECONDS)
