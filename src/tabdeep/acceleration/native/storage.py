"""Finding the tensors in an operation's arguments, and their memory."""

from typing import Any

from torch import Tensor, UntypedStorage


def get_tensors(values: Any) -> list[Tensor]:
    """The tensors in nested lists, tuples and dictionaries, several times faster than pytree."""
    if isinstance(values, Tensor):
        return [values]
    if isinstance(values, dict):
        values = list(values.values())
    if isinstance(values, (list, tuple)):
        return [tensor for value in values for tensor in get_tensors(value)]
    return []


def get_storages(values: Any) -> dict[int, UntypedStorage]:
    """The storages of the tensors in `values`, by address."""
    storages = (
        part.untyped_storage()
        for tensor in get_tensors(values)
        for part in ((tensor._indices(), tensor._values()) if tensor.is_sparse else (tensor,))
    )
    return {storage.data_ptr(): storage for storage in storages}
