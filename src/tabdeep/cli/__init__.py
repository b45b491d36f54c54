"""The `tabdeep` command. Slow imports are deferred until the flags have been validated."""

import argparse
import importlib
import sys
import traceback
from collections.abc import Sequence

from tabdeep.errors import InputError, RunError, UserCodeError, convert_system_exit
from tabdeep.utils.standard_streams import guard_standard_streams
from tabdeep.version import __version__

# Each is a module of this package with a function `run(arguments)`.
COMMANDS = {
    "train": "train an agent, and evaluate it",
    "evaluate": "evaluate or render a saved agent",
    "compare": "run a study of several algorithms and seeds, and report on it",
    "report": "report on existing run directories",
    "tune": "search for an algorithm's settings",
    "solve": "print a task's optimal mean return",
    "play": "control a task with the arrow keys",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    with guard_standard_streams():
        return _run_command(sys.argv[1:] if arguments is None else arguments)


def _run_command(arguments: Sequence[str]) -> int:
    command = _build_parser().parse_args(arguments[:1]).command
    try:
        with convert_system_exit():
            importlib.import_module(f"tabdeep.cli.{command}").run(arguments[1:])
    except InputError as error:
        return _print_error(f"tabdeep {command}: {error}", 2)
    except (RunError, OSError) as error:
        if isinstance(error, UserCodeError):
            traceback.print_exception(error.__cause__)
        return _print_error(f"tabdeep {command} failed: {error}", 1)
    except KeyboardInterrupt as interrupt:
        return _print_error(str(interrupt) or "Stopped.", 130)
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tabdeep", description="Table or network? Train both kinds of agent, and compare them."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, description in COMMANDS.items():
        commands.add_parser(name, help=description)
    return parser


def _print_error(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
