"""Field types and categories of settings, and the error message for an invalid value."""

import os
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from enum import Enum, auto
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from tabdeep.config.parameter_names import suggest_setting
from tabdeep.errors import InputError

# Converting a decimal such as 1e999999 to an integer would take minutes.
MAX_INTEGER_DIGITS = 30


class Category(Enum):
    """What a setting affects. Resuming, studies and reports select settings by category."""

    LEARNING = auto()  # what is learnt; the default, so that different runs are never pooled
    TASK = auto()  # which task is solved
    BUDGET = auto()  # the length of training
    SEED = auto()  # the random streams
    PRESET = auto()  # the source of the other settings' values
    EVALUATION = auto()  # the final evaluation
    LOGGING = auto()  # the rows of metrics.csv
    TRACKING = auto()  # experiment trackers, figures and the checkpoint interval
    HARDWARE = auto()  # where and how updates execute; may change on resume
    COMPILATION = auto()  # the native executor, which changes rounding only
    PRECISION = auto()  # the floating-point format


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _parse_integer(value: Any) -> Any:
    """Accept scientific notation such as `1e5`. Pydantic then rejects a fractional part."""
    if isinstance(value, str):
        with suppress(InvalidOperation):
            decimal = Decimal(value)
            return decimal if decimal.adjusted() < MAX_INTEGER_DIGITS else value
    return _reject_bool(value)


def _normalize_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _convert_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _wrap_scalar(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


NonNegativeInt = Annotated[int, Field(ge=0), BeforeValidator(_parse_integer)]
PositiveInt = Annotated[int, Field(ge=1), BeforeValidator(_parse_integer)]
Number = Annotated[float, BeforeValidator(_reject_bool)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_reject_bool)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_reject_bool)]
UnitInterval = Annotated[float, Field(ge=0, le=1), BeforeValidator(_reject_bool)]
CaseInsensitive = BeforeValidator(_normalize_case)
PathAsString = BeforeValidator(_convert_path)
ScalarOrList = BeforeValidator(_wrap_scalar)


class FrozenModel(BaseModel):
    """An immutable pydantic model that rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def setting(
    default: Any, description: str, *, category: Category = Category.LEARNING, **constraints: Any
) -> Any:
    """Declare a field of a settings class, which becomes a flag and a YAML key.

    Args:
        default: The value where no preset, file or flag gives one.
        description: The text in `--help` and in the manual.
        category: What the setting affects.
        **constraints: Keywords of `pydantic.Field`, such as `le=1`.
    """
    field = Field(default, description=description, **constraints)
    field.metadata.append(category)
    return field


def get_setting_names(settings_class: type[BaseModel], *categories: Category) -> list[str]:
    """Return the fields of `settings_class` in any of `categories`, in declaration order."""
    return [
        name
        for name, field in settings_class.model_fields.items()
        if _get_category(field.metadata) in categories
    ]


def _get_category(metadata: list[Any]) -> Category:
    return next((item for item in metadata if isinstance(item, Category)), Category.LEARNING)


Model = TypeVar("Model", bound=BaseModel)


def validate_settings(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Build `model` from `values`, or raise an InputError that names the invalid key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(_format_validation_error(error.errors()[0], model)) from None


def _format_validation_error(details: ErrorDetails, model: type[BaseModel]) -> str:
    message = details["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not details["loc"]:
        return message
    if details["type"] == "extra_forbidden":
        name = str(details["loc"][-1])
        return f"There is no setting {name} here.{suggest_setting(name, model.model_fields)}"
    value = details["input"]
    text = str(value) if isinstance(value, Decimal) else repr(value)
    return f"{details['loc'][0]}: {message}, but got {text:.80}."
