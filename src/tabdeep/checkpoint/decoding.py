"""Rebuilding users' objects from the nodes of `encoding`, in place where `__init__` built them."""

import copy
import random
import types
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torch import nn
from torch.nn.parameter import is_lazy
from torch.optim import Optimizer

from tabdeep.checkpoint import reflection
from tabdeep.checkpoint.encoding import VALUE_CLASSES, Node
from tabdeep.checkpoint.inventory import Inventory
from tabdeep.checkpoint.memory import View, build_from_view
from tabdeep.errors import InputError


class Decoder:
    def __init__(
        self, inventory: Inventory, blocks: list[Node], data: torch.Tensor, device: str
    ) -> None:
        self.inventory = inventory
        self._objects: dict[int, Any] = {}
        chunks = data.split([block["size"] or 0 for block in blocks]) if blocks else ()
        self._blocks = [
            self._restore_block(block, chunk, device)
            for block, chunk in zip(blocks, chunks, strict=True)
        ]

    def decode(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        value = getattr(self, f"_decode_{node['kind']}")(node)
        if "id" in node:
            self._objects[node["id"]] = value
        return value

    def restore_attributes(self, target: Any, node: Node) -> None:
        for name, child in node.get("attributes", {}).items():
            value = self.decode(child)
            is_left_out = isinstance(child, dict) and child["kind"] == "unsupported"
            if is_left_out or isinstance(target, reflection.CALLABLE_TYPES):
                continue
            if not (isinstance(target, nn.Module) and name in vars(target).get("_modules", ())):
                object.__setattr__(target, name, value)  # a frozen dataclass refuses setattr
        for name in node.get("deleted", ()):
            with suppress(AttributeError):
                object.__delattr__(target, name)

    def restore_gradient(self, tensor: torch.Tensor, node: Node) -> None:
        if tensor.is_leaf:
            tensor.requires_grad_(node["requires_grad"])
            gradient = self.decode(node["grad"])
            tensor.grad = None if gradient is None else gradient.to(tensor.device)

    def get_initial(self, path: str) -> Any:
        if path not in self.inventory.objects:
            raise InputError(f"the algorithm's __init__ no longer builds {path}")
        return self.inventory.objects[path]

    def _get_live(self, node: Node) -> Any:
        return self.get_initial(node["initial"]) if "initial" in node else None

    def _get_definition(self, name: str) -> Any:
        definition = self.inventory.find_definition(name)
        if definition is None:
            raise InputError(f"it needs {name}. Import that at the top of the algorithm's module")
        return definition

    def _restore_block(self, block: Node, chunk: torch.Tensor, device: str) -> torch.Tensor:
        if block["initial"] is None:
            return chunk.to("cpu" if block["cpu"] else device, copy=True)
        self.get_initial(block["initial"])
        live = self.inventory.blocks[block["initial"]]
        if block["size"] not in (None, len(live)):
            raise InputError(f"the algorithm's __init__ now gives {block['initial']} another size")
        # Equal bytes are not written, as a constant may be in read-only memory.
        if block["size"] and not torch.equal(live.cpu(), chunk):
            live.copy_(chunk)
        return live

    def _decode_items(self, nodes: list[Any]) -> list[Any]:
        return [self.decode(node) for node in nodes]

    def _decode_unsupported(self, node: Node) -> None:
        return None

    def _decode_initial(self, node: Node) -> Any:
        return self.get_initial(node["path"])

    def _decode_reference(self, node: Node) -> Any:
        return self._objects.get(node["to"])  # None where the target is unsupported

    def _decode_definition(self, node: Node) -> Any:
        return self._get_definition(node["name"])

    def _decode_nested_function(self, node: Node) -> types.FunctionType:
        parent = self._get_definition(node["parent"])
        code = reflection.get_nested_code(parent)[node["index"]]
        defaults, closure = self._decode_items([node["defaults"], node["closure"]])
        return types.FunctionType(code, parent.__globals__, None, defaults, closure)

    def _decode_method(self, node: Node) -> Any:
        algorithm = self.inventory.algorithm
        return getattr(type(algorithm), node["name"]).__get__(algorithm)

    def _decode_numpy_scalar(self, node: Node) -> Any:
        dtype = self.decode(node["dtype"])
        data = bytes.fromhex(node["hex"])
        return np.frombuffer(data, dtype)[0] if dtype.itemsize else dtype.type()

    def _decode_numpy_dtype(self, node: Node) -> np.dtype:
        return np.lib.format.descr_to_dtype(node["description"])

    def _decode_torch_dtype(self, node: Node) -> torch.dtype:
        dtype = vars(torch)[node["name"].removeprefix("torch.")]
        if not isinstance(dtype, torch.dtype):
            raise TypeError(f"{node['name']} is not a dtype")
        return dtype

    def _decode_torch_device(self, node: Node) -> torch.device:
        return torch.device(node["name"])

    def _decode_enum(self, node: Node) -> Any:
        return self._get_definition(node["class"])._value2member_map_[self.decode(node["value"])]

    def _decode_value(self, node: Node) -> Any:
        return VALUE_CLASSES[node["class"]](*self._decode_items(node["arguments"]))

    def _decode_tuple(self, node: Node) -> Any:
        tuple_class = self._get_definition(node["class"])
        base: Any = tuple if issubclass(tuple_class, tuple) else frozenset
        return base.__new__(tuple_class, self._decode_items(node["items"]))

    def _decode_bytearray(self, node: Node) -> bytearray:
        buffer = self._get_live(node) if "initial" in node else bytearray()
        buffer[:] = bytes.fromhex(node["hex"])
        return buffer

    def _decode_seed_sequence(self, node: Node) -> np.random.SeedSequence:
        sequence = self._get_live(node) or np.random.SeedSequence(0)
        sequence.__init__(**self.decode(node["state"]))  # type: ignore[misc]
        return sequence

    def _decode_array(self, node: Node) -> Any:
        value = self._get_live(node)
        if "view" in node:
            offset, shape, strides, dtype = node["view"]
            view = View(self._blocks[node["block"]], offset, shape, strides, self.decode(dtype))
            array = build_from_view(view)
            if isinstance(value, torch.Tensor):
                if is_lazy(value):
                    value.materialize(shape)
                value.data = array
            else:
                value = nn.Parameter(array, requires_grad=False) if node.get("parameter") else array
        if isinstance(value, torch.Tensor):
            self.restore_gradient(value, node)
        return value

    def _decode_object_array(self, node: Node) -> np.ndarray:
        items = np.fromiter(self._decode_items(node["items"]), object).reshape(node["shape"])
        array = self._get_live(node) if "initial" in node else items
        array[...] = items
        return array

    def _decode_sparse_tensor(self, node: Node) -> torch.Tensor:
        indices, values, shape = self._decode_items(node["parts"])
        return torch.sparse_coo_tensor(
            indices, values, shape, check_invariants=True, is_coalesced=node["coalesced"]
        )

    def _decode_tensordict(self, node: Node) -> TensorDict:
        items, live = self.decode(node["items"]), self._get_live(node)
        if live is None or live.batch_size != torch.Size(node["shape"]):
            return TensorDict(items, batch_size=node["shape"])
        return live.select(inplace=True).update(items)

    def _decode_numpy_generator(self, node: Node) -> np.random.Generator:
        bit_generator = self.decode(node["source"])
        if "initial" not in node:
            return np.random.Generator(bit_generator)
        generator = self._get_live(node)
        generator.__init__(bit_generator)
        return generator

    def _decode_bit_generator(self, node: Node) -> np.random.BitGenerator:
        state, seed_state = self.decode(node["state"])
        generator_class = self._get_definition(node["class"])
        generator = self._get_live(node) or generator_class.__new__(generator_class)
        generator.__init__(np.random.SeedSequence(**seed_state) if seed_state else 0)
        generator.state = state
        return generator

    def _decode_random_state(self, node: Node) -> np.random.RandomState:
        generator = self._get_live(node) or np.random.RandomState(0)
        generator.set_state(self.decode(node["state"]))
        return generator

    def _decode_torch_generator(self, node: Node) -> torch.Generator:
        generator = self._get_live(node) or torch.Generator(node["device"])
        generator.set_state(self.decode(node["state"]))
        return generator

    def _decode_python_random(self, node: Node) -> random.Random:
        generator = self._get_live(node) or random.Random(0)
        generator.setstate(self.decode(node["state"]))
        return generator

    def _decode_object(self, node: Node) -> Any:
        # Registered before its members, which may refer back to it.
        target = self._objects[node["id"]] = self._create_object(node)
        if "template" in node:
            state = self.decode(node["state_dict"])
            flags = {name: getattr(item, "requires_grad", False) for name, item in state.items()}
            for name, parameter in target.named_parameters():
                parameter.requires_grad_(flags[name])  # `assign` keeps the module's flags
            target.load_state_dict(state, assign=True)
            target.train(node["training"])
        elif "state_dict" in node:
            target.load_state_dict(self.decode(node["state_dict"]))
        if "items" in node or "pairs" in node:
            self._fill_container(target, node)
        self.restore_attributes(target, node)
        if isinstance(target, nn.RNNBase) and "initial" not in node:
            target._init_flat_weights()
        if isinstance(target, Optimizer) and "state_dict" not in node:
            target.__setstate__({})  # adds the hook tables that its __init__ would have
            target.load_state_dict(target.state_dict())  # moves the state to the parameters' device
        return target

    def _create_object(self, node: Node) -> Any:
        """A new object is allocated without calling its class: the attributes are its state."""
        if "initial" in node:
            return self._get_live(node)
        if "template" in node:
            return copy.deepcopy(self.get_initial(node["template"]))
        object_class = self._get_definition(node["class"])
        base = next(
            cls for cls in object_class.__mro__ if cls in (*reflection.STANDARD_TYPES, object)
        )
        target = base.__new__(object_class)
        if isinstance(target, nn.Module):
            nn.Module.__init__(target)
        elif isinstance(target, deque):
            deque.__init__(target, maxlen=node["maxlen"])
        return target

    def _fill_container(self, container: Any, node: Node) -> None:
        # The standard type's methods, as a subclass's may need attributes that come later.
        base: Any = next(cls for cls in type(container).__mro__ if cls in reflection.STANDARD_TYPES)
        if isinstance(container, defaultdict):
            container.default_factory = self.decode(node["factory"])
        if "pairs" in node:
            pairs = [self._decode_items(pair) for pair in node["pairs"]]
            base.clear(container)
            for key, value in pairs:
                base.__setitem__(container, key, value)
        else:
            items = self._decode_items(node["items"])
            base.clear(container)
            (base.update if base is set else base.extend)(container, items)
