"""Encoding `env_kwargs` as JSON without loss.

Settings hold the encoded form, so they can be compared, stored and sent to workers as plain data.
A JSON value encodes as itself, and any other as a mapping with one tag: `{"__tuple__": [2, 2]}`.
Encoding an encoded value changes nothing. Decoding runs no code that the data names.
"""

import datetime
import json
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, JsonValue

from tabdeep.config import limits

# Leaves room for indentation and the other settings in config.yaml, which resuming must read.
MAX_ENCODED_BYTES = limits.MAX_CONFIG_BYTES * 3 // 4
MAX_ITEM_BYTES = 1_024
ARRAY_DTYPE_KINDS = "biufcSU"


def _is_storable_dtype(dtype: np.dtype) -> bool:
    return dtype.kind in ARRAY_DTYPE_KINDS and dtype.itemsize <= MAX_ITEM_BYTES


def _decode_array(payload: list[Any]) -> np.ndarray:
    dtype, shape, items = payload
    if not _is_storable_dtype(np.dtype(dtype)):
        raise ValueError(f"an array cannot have dtype {dtype}")
    return np.array(items, dtype).reshape(shape)


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "__tuple__": tuple,
    "__set__": set,
    "__frozenset__": frozenset,
    "__dict__": dict,
    "__ordered_dict__": OrderedDict,
    "__float__": float,
    "__complex__": complex,
    "__bytes__": bytes.fromhex,
    "__range__": lambda payload: range(*payload),
    "__path__": Path,
    "__date__": datetime.date.fromisoformat,
    "__array__": _decode_array,
    "__scalar__": lambda payload: _decode_array(payload)[()],
}


def decode_value(value: Any) -> Any:
    """Return the value that was encoded. It shares no mutable object with `value`."""
    if isinstance(value, list):
        return [decode_value(item) for item in value]
    if not isinstance(value, dict):
        return value
    decoded = {key: decode_value(item) for key, item in value.items()}
    if len(decoded) == 1 and (tag := next(iter(decoded))) in _DECODERS:
        return _DECODERS[tag](decoded[tag])
    return decoded


def encode_value(value: Any) -> JsonValue:
    """Raise TypeError for any other type, subclasses included: they would lose their behaviour."""
    value_type = type(value)
    if value_type in (type(None), bool, int, str) or (value_type is float and np.isfinite(value)):
        return value
    if value_type is list:
        return [encode_value(item) for item in value]
    if value_type is dict and all(type(key) is str for key in value):
        return {key: encode_value(item) for key, item in value.items()}
    if value_type in (set, frozenset):
        # Sorted, because the iteration order of a set of strings differs between processes.
        return {f"__{value_type.__name__}__": sorted(map(encode_value, value), key=repr)}
    tag, payload = _get_tag_and_payload(value)
    return {tag: encode_value(payload)}


def _get_tag_and_payload(value: Any) -> tuple[str, Any]:
    value_type = type(value)
    if value_type is tuple:
        return "__tuple__", list(value)
    if value_type in (dict, OrderedDict):
        tag = "__dict__" if value_type is dict else "__ordered_dict__"
        return tag, [list(pair) for pair in value.items()]
    if value_type in (float, complex, datetime.date):
        return f"__{value_type.__name__}__", str(value)
    if value_type is bytes:
        return "__bytes__", value.hex()
    if value_type is range:
        return "__range__", [value.start, value.stop, value.step]
    if isinstance(value, Path):
        return "__path__", value.as_posix()
    if value_type is np.ndarray or isinstance(value, np.generic):
        if not _is_storable_dtype(value.dtype):
            raise TypeError(f"dtype {value.dtype}")
        tag = "__array__" if value_type is np.ndarray else "__scalar__"
        return tag, [value.dtype.str, list(value.shape), value.ravel().tolist()]
    raise TypeError(f"type {value_type.__name__}")


def encode_kwargs(kwargs: Any) -> dict[str, JsonValue]:
    """Raise ValueError, naming the argument, if one cannot be stored."""
    if not isinstance(kwargs, Mapping) or not all(isinstance(name, str) for name in kwargs):
        raise ValueError("should map argument names to values, such as '{size: 6}'")
    encoded = {name: _encode_argument(name, value) for name, value in kwargs.items()}
    if (size := len(json.dumps(encoded))) > MAX_ENCODED_BYTES:
        raise ValueError(
            f"should be at most {MAX_ENCODED_BYTES:,} bytes as JSON, and is {size:,} "
            "(pass a large table as the path of a file)"
        )
    return encoded


def _encode_argument(name: str, value: Any) -> JsonValue:
    try:
        encoded = encode_value(value)
        decode_value(encoded)  # a tag read from a file may have an invalid payload
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(
            f"the argument {name} cannot be stored ({error}): it should consist of numbers, "
            "strings, paths, built-in containers and NumPy arrays"
        ) from None
    return encoded


EnvKwargs = Annotated[dict[str, JsonValue], BeforeValidator(encode_kwargs)]
