"""Describing operands of one shape by as few dimensions as their strides allow."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from torch import Tensor

# Starting a row costs about as much as copying this many strided elements.
MIN_ROW_LENGTH = 16


class Dimension(NamedTuple):
    size: int
    strides: tuple[int, ...]  # in bytes, one for each operand


def get_dimension(operands: Sequence[Tensor], axis: int) -> Dimension:
    strides = tuple(tensor.stride(axis) * tensor.itemsize for tensor in operands)
    return Dimension(operands[0].shape[axis], strides)


def collapse_dimensions(operands: Sequence[Tensor], axes: Iterable[int]) -> list[Dimension]:
    """Drop the `axes` of size 1, and merge neighbours that every operand steps through evenly."""
    dimensions: list[Dimension] = []
    for size, strides in (get_dimension(operands, axis) for axis in axes):
        if size == 1:
            continue
        if dimensions and dimensions[-1].strides == tuple(size * stride for stride in strides):
            size *= dimensions.pop().size
        dimensions.append(Dimension(size, strides))
    return dimensions


def order_for_vectors(operands: Sequence[Tensor]) -> list[Dimension]:
    """Follow the first operand's memory order, unless that makes the rows too short."""
    axes = sorted(range(operands[0].dim()), key=operands[0].stride, reverse=True)
    dimensions = collapse_dimensions(operands, axes)
    if dimensions and dimensions[-1].size < MIN_ROW_LENGTH:
        dimensions.sort(key=lambda dimension: dimension.size)
    return dimensions
