"""Importing an optional dependency."""

import importlib
from typing import Any

from tabdeep.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which comes with the extra `{extra}`: "
            f"run pip install '.[{extra}]' in a clone of tabdeep ({error})."
        ) from None
