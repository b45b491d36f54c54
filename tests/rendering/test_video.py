import errno
import subprocess
import tracemalloc

import imageio.v2 as imageio
import numpy as np
import pytest

from tabdeep import RunError
from tabdeep.rendering import video


def make_gray_frames(count, shape=(31, 45, 3)):
    return (np.full(shape, index * 20 % 256, np.uint8) for index in range(count))


@pytest.mark.parametrize("name", ["a video.mp4", "-video.GIF"])
def test_write_video_keeps_frame_order_without_system_ffmpeg(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    video.write_video(tmp_path / name, make_gray_frames(10), 5)
    with imageio.get_reader(tmp_path / name) as reader:
        assert [frame[9, 9, 0] for frame in reader] == pytest.approx(range(0, 200, 20), abs=4)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_write_video_streams_frames(tmp_path):
    tracemalloc.start()
    video.write_video(tmp_path / "video.mp4", make_gray_frames(200, (100, 100, 3)), 30)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 * 30_000


def test_failed_write_keeps_existing_file(tmp_path, monkeypatch):
    path = tmp_path / "video.mp4"
    path.write_text("earlier")
    with pytest.raises(RunError, match="changed shape"):
        video.write_video(path, [*make_gray_frames(2), *make_gray_frames(1, (8, 8, 3))], 5)
    monkeypatch.setitem(video.ENCODINGS, ".mp4", "-c:v missing")
    with pytest.raises(RunError, match=r"(?s)video\.mp4.*missing"):
        video.write_video(path, make_gray_frames(100), 5)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


def test_windows_broken_pipe_reports_ffmpeg_message(tmp_path, monkeypatch):
    class WindowsPopen(subprocess.Popen):
        def __enter__(self):
            def raise_invalid_argument(data):
                raise OSError(errno.EINVAL, "Invalid argument")

            self.stdin.write = raise_invalid_argument
            return self

    video.get_ffmpeg_exe()  # its first call starts a process too
    monkeypatch.setattr(subprocess, "Popen", WindowsPopen)
    monkeypatch.setitem(video.ENCODINGS, ".mp4", "-c:v missing")
    with pytest.raises(RunError, match="missing"):
        video.write_video(tmp_path / "video.mp4", make_gray_frames(2), 5)
