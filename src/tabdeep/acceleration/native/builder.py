"""What a lowering rule emits instructions with.

Operands are the traced tensors, views of them, and temporaries. Only their addresses, shapes and
strides are used, never their values.
"""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabdeep.acceleration.kernels import operands as at
from tabdeep.acceleration.kernels.compilation import Kernel
from tabdeep.acceleration.kernels.control import repeat_strided
from tabdeep.acceleration.kernels.elementwise import (
    copy_bytes,
    map_float32,
    map_float64,
    map_int64,
    map_scalar,
)
from tabdeep.acceleration.kernels.formulas import VECTORIZED_COUNT, Opcode
from tabdeep.acceleration.native.instruction import EXTERNAL, Buffer, Instruction, Region
from tabdeep.acceleration.native.layout import Dimension, collapse_dimensions, order_for_vectors

DTYPE_CODES = {
    torch.float32: at.FLOAT32,
    torch.float64: at.FLOAT64,
    torch.int64: at.INT64,
    torch.int32: at.INT32,
    torch.bool: at.BOOL,
    torch.uint8: at.UINT8,
}
MIN_VECTORIZED_ELEMENTS = 8
COPIED_BYTES_PER_NANOSECOND = 20
Operand = Tensor | float


class UnsupportedOperation(Exception):
    """Raised by a rule for arguments that it has no kernel for. PyTorch then runs the operation."""


def require(condition: Any) -> None:
    if not condition:
        raise UnsupportedOperation


def _select_kernel(opcode: Opcode, dtype: torch.dtype, element_count: int) -> Kernel:
    if not dtype.is_floating_point:
        require(opcode < Opcode.DIVIDE or opcode >= Opcode.FLOOR_DIVIDE)
        return map_int64
    require(opcode < Opcode.BITWISE_AND)
    is_vectorized = opcode < VECTORIZED_COUNT and element_count >= MIN_VECTORIZED_ELEMENTS
    if dtype == torch.float32 and is_vectorized:
        return map_float32
    return map_scalar if element_count == 1 else map_float64


class Builder:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.operation_name = ""
        self.subprograms: list[Any] = []
        # Both by address. Holding a storage also keeps its address from being used again.
        self.storages: dict[int, torch.UntypedStorage] = {}
        self.temporaries: dict[int, Buffer] = {}
        # The storages of ReLU's results and gradients, which are likely to have zero columns.
        self.rectified: set[int] = set()

    def hold_storage(self, storage: torch.UntypedStorage) -> int:
        self.storages[storage.data_ptr()] = storage
        return storage.data_ptr()

    def mark_temporary(self, storage: torch.UntypedStorage) -> None:
        if storage.nbytes():
            self.temporaries[self.hold_storage(storage)] = Buffer(storage.nbytes())

    def pin_storage(self, storage: torch.UntypedStorage) -> None:
        """Leave `storage` at its address, because something outside the table uses it."""
        address = self.hold_storage(storage)
        if buffer := self.temporaries.pop(address, None):
            buffer.parent, buffer.offset = EXTERNAL, address

    def create_temporary(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        tensor = torch.empty(tuple(shape), dtype=dtype, device="cpu")
        self.mark_temporary(tensor.untyped_storage())
        return tensor

    def get_region(self, tensor: Tensor) -> Region:
        address = self.hold_storage(tensor.untyped_storage())
        buffer = self.temporaries.get(address, EXTERNAL)
        offset = tensor.data_ptr() - (0 if buffer is EXTERNAL else address)
        axes = [axis for axis in zip(tensor.shape, tensor.stride(), strict=True) if axis[0] != 1]
        span = 1 + sum((size - 1) * stride for size, stride in axes) if tensor.numel() else 0
        is_dense = span == tensor.numel() and all(stride for _, stride in axes)
        return Region(buffer, offset, span * tensor.itemsize, (tensor.dtype, *axes), is_dense)

    def emit(
        self,
        kernel: Kernel,
        fields: Iterable[Operand],
        reads: Iterable[Tensor],
        writes: Iterable[Tensor],
        cost: float = 0.0,
    ) -> Instruction:
        """Append a call of `kernel`. A tensor field is an address, and a float a float64's bits.

        `reads` and `writes` must list all the memory that the kernel touches.
        """
        instruction = Instruction(
            kernel,
            [self._encode_field(value) for value in fields],
            [self.get_region(tensor) for tensor in reads],
            [self.get_region(tensor) for tensor in writes],
            self.operation_name,
            cost,
        )
        self.instructions.append(instruction)
        return instruction

    def emit_barrier(
        self, kernel: Any, fields: Iterable[Operand], raise_error: Callable[[], None] | None = None
    ) -> None:
        """Append a call that may touch any memory that is not a temporary."""
        instruction = self.emit(kernel, fields, [], [])
        instruction.is_barrier, instruction.raise_error = True, raise_error

    def _encode_field(self, value: Operand) -> int | Region:
        if isinstance(value, Tensor):
            return self.get_region(value)
        return struct.unpack("q", struct.pack("d", value))[0] if isinstance(value, float) else value

    def emit_strided(
        self,
        kernel: Kernel,
        opcode: int,
        parameters: Sequence[int],
        operands: Sequence[Tensor],
        dimensions: list[Dimension],
        reads: Iterable[Tensor],
        writes: Iterable[Tensor],
    ) -> Instruction:
        """Append a call of a strided kernel, whose rows and columns are the last `dimensions`."""
        padding = [Dimension(1, (0,) * len(operands))] * (2 - len(dimensions))
        *outer, rows, columns = padding + dimensions
        fields: list[Operand] = [int(opcode), rows.size, columns.size, *parameters]
        fields += [0] * (at.PARAMETER_COUNT - len(parameters))
        for index, tensor in enumerate(operands):
            fields += tensor, rows.strides[index], columns.strides[index], DTYPE_CODES[tensor.dtype]
        cost = math.prod(size for size, _ in dimensions) * (0.2 if kernel is map_float32 else 2.0)
        prefix_length = 2 + 2 * len(operands) + 1
        for depth, dimension in enumerate(reversed(outer), start=1):
            prefix: list[Operand] = [dimension.size, len(operands)]
            for index, stride in enumerate(dimension.strides):
                prefix += depth * prefix_length + at.FIRST + index * at.OPERAND_WORDS, stride
            kernel, fields = repeat_strided, [*prefix, kernel.address, *fields]
        return self.emit(kernel, fields, reads, writes, cost)

    def map(
        self,
        opcode: Opcode,
        *inputs: Operand,
        out: Tensor | None = None,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        """Apply `opcode` to the broadcast `inputs`, computing in `dtype`.

        `dtype` defaults to that of `out`, or else of the first tensor. `out` defaults to a new
        temporary.
        """
        tensors = [value for value in inputs if isinstance(value, Tensor)]
        dtype = dtype or (tensors[0] if out is None else out).dtype
        if out is None:
            out = self.create_temporary(np.broadcast_shapes(*(t.shape for t in tensors)), dtype)
        if not out.numel():
            return out
        kernel = _select_kernel(opcode, dtype, out.numel())
        must_round = kernel is not map_float32 and dtype == torch.float32 and opcode != Opcode.COPY
        sources = [self._prepare_input(v, dtype, must_round).expand(out.shape) for v in inputs]
        operands = [out, *sources]
        dimensions = order_for_vectors(operands)
        instruction = self.emit_strided(
            kernel, opcode, [len(inputs)], operands, dimensions, sources, [out]
        )
        instruction.is_elementwise, instruction.is_copy = True, opcode == Opcode.COPY
        return out

    def _prepare_input(self, value: Operand, dtype: torch.dtype, must_round: bool) -> Tensor:
        if not isinstance(value, Tensor):
            constant_dtype = dtype if dtype.is_floating_point else torch.int64
            return torch.tensor(value, dtype=constant_dtype, device="cpu")
        # The float64 kernel would see digits that PyTorch's cast to float32 drops.
        return self.cast(value, dtype) if must_round and value.itemsize == 8 else value

    def copy(self, source: Operand, out: Tensor) -> Tensor:
        """Broadcast `source`, and convert it to the dtype of `out`."""
        if not isinstance(source, Tensor):
            source = torch.tensor(source, dtype=out.dtype, device="cpu")
        is_alike = source.dtype == out.dtype and source.numel() == out.numel() > 0
        if is_alike and source.is_contiguous() and out.is_contiguous():
            cost = out.nbytes / COPIED_BYTES_PER_NANOSECOND
            instruction = self.emit(copy_bytes, [out, source, out.nbytes], [source], [out], cost)
            instruction.is_elementwise = instruction.is_copy = True
            return out
        dtype = source.dtype if source.dtype.is_floating_point else out.dtype
        return self.map(Opcode.COPY, source, out=out, dtype=dtype)

    def cast(self, tensor: Tensor, dtype: torch.dtype) -> Tensor:
        if tensor.dtype == dtype:
            return tensor
        return self.copy(tensor, self.create_temporary(tensor.shape, dtype))

    def make_contiguous(self, tensor: Tensor) -> Tensor:
        if tensor.is_contiguous():
            return tensor
        return self.copy(tensor, self.create_temporary(tensor.shape, tensor.dtype))

    def flatten(self, tensor: Tensor, start: int) -> Tensor:
        """Merge the dimensions from `start` on into one, copying only if their strides differ."""
        if tensor.numel() and len(collapse_dimensions([tensor], range(start, tensor.dim()))) > 1:
            tensor = self.make_contiguous(tensor)
        return tensor.view(*tensor.shape[:start], math.prod(tensor.shape[start:]))
