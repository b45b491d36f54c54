"""Frames, windows and video files. Import this lazily: it loads pygame."""

import os
import sys

# Set before pygame loads. It would print a greeting, and SDL would intercept SIGTERM.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
if sys.platform == "linux" and not {"XDG_RUNTIME_DIR", "WAYLAND_DISPLAY"} & os.environ.keys():
    # Wayland cannot work here, and prints an error if SDL tries it.
    os.environ.setdefault("SDL_VIDEODRIVER", "x11,kmsdrm,offscreen,dummy")
