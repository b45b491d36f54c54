"""Streaming frames into an MP4 or a GIF, through the ffmpeg that imageio-ffmpeg ships."""

import itertools
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from tabdeep.errors import RunError
from tabdeep.utils.files import write_atomically
from tabdeep.utils.standard_streams import BROKEN_PIPE_ERRNOS

ENCODINGS = {
    # Players expect H.264 in yuv420p, whose sides must be even.
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -preset veryfast -pix_fmt yuv420p",
    # Each frame gets its own palette: one for the whole video would hold every frame in memory.
    ".gif": "-vf split[a][b];[a]palettegen=stats_mode=single:max_colors=64[palette];"
    "[b][palette]paletteuse=new=1:dither=none",
}


def write_video(path: Path, frames: Iterable[np.ndarray], frames_per_second: float) -> None:
    """Encode RGB frames of one shape into `path`, whose suffix selects the format.

    imageio's writers are not used: they either keep every frame or ignore ffmpeg's exit status.
    """
    frames = iter(frames)
    first_frame = next(frames)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first_frame.shape[1]}x{first_frame.shape[0]}"
    options = f"-y -v error {source} -r {frames_per_second} -i - {ENCODINGS[path.suffix.lower()]}"
    with write_atomically(path) as temporary_path, tempfile.TemporaryFile() as log:
        command = [get_ffmpeg_exe(), *options.split(), str(temporary_path.absolute())]
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)
        assert ffmpeg.stdin is not None
        with _suppress_broken_pipe(), ffmpeg:
            for frame in itertools.chain([first_frame], frames):
                if frame.shape != first_frame.shape:
                    raise RunError(f"Frames changed shape, {first_frame.shape} to {frame.shape}.")
                ffmpeg.stdin.write(frame.tobytes())
        if ffmpeg.wait() != 0:
            log.seek(0)
            raise RunError(f"Could not write {path}: {log.read().decode(errors='replace')[-400:]}")


@contextmanager
def _suppress_broken_pipe() -> Iterator[None]:
    """If ffmpeg has exited, its log gives the cause."""
    try:
        yield
    except OSError as error:
        if error.errno not in BROKEN_PIPE_ERRNOS:
            raise
