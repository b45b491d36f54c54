"""Saving and restoring the attributes that a user's algorithm adds to the built-in ones."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from tabdeep.checkpoint import reflection
from tabdeep.checkpoint.decoding import Decoder
from tabdeep.checkpoint.encoding import Encoder
from tabdeep.checkpoint.inventory import ROOT, Inventory
from tabdeep.checkpoint.migrations import restore_format_1_attributes
from tabdeep.errors import InputError

MAX_LISTED_ATTRIBUTES = 5
SCHEDULE_PARAMETERS = ("start", "final", "fraction", "decay", "power")


class UserState:
    def __init__(self, algorithm: Any, built_in: Mapping[str, Any], device: str) -> None:
        """Create this straight after the algorithm, as it records what `__init__` built.

        Args:
            built_in: By stored key, the objects that are stored explicitly or have no state.
        """
        self.algorithm, self.built_in_keys, self.device = algorithm, set(built_in), device
        self.inventory = Inventory(algorithm, built_in)
        self._initial_schedules = self._get_schedule_parameters()
        self._has_warned = False

    def state_dict(self) -> dict[str, Any]:
        encoder, inventory = Encoder(self.inventory), self.inventory
        state = {
            "algorithm": encoder.encode(self.algorithm, ROOT),
            "models": {
                inventory.paths[id(model)]: encoder.encode_attributes(model, type(model).__name__)
                for model in inventory.custom_models
            },
            "schedules": {
                name: parameters
                for name, parameters in self._get_schedule_parameters().items()
                if parameters != self._initial_schedules.get(name, parameters)
            },
            # A user's optimizer may accumulate gradients over batches, or freeze a layer.
            "gradients": {
                path: encoder.encode_gradient(value, path)
                for path, value in inventory.objects.items()
                if path in inventory.built_in_paths
                and isinstance(value, nn.Parameter)
                and (value.grad is not None or not value.requires_grad)
            },
        }
        # A class with its own `state_dict` stores there what reflection cannot.
        overrides_state_dict = reflection.is_user_defined(type(self.algorithm).state_dict)
        unsupported = [] if overrides_state_dict else encoder.unsupported[:MAX_LISTED_ATTRIBUTES]
        if unsupported and not self._has_warned:
            self._has_warned = True
            message = self._format_unsupported(unsupported)
            logging.getLogger("tabdeep").warning("This run will not be resumable: %s.", message)
        data = torch.cat(encoder.chunks)
        return state | {"unsupported": unsupported, "blocks": encoder.blocks, "data": data}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if "format_1_attributes" in state:
            attributes = state["format_1_attributes"]
            restore_format_1_attributes(self.algorithm, attributes, self.built_in_keys)
            return
        if state["unsupported"]:
            raise InputError(self._format_unsupported(state["unsupported"]))
        decoder = Decoder(self.inventory, state["blocks"], state["data"], self.device)
        decoder.decode(state["algorithm"])
        for path, node in state["models"].items():
            decoder.restore_attributes(decoder.get_initial(path), node)
        for path, node in state["gradients"].items():
            decoder.restore_gradient(decoder.get_initial(path), node)
        for name, parameters in state["schedules"].items():
            vars(self.algorithm.schedules[name]).update(parameters)

    def _get_schedule_parameters(self) -> dict[str, dict[str, float | None]]:
        """The settings give these their values, but a user's algorithm may change them."""
        return {
            name: {key: getattr(schedule, key) for key in SCHEDULE_PARAMETERS}
            for name, schedule in self.algorithm.schedules.items()
        }

    def _format_unsupported(self, paths: list[str]) -> str:
        return (
            f"the state of {type(self.algorithm).__name__} in {', '.join(paths)} cannot be stored. "
            "Keep it in numbers, arrays, tensors, containers or your own classes, and create "
            "functions in __init__"
        )
