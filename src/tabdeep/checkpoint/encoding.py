"""Describing users' objects with plain values and one tensor of bytes. `decoding` reverses it.

A scalar stands for itself. Anything else is a node: a dict whose `kind` says how to rebuild it. A
mutable object's node has an `id`, for later references to it, and `initial`, its path in the
inventory, if `__init__` built it.
"""

import random
import types
from collections import defaultdict, deque
from enum import Enum
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torch import nn

from tabdeep.checkpoint import reflection
from tabdeep.checkpoint.inventory import RNG_TYPES, Inventory
from tabdeep.checkpoint.memory import View, get_view, is_dense

Node = dict[str, Any]

VALUE_CLASSES = {cls.__name__: cls for cls in (bytes, complex, range, slice, torch.Size)}


class UnsupportedValueError(Exception):
    pass


class Encoder:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.unsupported: list[str] = []  # the path and type of each value that was left out
        self.blocks: list[Node] = []
        self.chunks = [torch.empty(0, dtype=torch.uint8)]  # the blocks' bytes, in order
        # The values are kept, so that no other object takes over an id or address.
        self._node_ids: dict[int, tuple[int, Any]] = {}
        self._block_indices: dict[tuple, tuple[int, torch.Tensor]] = {}
        self._is_in_state_dict = False

    def encode(self, value: Any, path: str) -> Any:
        if type(value) in reflection.SCALAR_TYPES:
            return value
        if self.inventory.is_reference_only(value):
            return {"kind": "initial", "path": self.inventory.paths[id(value)]}
        if id(value) in self._node_ids:
            return {"kind": "reference", "to": self._node_ids[id(value)][0]}
        try:
            return self._encode_immutable(value, path) or self._encode_mutable(value, path)
        except (UnsupportedValueError, RecursionError):
            self.unsupported.append(f"{path} ({type(value).__name__})")
            return {"kind": "unsupported"}

    def encode_attributes(self, value: Any, path: str) -> Node:
        """Configuration that is as `__init__` left it is omitted, so its names are not stored."""
        initial = self.inventory.attributes.get(self.inventory.paths.get(id(value), ""), {})
        current = self.inventory.get_attributes(value)
        return {
            "attributes": {
                name: self.encode(item, f"{path}.{name}")
                for name, item in current.items()
                if not (initial.get(name) is item and self.inventory.is_reference_only(item))
            },
            "deleted": [name for name in initial if name not in current],
        }

    def encode_gradient(self, tensor: torch.Tensor, path: str) -> Node:
        """A result's autograd graph is not state: it is restored as a constant."""
        if not tensor.is_leaf:
            return {"requires_grad": False, "grad": None}
        gradient = self.encode(tensor.grad, f"{path}.grad")
        return {"requires_grad": tensor.requires_grad, "grad": gradient}

    def _encode_immutable(self, value: Any, path: str) -> Node | None:
        if isinstance(value, np.generic):
            dtype = self.encode(value.dtype, path)
            return {"kind": "numpy_scalar", "dtype": dtype, "hex": value.tobytes().hex()}
        if isinstance(value, np.dtype):
            return {"kind": "numpy_dtype", "description": np.lib.format.dtype_to_descr(value)}
        if isinstance(value, torch.dtype | torch.device):
            return {"kind": f"torch_{type(value).__name__}", "name": str(value)}
        if isinstance(value, Enum):
            member = self.encode(value.value, path)
            return {"kind": "enum", "class": self._get_name(type(value)), "value": member}
        if type(value) in VALUE_CLASSES.values():
            arguments = self._encode_items(_get_constructor_arguments(value), path)
            return {"kind": "value", "class": type(value).__name__, "arguments": arguments}
        if isinstance(value, tuple | frozenset):
            items = self._encode_items(value, path)
            return {"kind": "tuple", "class": self._get_name(type(value)), "items": items}
        return None if id(value) in self.inventory.paths else self._encode_code(value)

    def _encode_code(self, value: Any) -> Node | None:
        if isinstance(value, type | types.FunctionType):
            return {"kind": "definition", "name": self._get_name(value)}
        if isinstance(value, types.MethodType) and value.__self__ is self.inventory.algorithm:
            if getattr(type(value.__self__), value.__name__, None) is not value.__func__:
                raise UnsupportedValueError
            return {"kind": "method", "name": value.__name__}
        return None

    def _encode_mutable(self, value: Any, path: str) -> Node:
        node: Node = {"id": len(self._node_ids)}
        self._node_ids[id(value)] = node["id"], value
        if initial_path := self.inventory.paths.get(id(value)):
            node["initial"] = initial_path
        if value is self.inventory.algorithm:
            return node | {"kind": "object"} | self.encode_attributes(value, path)
        if isinstance(value, torch.Tensor | np.ndarray):
            return node | self._encode_array(value, path)
        if isinstance(value, RNG_TYPES):
            return node | self._encode_rng(value, path)
        if isinstance(value, TensorDict):
            items = self.encode(dict(value.items()), path)
            return node | {"kind": "tensordict", "items": items, "shape": list(value.batch_size)}
        if type(value) is bytearray:
            return node | {"kind": "bytearray", "hex": value.hex()}
        return node | self._encode_object(value, path, is_initial=initial_path is not None)

    def _encode_object(self, value: Any, path: str, is_initial: bool) -> Node:
        node: Node = {"kind": "object"}
        is_module = isinstance(value, nn.Module)
        if reflection.uses_state_dict(value) and (is_initial or is_module):
            if is_initial:
                node["state_dict"] = self._encode_state_dict(value, path)
            else:
                node["template"] = self._find_template(value)
                node["state_dict"] = self.encode(dict(value.state_dict(keep_vars=True)), path)
                node["training"] = value.training
            return node | self.encode_attributes(value, path)
        if isinstance(value, reflection.CONTAINER_TYPES):
            node |= self._encode_container(value, path)
        elif not (isinstance(value, reflection.CALLABLE_TYPES) or reflection.has_attributes(value)):
            raise UnsupportedValueError
        if not is_initial:
            if reflection.uses_state_dict(value):
                raise UnsupportedValueError
            node["class"] = self._get_name(type(value))
        if type(value) in reflection.CONTAINER_TYPES:
            return node
        return node | self.encode_attributes(value, path)

    def _encode_container(self, container: Any, path: str) -> Node:
        if not isinstance(container, dict):
            maxlen = {"maxlen": container.maxlen} if isinstance(container, deque) else {}
            return {"items": self._encode_items(container, path)} | maxlen
        node: Node = {}
        if isinstance(container, defaultdict):
            node["factory"] = self._encode_factory(container.default_factory, path)
        node["pairs"] = [
            [self.encode(key, f"{path}.keys()"), self.encode(item, f"{path}[{_format_key(key)}]")]
            for key, item in container.items()
        ]
        return node

    def _encode_factory(self, factory: Any, path: str) -> Any:
        """A new defaultdict's lambda is found again inside the function that defines it."""
        path = f"{path}.default_factory"
        if isinstance(factory, types.FunctionType) and id(factory) not in self.inventory.paths:
            name = reflection.get_qualified_name(factory).partition(".<locals>")[0]
            nested_code = reflection.get_nested_code(self.inventory.find_definition(name))
            if factory.__code__ in nested_code and not factory.__kwdefaults__:
                return {
                    "kind": "nested_function",
                    "parent": name,
                    "index": nested_code.index(factory.__code__),
                    "defaults": self.encode(factory.__defaults__, path),
                    "closure": self.encode(factory.__closure__, path),
                }
        return self.encode(factory, path)

    def _encode_items(self, items: Any, path: str) -> list[Any]:
        return [self.encode(item, f"{path}[{index}]") for index, item in enumerate(items)]

    def _encode_state_dict(self, value: Any, path: str) -> Any:
        was_in_state_dict, self._is_in_state_dict = self._is_in_state_dict, True
        try:
            return self.encode(dict(value.state_dict()), f"{path}.state_dict()")
        finally:
            self._is_in_state_dict = was_in_state_dict

    def _encode_array(self, value: Any, path: str) -> Node:
        if type(value) is np.ndarray and value.dtype == object:
            items = self._encode_items(value.flat, path)
            return {"kind": "object_array", "items": items, "shape": list(value.shape)}
        if isinstance(value, torch.Tensor) and value.is_sparse:
            parts = self._encode_items((value._indices(), value._values(), value.shape), path)
            return {"kind": "sparse_tensor", "parts": parts, "coalesced": value.is_coalesced()}
        if not is_dense(value) or type(value) is np.recarray:
            raise UnsupportedValueError
        view = get_view(value)
        if self._is_in_state_dict and view.address not in self.inventory.block_paths:
            # Only these elements, and not the whole of a buffer that they are a slice of.
            view = get_view(value.copy() if isinstance(value, np.ndarray) else value.clone())
        node = {"kind": "array", "block": self._add_block(view)}
        if view.layout != self.inventory.layouts.get(self.inventory.paths.get(id(value), "")):
            node["view"] = [view.offset, view.shape, view.strides, self.encode(view.dtype, path)]
        if isinstance(value, torch.Tensor):
            node |= {"parameter": isinstance(value, nn.Parameter)}
            node |= self.encode_gradient(value, path)
        return node

    def _add_block(self, view: View) -> int:
        if view.address not in self._block_indices:
            self._block_indices[view.address] = len(self.blocks), view.block
            path = self.inventory.block_paths.get(view.address)
            size = None if path in self.inventory.built_in_blocks else len(view.block)
            self.blocks.append({"initial": path, "size": size, "cpu": view.block.is_cpu})
            if size:
                self.chunks.append(view.block.cpu())
        return self._block_indices[view.address][0]

    def _encode_rng(self, rng: Any, path: str) -> Node:
        if isinstance(rng, np.random.Generator):
            return {"kind": "numpy_generator", "source": self.encode(rng.bit_generator, path)}
        if isinstance(rng, np.random.SeedSequence):
            return {"kind": "seed_sequence", "state": self.encode(rng.state, path)}
        node: Node
        if isinstance(rng, np.random.BitGenerator):
            # `spawn` derives its children from the seed sequence.
            state: Any = rng.state, getattr(rng.seed_seq, "state", None)
            node = {"kind": "bit_generator", "class": self._get_name(type(rng))}
        elif isinstance(rng, np.random.RandomState):
            node, state = {"kind": "random_state"}, rng.get_state(legacy=False)
        elif isinstance(rng, torch.Generator):
            node, state = {"kind": "torch_generator", "device": str(rng.device)}, rng.get_state()
        elif type(rng) is random.Random:
            node, state = {"kind": "python_random"}, rng.getstate()
        else:
            raise UnsupportedValueError
        return node | {"state": self.encode(state, path)}

    def _get_name(self, definition: Any) -> str:
        name = reflection.get_qualified_name(definition)
        if self.inventory.find_definition(name) is not definition:
            raise UnsupportedValueError
        return name

    def _find_template(self, module: nn.Module) -> str:
        """The path of an initial module that `module` could be a copy of."""
        for path, candidate in self.inventory.objects.items():
            if type(candidate) is type(module) and _has_same_architecture(candidate, module):
                return path
        raise UnsupportedValueError


def _has_same_architecture(first: nn.Module, second: nn.Module) -> bool:
    return all(
        getattr(first, name, None) == getattr(second, name, None) for name in ("shape", "spaces")
    ) and _get_parameter_shapes(first) == _get_parameter_shapes(second)


def _get_parameter_shapes(module: nn.Module) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in module.named_parameters()}


def _get_constructor_arguments(value: Any) -> tuple:
    if isinstance(value, range | slice):
        return value.start, value.stop, value.step
    return (value.real, value.imag) if isinstance(value, complex) else (list(value),)


def _format_key(key: Any) -> str:
    return repr(key) if isinstance(key, str | int | tuple) else "..."
