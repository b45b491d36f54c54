"""Tensors and arrays as views of blocks of memory, so that aliases are restored as aliases."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.parameter import is_lazy


class View(NamedTuple):
    """Where a tensor or array lies in its block. An array counts in bytes, a tensor in elements."""

    block: torch.Tensor  # all the bytes of the underlying allocation
    offset: int
    shape: list[int]
    strides: list[int]
    dtype: Any

    @property
    def address(self) -> tuple:
        """Identifies the block, for as long as it is alive."""
        return self.block.device, self.block.data_ptr(), len(self.block)

    @property
    def layout(self) -> tuple:
        return self.address, *self[1:]


def is_dense(value: Any) -> bool:
    """Whether `value` is a tensor or array whose elements are bytes in one block."""
    if type(value) in (np.ndarray, np.recarray):
        return not value.dtype.hasobject
    is_tensor = isinstance(value, torch.Tensor) and not is_lazy(value)
    return is_tensor and value.layout == torch.strided and not value.is_quantized


def get_view(value: Any) -> View:
    if isinstance(value, torch.Tensor):
        block = torch.empty(0, dtype=torch.uint8, device=value.device).set_(value.untyped_storage())
        offset = int(value.storage_offset())
        return View(block, offset, list(value.shape), list(value.stride()), value.dtype)
    root = value
    while isinstance(root.base, np.ndarray):
        root = root.base
    if isinstance(root.base, torch.Tensor):
        block = get_view(root.base).block
    elif root.flags.forc:
        with warnings.catch_warnings(action="ignore"):  # torch warns of a read-only array
            block = torch.from_numpy(np.asarray(root).ravel("K").view(np.uint8))
    else:
        return get_view(value.copy())
    offset = value.ctypes.data - block.data_ptr() if value.size else 0
    return View(block, offset, list(value.shape), list(value.strides), value.dtype)


def build_from_view(view: View) -> Any:
    """The tensor or array that `view` describes. Both libraries check it against the block."""
    if isinstance(view.dtype, torch.dtype):
        flat = torch.empty(0, dtype=view.dtype, device=view.block.device)
        flat.set_(view.block.untyped_storage())
        return flat.as_strided(view.shape, view.strides, view.offset)
    if view.dtype.hasobject:
        raise ValueError(f"an array of dtype {view.dtype} cannot be built from bytes")
    if not len(view.block):
        return np.empty(0, view.dtype).reshape(view.shape)
    return np.ndarray(view.shape, view.dtype, view.block.numpy(), view.offset, view.strides)
