import csv
from collections import defaultdict
from contextlib import closing

import gymnasium
import imageio.v2 as imageio
import numpy as np
import pygame
import pytest

import tabdeep
from tabdeep.cli import main
from tabdeep.config import TaskSettings
from tabdeep.envs.registration import make_task
from tabdeep.evaluation.evaluator import Evaluator
from tabdeep.rendering.window import Window
from tabdeep.visualization import playback
from tabdeep.visualization.episode_renderers import EpisodeRenderer, make_episode_renderer
from tabdeep.visualization.manual_control import ManualControl


class Corridor(gymnasium.Env):
    """Ends after three steps. Its image is as bright as its position."""

    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def __init__(self, render_mode=None, modes=(), blank=False):
        self.render_mode, self.blank = render_mode, blank
        self.metadata = {"render_modes": list(modes)}

    def reset(self, *, seed=None, options=None):
        self.position = 0
        return 0, {}

    def step(self, action):
        self.position += 1
        return self.position, 1.0, self.position == 3, False, {}

    def render(self):
        return None if self.blank else np.full((5, 7, 3), self.position, np.uint8)


@pytest.fixture(autouse=True)
def register_corridors(monkeypatch):
    drawn = {"modes": ["rgb_array"]}
    for name, kwargs in {"NoRender": {}, "Render": drawn, "Blank": drawn | {"blank": True}}.items():
        spec = gymnasium.envs.registration.EnvSpec(f"{name}-v0", lambda **kw: Corridor(**kw))
        spec.kwargs = kwargs
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)


@pytest.fixture
def completed_episodes(monkeypatch):
    """The return and length of every episode that is shown to its end."""
    episodes, draw_frame = [], EpisodeRenderer.draw_frame

    def record_episode(renderer, episode):
        if renderer.done:
            episodes.append((renderer.episode_return, renderer.step_count))
        return draw_frame(renderer, episode)

    monkeypatch.setattr(EpisodeRenderer, "draw_frame", record_episode)
    return episodes


def start_renderer(env, max_steps):
    renderer = make_episode_renderer(make_task(TaskSettings(env=env)), max_steps)
    renderer.envs.restart(np.array([[12345, 67890]], np.uint64))
    renderer.begin_episode()
    return renderer


@pytest.mark.parametrize(
    ("env", "algo"),
    [
        ("gridworld", "qlearning"),
        ("mountaincar", "qlearning"),
        ("cliffwalking", "qlearning"),
        ("Taxi-v4", "qlearning"),
        ("CartPole-v1", "ppo"),
        ("Blackjack-v1", "qlearning"),
        ("maximization-bias", "qlearning"),
    ],
)
def test_video_replays_first_episodes_and_keeps_scores(
    env, algo, get_trained_run, completed_episodes, tmp_path
):
    run, video_path = get_trained_run(env, algo), tmp_path / "new" / "video.mp4"
    options = {"episodes": 20, "sample": True, "seed": 5, "max_steps": 18, "quiet": True}
    summary = tabdeep.evaluate(run, video=video_path, show_episodes=2, out=tmp_path, **options)
    assert summary == tabdeep.evaluate(run, **options)
    rows = csv.DictReader((tmp_path / "eval.csv").read_text().splitlines())
    assert completed_episodes == [(float(row["return"]), int(row["length"])) for row in rows][:2]
    with imageio.get_reader(video_path) as reader:
        assert reader.count_frames() >= sum(length + 1 for _, length in completed_episodes)


def test_shown_episodes_are_limited_to_evaluated(get_trained_run, completed_episodes, tmp_path):
    tabdeep.evaluate(get_trained_run("Render-v0"), video=tmp_path / "video.gif", episodes=2)
    assert completed_episodes == [(3.0, 3)] * 2


@pytest.mark.parametrize(
    "env", ["gridworld", "mountaincar", "cliffwalking", "dyna-maze", "Acrobot-v1", "Render-v0"]
)
def test_final_image_precedes_reset(env):
    images = []
    for max_steps in (2, 50):
        with closing(start_renderer(env, max_steps)) as renderer:
            start = renderer.draw_image()
            renderer.batch.action[:] = 0 if env in ("cliffwalking", "Acrobot-v1") else 1
            renderer.step()
            renderer.step()
            assert renderer.done == (max_steps == 2)
            images.append(renderer.draw_image())
    assert np.array_equal(*images) and not np.array_equal(images[0], start)


def test_render_state_matches_env_state():
    renderer = start_renderer("gridworld", 50)
    for action in [1, 2] * 10:
        renderer.batch.action[:] = action
        renderer.step()
        assert np.array_equal(renderer.render_state.state, renderer.envs.states[0])


def test_save_video_truncates_and_skips_unrenderable_task(get_trained_run, tmp_path, monkeypatch):
    monkeypatch.setattr(playback, "CLIP_SECONDS", 1)
    for env in ("gridworld", "NoRender-v0"):
        evaluator = Evaluator(make_task(TaskSettings(env=env)), 10_000, seed=0)
        playback.save_video(tmp_path / f"{env}.mp4", evaluator, tabdeep.load(get_trained_run(env)))
    (clip,) = tmp_path.iterdir()
    with imageio.get_reader(clip) as reader:
        assert reader.count_frames() == 6


def test_closing_window_ends_playback(get_trained_run, dummy_video_driver, monkeypatch):
    shown, show = [], Window.show

    def close_at_second_frame(window, frame):
        shown.append(frame)
        if len(shown) == 2:
            pygame.event.post(pygame.event.Event(pygame.QUIT))
        return show(window, frame)

    monkeypatch.setattr(Window, "show", close_at_second_frame)
    assert tabdeep.evaluate(get_trained_run("gridworld"), render=True, episodes=7)["episodes"] == 7
    assert len(shown) == 2


@pytest.mark.parametrize(
    ("env", "flags", "message"),
    [
        ("gridworld", "--render", "--video"),
        ("gridworld", "--video video.avi", ".mp4 or .gif"),
        ("gridworld", "--video", ".mp4 or .gif"),
        ("gridworld", "--video taken.mp4", "taken.mp4 is a"),
        ("gridworld", "--video video.gif --show-episodes 0", "show_episodes"),
        ("NoRender-v0", "--video video.mp4", "NoRender-v0 cannot be drawn: it needs"),
        ("NoRender-v0", "--render", "NoRender-v0 cannot be drawn"),
        ("Blank-v0", "--video video.mp4", "should return an RGB array"),
    ],
)
def test_invalid_options_are_rejected_before_evaluation(
    env, flags, message, get_trained_run, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.mp4").mkdir()
    command = [
        "evaluate",
        "--checkpoint",
        str(get_trained_run(env)),
        "--out",
        "scores",
        *flags.split(),
    ]
    assert main(command) == 2
    output = capsys.readouterr()
    assert message in output.err and output.out == ""
    assert [path.name for path in tmp_path.iterdir()] == ["taken.mp4"]


def test_real_time_task_waits_for_key_then_follows_held_keys(monkeypatch):
    renderer, held, actions = start_renderer("mountaincar", 200), defaultdict(bool), []
    left, right = pygame.K_LEFT, pygame.K_RIGHT
    # In each frame, the keys that go down and the keys that are down.
    script = [([], []), ([left], [left]), ([], [left]), ([], []), ([right], []), ([], [right])]

    def show(window, frame):
        actions.append(renderer.batch.action.item() if renderer.step_count else None)
        window.closed = not script
        pressed, down = script.pop(0) if script else ([], [])
        held.update({key: key in down for key in (left, right)})
        return pressed

    monkeypatch.setattr(Window, "show", show)
    monkeypatch.setattr(pygame.key, "get_pressed", lambda: held)
    ManualControl(renderer, seed=0).run()
    assert actions == [None, None, 0, 0, 1, 2, 2]


@pytest.mark.parametrize(("flags", "message"), [("", "no display"), ("--env Taxi-v4", "gridworld")])
def test_play_rejects_missing_display_and_unplayable_task(flags, message, capsys):
    assert main(["play", *flags.split()]) == 2
    assert message in capsys.readouterr().err
