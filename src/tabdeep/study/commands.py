"""The console output of `compare` and `tune`: progress lines and the command that resumes them."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike, fspath
from typing import Any

from tabdeep.config.env_kwargs import encode_kwargs
from tabdeep.errors import Interrupted
from tabdeep.utils.shell import format_command
from tabdeep.utils.standard_streams import guard_stream
from tabdeep.utils.user_code import registered_objects


def make_logger(quiet: bool) -> Callable[[str], None]:
    return lambda text: None if quiet else print(text, file=guard_stream(sys.stdout), flush=True)


def format_overrides(overrides: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in overrides.items()) or "the preset"


@contextmanager
def suggest_resume_on_interrupt(
    *arguments: PathLike | str | None, flags: Mapping[str, Any]
) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        command = format_equivalent_command(*arguments, flags=flags)
        if any(name in command for name in registered_objects):  # a shell cannot pass them
            command = f"repeat the call with out={fspath(flags['out'])!r}"
        raise Interrupted(f"Interrupted. To resume:\n  {command}") from None


def format_equivalent_command(*arguments: PathLike | str | None, flags: Mapping[str, Any]) -> str:
    """Return the `tabdeep` command line that is equivalent to a Python call."""
    argv = ["tabdeep", *(fspath(argument) for argument in arguments if argument is not None)]
    for name, value in flags.items():
        if name == "env_kwargs" and value is not None:  # JSON alone would lose tuples and int keys
            value = (
                [*map(encode_kwargs, value)]
                if isinstance(value, list | tuple)
                else encode_kwargs(value)
            )
        is_multiple = isinstance(value, list | tuple | range) and len(value) > 1
        argv += [
            f"--{name.replace('_', '-')}",
            *map(_format_value, value if is_multiple else [value]),
        ]
    return format_command(argv)


def _format_value(value: Any) -> str:
    if isinstance(value, str | PathLike):
        return fspath(value)
    return json.dumps(
        value, default=lambda item: list(item) if isinstance(item, range) else str(item)
    )
