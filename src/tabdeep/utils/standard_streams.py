"""Console output that cannot fail a run, whatever the pipe's reader or the encoding does."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast

# Windows reports a pipe without a reader as EINVAL.
BROKEN_PIPE_ERRNOS = (errno.EPIPE, errno.EINVAL)


class _GuardedStream:
    """Discards output once the pipe's reader has exited, and replaces unencodable characters."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._discard_on_broken_pipe():
            try:
                self._stream.write(text)
            except UnicodeEncodeError:
                encoding = self._stream.encoding
                self._stream.write(text.encode(encoding, "replace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._discard_on_broken_pipe():
            self._stream.flush()

    @contextmanager
    def _discard_on_broken_pipe(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not isinstance(error, BrokenPipeError) and error.errno not in BROKEN_PIPE_ERRNOS:
                raise
            self._redirect_to_null_device()

    def _redirect_to_null_device(self) -> None:
        """Otherwise the interpreter's final flush fails, and sets exit status 120."""
        try:
            descriptor = self._stream.fileno()
        except io.UnsupportedOperation:
            return
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), descriptor)


def guard_stream(stream: TextIO | None) -> TextIO:
    """Wrap `stream`, which is None in a process that was started with it closed."""
    return cast(TextIO, _GuardedStream(stream or io.StringIO()))


@contextmanager
def guard_standard_streams() -> Iterator[None]:
    """Guard every write to stdout and stderr, user code's too. For commands and workers only."""
    stdout, stderr = guard_stream(sys.stdout), guard_stream(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            yield
        finally:
            stdout.flush()
            stderr.flush()
