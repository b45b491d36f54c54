"""The objects that an algorithm's `__init__` built, by their path from the algorithm.

A resumed run builds them again, so a checkpoint refers to them by path and they are restored in
place. Whatever points to them, such as a closure or a captured update, stays valid.
"""

import hashlib
import pickle
import random
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torch import nn

from tabdeep.checkpoint import reflection
from tabdeep.checkpoint.memory import get_view, is_dense

ROOT = "self"
RNG_TYPES = (
    random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator,
    np.random.SeedSequence, torch.Generator,
)  # fmt: skip
LEAF_TYPES = (*RNG_TYPES, np.ndarray, np.generic, torch.Tensor, Enum)
STATE_TYPES = (*LEAF_TYPES, *reflection.CONTAINER_TYPES, TensorDict, bytearray)


class Inventory:
    def __init__(self, algorithm: Any, built_in: Mapping[str, Any]) -> None:
        """`built_in` holds, by stored key, the objects that are not stored by reflection."""
        self.algorithm = algorithm
        self.objects: dict[str, Any] = {}
        self.paths: dict[int, str] = {}  # by the object's id
        self.attributes: dict[str, dict[str, Any]] = {}  # as they were after __init__
        self.layouts: dict[str, tuple] = {}  # of tensors and arrays
        self.fingerprints: dict[str, bytes] = {}  # of objects that reflection cannot look into
        self.blocks: dict[str, torch.Tensor] = {}
        self.block_paths: dict[tuple, str] = {}  # by the block's address
        self.user_packages = {reflection.get_package(base) for base in type(algorithm).__mro__}
        self.definitions: dict[str, Any] = {}  # classes that may have no importable name

        for key, value in built_in.items():
            if type(value) not in reflection.SCALAR_TYPES:
                self._register(value, f"<{key}>")
        self.built_in_paths = set(self.objects)
        self.built_in_blocks = {path for path in self.blocks if not path.startswith("<batch")}
        self.custom_models = [
            value
            for value in {id(item): item for item in built_in.values()}.values()
            if isinstance(value, nn.Module) and reflection.is_user_defined(type(value))
        ]
        self._register(algorithm, ROOT)
        self._register_descendants([algorithm, *self.custom_models])

    def get_attributes(self, value: Any) -> dict[str, Any]:
        if value is not self.algorithm:
            return reflection.get_attributes(value)
        explicit = value.get_checkpoint_fields().values()
        attributes = reflection.get_instance_attributes(value)
        return {name: item for name, item in attributes.items() if name not in explicit}

    def is_reference_only(self, value: Any) -> bool:
        """Whether `value` came from `__init__`, and has no state for reflection to store."""
        path = self.paths.get(id(value))
        if path is None or path == ROOT:
            return False
        if path in self.fingerprints:
            return self.fingerprints[path] == _compute_fingerprint(value)
        return path in self.built_in_paths or (
            not isinstance(value, STATE_TYPES) and reflection.is_configuration(value)
        )

    def find_definition(self, name: str) -> Any:
        return self.definitions.get(name) or reflection.find_definition(name, self.user_packages)

    def _register(self, value: Any, path: str) -> bool:
        if id(value) in self.paths:
            return False
        self.objects[path], self.paths[id(value)] = value, path
        definition = value if isinstance(value, type) else type(value)
        if reflection.is_user_defined(definition):
            self.definitions[reflection.get_qualified_name(definition)] = definition
        if is_dense(value):
            view = get_view(value)
            self.layouts[path] = view.layout
            if len(view.block) and self.block_paths.setdefault(view.address, path) == path:
                self.blocks[path] = view.block
        elif isinstance(value, TensorDict):
            for key, item in value.items():
                self._register(item, f"{path}[{key!r}]")
        elif isinstance(value, nn.Module) and reflection.uses_state_dict(value):
            for name, member in (*value.named_parameters(), *value.named_buffers()):
                self._register(member, f"{path}/{name}")
        elif _is_opaque(value) and (fingerprint := _compute_fingerprint(value)):
            self.fingerprints[path] = fingerprint
        return True

    def _register_descendants(self, roots: list[Any]) -> None:
        queue = deque(roots)
        while queue:
            parent = queue.popleft()
            for suffix, child in self._iterate_children(parent):
                is_new = type(child) not in reflection.SCALAR_TYPES and self._register(
                    child, self.paths[id(parent)] + suffix
                )
                is_leaf = isinstance(child, (*LEAF_TYPES, TensorDict))
                if is_new and not is_leaf and not self.is_reference_only(child):
                    queue.append(child)

    def _iterate_children(self, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict | list | tuple | deque):
            items = value.values() if isinstance(value, dict) else value
            yield from ((f"[{index}]", item) for index, item in enumerate(items))
        if isinstance(value, defaultdict):
            yield ".default_factory", value.default_factory
        attributes = self.attributes[self.paths[id(value)]] = self.get_attributes(value)
        yield from ((f".{name}", item) for name, item in attributes.items())


def _is_opaque(value: Any) -> bool:
    """Whether `value` is of an extension type that may hold state, such as a k-d tree."""
    if isinstance(value, np.ndarray):
        return type(value) is not np.ndarray
    return not (
        isinstance(value, (*STATE_TYPES, *reflection.CALLABLE_TYPES, Iterator))
        or reflection.is_built_in(value)
        or reflection.has_attributes(value)
        or reflection.is_configuration(value)
    )


def _compute_fingerprint(value: Any) -> bytes | None:
    """Shows whether `value` has changed. The pickle is only hashed: never stored or loaded."""
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except (pickle.PicklingError, TypeError, AttributeError):
        return None
