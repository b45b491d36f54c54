"""The commands themselves, in a window on a virtual screen, with real key presses."""

import os
import shutil
import subprocess
import sys
import threading
import time

import pygame
import pytest
from PIL import ImageGrab

from tabdeep.rendering import frames, grid

pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)
TIMEOUT_SECONDS = 30
COMMAND = (
    "import sys; from tabdeep.cli import main; status = main(); "
    "print('torch imported:', 'torch' in sys.modules); sys.exit(status)"
)


@pytest.fixture(scope="module")
def display():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "900x700x24", "-nolisten", "tcp"]
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


class Screen:
    def __init__(self, display):
        self.display, self.process = display, None
        self.environment = os.environ | {"DISPLAY": display, "SDL_VIDEODRIVER": "x11"}

    def open(self, *arguments):
        command = [sys.executable, "-c", COMMAND, *map(str, arguments)]
        self.process = subprocess.Popen(
            command, env=self.environment, stdout=subprocess.PIPE, text=True
        )
        assert self.wait_for_color(frames.TEXT_COLOR)  # the caption's background
        (window,) = self.run_xdotool(f"search --onlyvisible --pid {self.process.pid}").split()
        self.run_xdotool(f"windowfocus --sync {window}")

    def run_xdotool(self, arguments):
        command = ["xdotool", *arguments.split()]
        return subprocess.check_output(
            command, env=self.environment, text=True, timeout=TIMEOUT_SECONDS
        )

    def wait_for_color(self, color):
        """Return whether `color` appears before the timeout."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            counts = ImageGrab.grab(xdisplay=self.display).getcolors(2**20)
            if tuple(pygame.Color(color))[:3] in {pixel for _, pixel in counts}:
                return True
            time.sleep(0.05)
        return False

    def read_episode_line(self):
        """Waits for the line that says how an episode ended."""
        watchdog = threading.Timer(TIMEOUT_SECONDS, self.process.kill)
        watchdog.start()
        line = next((line for line in self.process.stdout if line.startswith("episode")), "")
        watchdog.cancel()
        return line.strip()

    def quit(self):
        """Return the rest of the command's stdout."""
        self.run_xdotool("key Escape")
        stdout, _ = self.process.communicate(timeout=TIMEOUT_SECONDS)
        assert self.process.returncode == 0
        return stdout


@pytest.fixture
def screen(display):
    screen = Screen(display)
    yield screen
    if screen.process:
        screen.process.kill()
        screen.process.wait()


def test_play_completes_gridworld_without_torch(screen):
    screen.open("play", "--goals", "[[1, 2], [0, 1]]", "--obstacles", 0)
    assert screen.wait_for_color(grid.AGENT)
    screen.run_xdotool("key Right Right Down Left Up")
    assert screen.read_episode_line() == "episode 1    step 5    return 247    success"
    screen.run_xdotool("key Down space Right Right Down Up Up Left")
    assert screen.read_episode_line() == "episode 2    step 6    return 246    success"
    assert "torch imported: False" in screen.quit()


def test_play_completes_cliffwalking(screen):
    screen.open("play", "--env", "cliffwalking")
    screen.run_xdotool(f"key Right Up {'Right ' * 11} Down")
    assert screen.read_episode_line().endswith("step 14    return -113    success")


def test_play_runs_mountaincar_after_one_key(screen):
    screen.open("play", "--env", "mountaincar", "--max-steps", 10)
    screen.run_xdotool("key Right")
    assert screen.read_episode_line().endswith("step 10    return -10    out of time")


def test_render_shows_agent_until_window_closes(screen, get_trained_run):
    screen.open("evaluate", "--checkpoint", get_trained_run("gridworld"), "--render")
    assert screen.wait_for_color(grid.AGENT) and screen.wait_for_color(grid.OBSTACLE)
    assert "return_mean" in screen.quit()
