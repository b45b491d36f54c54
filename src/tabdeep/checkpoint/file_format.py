"""The file format of agents and saved runs: safetensors, with one JSON entry in its metadata.

Reading such a file runs no code and imports nothing. docs/runs.md describes it.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from tabdeep.checkpoint.migrations import migrate_content
from tabdeep.errors import InputError, RunError
from tabdeep.utils.files import write_atomically

FORMAT = 2
CHECKSUM_PLACEHOLDER = "0" * 64
# safetensors refuses a header over 100 MB, so longer JSON is stored as a tensor of bytes.
MAX_HEADER_CONTENT_BYTES = 2**24
CONTENT_TENSOR = "#content"


def write_checkpoint(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Store nested mappings and lists of tensors, arrays and plain values."""
    packer = _Packer()
    packed = packer.pack(content, "")
    if len(text := json.dumps(packed)) > MAX_HEADER_CONTENT_BYTES:
        packer.tensors[CONTENT_TENSOR] = torch.frombuffer(
            bytearray(text, "ascii"), dtype=torch.uint8
        )
        packed = None
    header = {"format": FORMAT, "checksum": CHECKSUM_PLACEHOLDER, "kind": kind, "content": packed}
    data = save(packer.tensors, metadata={"tabdeep": json.dumps(header)})
    before, after = _split_at_checksum(data, CHECKSUM_PLACEHOLDER)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.writelines([before, _compute_checksum(before, after).encode(), after])


def read_checkpoint(path: Path, kind: str) -> dict[str, Any]:
    """The verified content of a file of any format, as the current format lays it out."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with safe_open(path, framework="pt") as file, wrap_checkpoint_errors(path):
            header = _parse_header(file.metadata() or {})
            if header["format"] != 1 or "checksum" in header:
                _verify_checksum(path.read_bytes(), header["checksum"])
            if header["kind"] != kind:
                raise InputError(f"it holds a saved {header['kind']}, and not the {kind} needed")
            # Cloning releases the memory map of the file, which a later save replaces.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            packed = header["content"] or json.loads(tensors[CONTENT_TENSOR].numpy().tobytes())
            return migrate_content(_unpack(packed, tensors), kind, header["format"])
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is cut off, or not a safetensors file ({error}).") from None


@contextmanager
def wrap_checkpoint_errors(path: Path) -> Iterator[None]:
    """Convert an error in interpreting the content of `path` to an InputError that names it."""
    try:
        yield
    except RunError:
        raise
    except InputError as error:
        raise InputError(f"Cannot use {path}: {str(error).rstrip('.')}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
        reason = " ".join(repr(error).split())[:300]
        raise InputError(f"Cannot use {path}: its content is damaged ({reason}).") from None


def _parse_header(metadata: dict[str, str]) -> dict[str, Any]:
    if "tabdeep" not in metadata:
        raise InputError("it was not written by tabdeep")
    header = json.loads(metadata["tabdeep"])
    if header["format"] > FORMAT:
        raise InputError(
            f"it has the newer format {header['format']}, and this tabdeep reads up to "
            f"format {FORMAT}. Upgrade tabdeep"
        )
    return header


def _split_at_checksum(data: bytes, checksum: str) -> tuple[memoryview, memoryview]:
    start = data.index(checksum.encode())
    return memoryview(data)[:start], memoryview(data)[start + len(checksum) :]


def _compute_checksum(before: memoryview, after: memoryview) -> str:
    """SHA-256 of every byte of the file except the checksum's own digits."""
    digest = hashlib.sha256(before)
    digest.update(after)
    return digest.hexdigest()


def _verify_checksum(data: bytes, checksum: str) -> None:
    if _compute_checksum(*_split_at_checksum(data, checksum)) != checksum:
        raise InputError("it is damaged: its bytes do not match its checksum")


class _Packer:
    """Turns content into JSON and named tensors. A tensor that occurs twice is stored once."""

    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self._names_by_view: dict[tuple, str] = {}

    def pack(self, value: Any, name: str) -> Any:
        """JSON for `value`, in which every object has one key, which gives its type."""
        if isinstance(value, torch.Tensor):
            view = (value.device, value.data_ptr(), value.dtype, value.shape, value.stride())
            if view not in self._names_by_view or not value.numel():
                self._names_by_view[view] = self._add_tensor(name, value.detach())
            return {"tensor": self._names_by_view[view]}
        if isinstance(value, np.ndarray):
            return {"array": self._add_tensor(name, torch.from_numpy(value.copy()))}
        prefix = f"{name}." if name else ""
        if isinstance(value, Mapping):
            return {
                "map": [[key, self.pack(item, f"{prefix}{key}")] for key, item in value.items()]
            }
        if isinstance(value, list | tuple):
            return [self.pack(item, f"{prefix}{index}") for index, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    def _add_tensor(self, name: str, tensor: torch.Tensor) -> str:
        if name in self.tensors:  # the keys 1 and "1", for example, give the same name
            name = f"{name}#{len(self.tensors)}"
        self.tensors[name] = tensor.to("cpu", copy=True).contiguous()
        return name


def _unpack(packed: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(packed, list):
        return [_unpack(item, tensors) for item in packed]
    if not isinstance(packed, dict):
        return packed
    if "map" in packed:
        return {key: _unpack(item, tensors) for key, item in packed["map"]}
    return tensors[packed["tensor"]] if "tensor" in packed else tensors[packed["array"]].numpy()
