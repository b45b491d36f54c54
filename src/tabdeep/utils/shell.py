"""Formatting a command so that it can be pasted into the platform's shell."""

import re
import shlex
import sys
from collections.abc import Iterable
from os import PathLike

# cmd.exe and PowerShell give none of these characters a special meaning.
WINDOWS_SAFE_ARGUMENT = re.compile(r"[\w+:./\\-]+")


def format_command(arguments: Iterable[str | PathLike]) -> str:
    """Join `arguments`, quoted for cmd.exe on Windows and for a POSIX shell elsewhere."""
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(argument)) for argument in arguments)


def _quote_for_windows(argument: str) -> str:
    """`subprocess.list2cmdline` would leave `&`, `|` and `%NAME%` for cmd.exe to interpret."""
    if WINDOWS_SAFE_ARGUMENT.fullmatch(argument):
        return argument
    # cmd.exe expands variables inside quotes too, and a caret escapes only outside them.
    return "^%".join(map(_enclose_in_quotes, argument.split("%"))) or '""'


def _enclose_in_quotes(text: str) -> str:
    # The C runtime halves the backslashes before a quote. A doubled quote stands for one, and
    # keeps cmd.exe inside the quoted section.
    escaped = re.sub(r'(\\+)("|\Z)', r"\1\1\2", text).replace('"', '""')
    return f'"{escaped}"' if text else ""
