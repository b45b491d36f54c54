"""Settings as flags. The settings classes validate the values and provide the help text."""

import argparse
import ast
import inspect
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from pydantic import BaseModel

from tabdeep.config import parse_yaml
from tabdeep.errors import InputError, format_suggestion


class Parser(argparse.ArgumentParser):
    """Parses a command's own options, and treats every other flag as a setting."""

    def __init__(self, command: str, description: str, examples: str = "") -> None:
        super().__init__(
            prog=f"tabdeep {command}",
            usage="%(prog)s [options]",
            description=description,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            add_help=False,
            allow_abbrev=False,
        )
        self.add_argument("-h", "--help", action="store_true", help="show this help")

    def add_output_options(self, description: str) -> None:
        """Add `--out`, whose help text is `description`, and `--quiet`."""
        self.add_argument("--out", metavar="DIR", help=description)
        self.add_argument("--quiet", action="store_true", help="print nothing but errors")

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def parse(self, arguments: Sequence[str]) -> tuple[argparse.Namespace, dict[str, Any]]:
        options, remaining = self.parse_known_args(arguments)
        settings = _parse_settings(remaining)
        for name in settings:
            if hint := format_suggestion(name, vars(options), cutoff=0.8):
                raise InputError(f"There is no option {name}.{hint}")
        return options, settings

    def show_help(
        self, classes: Iterable[type[BaseModel]], values: Mapping[str, Any] | None = None
    ) -> None:
        for title, fields in group_fields_by_section(classes).items():
            group = self.add_argument_group(title)
            for name, field in fields.items():
                flag, text = "--" + name.replace("_", "-"), field.description or ""
                if values:
                    text += " [" + json.dumps(values[name]).strip('"') + "]"
                metavar, nargs = ("true|false", "?") if field.annotation is bool else ("X", None)
                group.add_argument(flag, metavar=metavar, nargs=nargs, help=text.replace("%", "%%"))
        self.print_help()


def group_fields_by_section(classes: Iterable[type[BaseModel]]) -> dict[str, dict[str, Any]]:
    """Group the fields by the docstring of the class that first declares each."""
    sections: dict[str, dict[str, Any]] = {}
    seen: set[str] = set()
    for settings_class in classes:
        for parent in reversed(settings_class.__mro__):
            for name in inspect.get_annotations(parent):
                if name in settings_class.model_fields and name not in seen:
                    title = (parent.__doc__ or parent.__name__).splitlines()[0]
                    sections.setdefault(title, {})[name] = settings_class.model_fields[name]
                    seen.add(name)
    return sections


def _parse_settings(arguments: Sequence[str]) -> dict[str, Any]:
    """Accepts `--name value`, `--name=value`, `--name a b c`, `--name` and `--no-name`."""
    tokens_by_name: dict[str, list[str]] = {}
    values = None
    for argument in arguments:
        if argument.startswith("--"):
            flag, equals, value = argument[2:].partition("=")
            name, values = flag.replace("-", "_"), [value] if equals else []
            if name.startswith("no_") and not equals:
                name, values = name.removeprefix("no_"), ["false"]
            tokens_by_name[name] = values
        elif values is None:
            raise InputError(f"{argument!r} does not follow a flag. See --help.")
        else:
            values.append(argument)
    return {name: _parse_value(name, values) for name, values in tokens_by_name.items()}


def _parse_value(name: str, tokens: list[str]) -> Any:
    if len(tokens) != 1:
        return [_parse_value(name, [token]) for token in tokens] or True
    # A W&B sweep writes lists and mappings as Python does, and people write them as YAML.
    if tokens[0] == "null" or tokens[0].startswith(("[", "{")):
        with suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(tokens[0])
        return parse_yaml(tokens[0], f"--{name.replace('_', '-')}")
    return tokens[0]
