"""The exception classes. The command line maps each to an exit status."""

import difflib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A flag, setting, path or file is invalid. The message names it (exit status 2)."""


class RunError(RuntimeError):
    """A run failed (exit status 1)."""


class UserCodeError(RunError):
    """A user's environment or module raised an exception, which is `__cause__`."""


class Interrupted(KeyboardInterrupt):
    """A run was interrupted and saved. The message has the resume command (exit status 130)."""


def format_suggestion(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return " Did you mean X?" for the closest of `known` to `name`, or "" if none is close."""
    matches = difflib.get_close_matches(name, list(known), n=1, cutoff=cutoff)
    return f" Did you mean {matches[0]}?" if matches else ""


@contextmanager
def convert_system_exit() -> Iterator[None]:
    """Raise UserCodeError for a `sys.exit()` in user code, whose status could mean success."""
    try:
        yield
    except SystemExit as error:
        raise UserCodeError(f"Your code called sys.exit({error.code!r}).") from error


@contextmanager
def log_and_suppress_errors(operation: str) -> Iterator[None]:
    """Log an exception in the block as a warning: a figure or a tracker must not fail a run."""
    try:
        yield
    except Exception as error:
        logging.getLogger("tabdeep").warning("%s failed and was skipped: %r", operation, error)
