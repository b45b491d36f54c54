"""Reading and writing settings as YAML 1.2, in which `3e-4` is a number and `off` is a string."""

import io
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, AliasEvent, YAMLError
from ruamel.yaml.error import MarkedYAMLError

from tabdeep.config import limits
from tabdeep.errors import InputError
from tabdeep.utils.files import write_text


def parse_yaml(text: str | bytes, source: str) -> Any:
    """Parse `text`. An error message names it as `source`."""
    yaml = YAML(typ="safe", pure=True)
    try:
        # Nested aliases can expand a few lines to gigabytes.
        # Each begins with an asterisk, so a text without one is parsed only once.
        has_asterisk = b"*" in text if isinstance(text, bytes) else "*" in text
        events = yaml.parse(text) if has_asterisk else ()
        alias_count = sum(isinstance(event, AliasEvent) for event in events)
        limits.check_limit(
            f"{source}: its aliases", alias_count, limits.MAX_CONFIG_ALIASES, "Write them out."
        )
        return yaml.load(text)
    except InputError:
        raise
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise InputError(f"{source}, line {line}: {error.problem}.") from None
    # ruamel lets built-in errors through for a nested list as a key, and for a mistagged scalar.
    except (YAMLError, RecursionError, ValueError, TypeError, LookupError) as error:
        raise InputError(f"{source} is not YAML in UTF-8: {error}") from None


def read_yaml(path: PathLike | str) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            text = file.read(limits.MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(text) > limits.MAX_CONFIG_BYTES:
        raise InputError(
            f"{path} is over the limit of {limits.MAX_CONFIG_BYTES:,} bytes for settings."
        )
    content = parse_yaml(text, str(path))
    if not isinstance(content, dict | None):
        raise InputError(f"{path} should hold lines such as `seed: 1`, a space after the colon.")
    return content or {}


def write_yaml(path: Path, values: Mapping[str, Any]) -> None:
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(dict(values), text)
    write_text(path, text.getvalue())
