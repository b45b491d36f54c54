"""A window that displays frames and reads key presses."""

import os
import time
from contextlib import suppress

import numpy as np
import pygame

from tabdeep.errors import InputError
from tabdeep.rendering.frames import to_surface

# With no display, SDL falls back to one of these, which render off screen.
HEADLESS_DRIVERS = ("offscreen", "dummy", "evdev")
POLL_SECONDS = 0.01


def require_display(advice: str) -> None:
    """Raise InputError on a headless driver, unless SDL_VIDEODRIVER names exactly that driver."""
    with suppress(pygame.error):
        pygame.display.init()
        driver = pygame.display.get_driver()
        if driver not in HEADLESS_DRIVERS or driver == os.getenv("SDL_VIDEODRIVER"):
            return
    pygame.display.quit()
    raise InputError(f"There is no display to open a window on. {advice}")


class Window:
    """Opens with its first frame. Its close button, Escape and Q all set `closed`."""

    def __init__(self, title: str, frames_per_second: float) -> None:
        self.title, self.frame_seconds = title, 1 / frames_per_second
        self.closed = False
        self._next_frame_time = 0.0

    def show(self, frame: np.ndarray) -> list[int]:
        """Display `frame` for one frame interval, and return the keys pressed meanwhile."""
        pygame.display.init()  # closing any Gymnasium environment may have shut it down
        surface, screen = to_surface(frame), pygame.display.get_surface()
        if screen is None or screen.size != surface.size:
            screen = pygame.display.set_mode(surface.size)
            pygame.display.set_caption(self.title)
        screen.blit(surface)
        pygame.display.flip()
        # The time that drawing took counts as part of the wait.
        self._next_frame_time = max(self._next_frame_time + self.frame_seconds, time.monotonic())
        keys = self._poll_keys()
        while not self.closed and time.monotonic() < self._next_frame_time:
            time.sleep(POLL_SECONDS)
            keys += self._poll_keys()
        return keys

    def _poll_keys(self) -> list[int]:
        events = pygame.event.get()
        keys = [event.key for event in events if event.type == pygame.KEYDOWN]
        self.closed |= any(event.type == pygame.QUIT for event in events)
        self.closed |= pygame.K_ESCAPE in keys or pygame.K_q in keys
        return keys

    def close(self) -> None:
        self.closed = True
        pygame.display.quit()
