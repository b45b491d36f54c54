"""Writing a file atomically, also while another program holds it open.

Windows refuses to replace a file that a spreadsheet has open. The new content of `metrics.csv`
then goes to `metrics.pending-1.csv`, and moves to its own name once that is possible.
"""

import glob
import json
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# A virus scanner or another reader releases a file within moments.
RETRY_DELAYS_SECONDS = (0.01, 0.05, 0.2)
MAX_PENDING_FILES = 9


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block succeeds."""
    # The suffix is kept, as image and video writers infer the format from it.
    temporary_path = path.with_name(f".tmp-{path.name}")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        move_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def move_file(source: Path, destination: Path) -> None:
    """Rename `source` to `destination`, or to a pending file if `destination` is locked."""
    outdated_paths = _find_pending_paths(destination)
    try:
        _replace_with_retries(source, destination)
    except PermissionError:
        # A checkpoint is loaded by its exact name, so a pending one would go unnoticed.
        if destination.suffix == ".safetensors" or destination.is_dir():
            raise
        pending_path = _move_to_pending_path(source, destination)
        if pending_path in outdated_paths:
            outdated_paths.remove(pending_path)
        else:
            logging.getLogger("tabdeep").warning(
                "%s is open in another program. Its new content is in %s.",
                *(destination, pending_path.name),
            )
    for path in outdated_paths:
        with suppress(PermissionError):
            path.unlink(missing_ok=True)


def get_latest_path(path: Path) -> Path:
    """The file with the newest content of `path`: a pending file, or `path` itself."""
    candidates = filter(Path.exists, [*_find_pending_paths(path), path])
    return max(candidates, key=lambda candidate: candidate.stat().st_mtime_ns, default=path)


def flush_pending_files(directory: Path) -> None:
    """Move each pending file in `directory` to its own name, if that is no longer locked."""
    for pending_path in list(directory.glob("*.pending-[1-9].*")):
        path = pending_path.with_name(re.sub(r"\.pending-\d(?=\.)", "", pending_path.name))
        if get_latest_path(path) == pending_path:
            with suppress(PermissionError):
                pending_path.replace(path)


def _replace_with_retries(source: Path, destination: Path) -> None:
    for delay in RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(delay)
    source.replace(destination)


def _move_to_pending_path(source: Path, destination: Path) -> Path:
    """A pending file can be open in a spreadsheet too, so use the first that is not."""
    *paths, last_path = (
        destination.with_stem(f"{destination.stem}.pending-{index + 1}")
        for index in range(MAX_PENDING_FILES)
    )
    for path in paths:
        with suppress(PermissionError):
            return source.replace(path)
    return source.replace(last_path)


def _find_pending_paths(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{glob.escape(path.stem)}.pending-[1-9]{path.suffix}"))


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        # A file name that the locale cannot decode holds surrogates, which UTF-8 cannot encode.
        temporary_path.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
