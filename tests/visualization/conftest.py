from functools import cache

import pygame
import pytest

import tabdeep


@pytest.fixture(scope="session")
def get_trained_run(tmp_path_factory):
    """Returns the directory of a short run on a task, training it on first use."""

    @cache
    def train(env, algo="qlearning"):
        out = tmp_path_factory.mktemp("run")
        budget = {"frames": 512, "num_envs": 4, "batch_frames": 128, "eval_episodes": 0}
        return tabdeep.train(algo=algo, env=env, out=out, threads=1, quiet=True, **budget).path

    return train


@pytest.fixture(autouse=True)
def disable_display(monkeypatch):
    """No test draws on the real screen, whatever machine it runs on."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen,dummy")
    pygame.display.quit()


@pytest.fixture
def dummy_video_driver(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
