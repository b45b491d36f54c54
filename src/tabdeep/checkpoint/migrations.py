"""Converting the content of earlier checkpoint formats to the current one.

A study directory needs no step of its own: its checkpoints are those of its run directories.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch

from tabdeep.utils.stateful import copy_in_place

# Format 1 stored DQN's TorchRL loss whole, under TorchRL's names.
FORMAT_1_TARGET_PREFIX = "target_value_network_params.module.0.module."


def migrate_content(content: dict[str, Any], kind: str, version: int) -> dict[str, Any]:
    if version == 1:
        if kind == "agent":
            # Format 1 did not record a model's class, so it loads as a built-in one by default.
            content |= {"model_class": None, "custom_forward": False, "model_attributes": {}}
        else:
            content["task"] = {"probe": None, "spaces": None}
            _migrate_format_1_trainer(content["trainer"])
    return content


def _migrate_format_1_trainer(trainer: dict[str, Any]) -> None:
    algorithm = trainer["algorithm"]
    trainer["global_rng"] = None
    # Only the algorithm's class can tell its user's attributes from the built-in ones.
    trainer["user_state"] = {"format_1_attributes": dict(algorithm)}
    if trainer["best"] is not None:
        trainer["best"]["model_attributes"] = {}
    if isinstance(loss := algorithm.get("td_loss"), dict):
        algorithm["td_target_network"] = {
            key.removeprefix(FORMAT_1_TARGET_PREFIX): tensor
            for key, tensor in loss.items()
            if key.startswith(FORMAT_1_TARGET_PREFIX)
            and not key.endswith("number_axes")  # constant
        }
    if "table" in algorithm and len(algorithm["table"]["weight"]) > len(
        algorithm["model"]["weight"]
    ):
        # Double Q-learning stored its two tables one above the other, and their mean as the model.
        first, second = algorithm["table"]["weight"].chunk(2)
        algorithm["half_difference"] = {"weight": (first - second) / 2}
        algorithm["table"] = algorithm["model"]
    for state in algorithm.values():
        if isinstance(state, dict) and state.keys() == {"rows", "writer", "waiting"}:
            writer = state.pop("writer")
            state |= {"cursor": writer["_cursor"], "write_count": writer["_write_count"]}
        elif isinstance(state, dict) and state.keys() == {"streams", "held_action", "held_steps"}:
            state["epsilon"] = None  # a policy, which keeps the value that __init__ gave it


def restore_format_1_attributes(
    algorithm: Any, attributes: Mapping[str, Any], built_in_keys: Collection[str]
) -> None:
    """Format 1 stored an attribute by name if it was a number or array, or had a `state_dict`."""
    for name, saved in attributes.items():
        if name in built_in_keys:
            continue
        live = getattr(algorithm, name, None)
        if live is not None and hasattr(live, "load_state_dict"):
            live.load_state_dict(saved)
        elif isinstance(saved, np.ndarray | torch.Tensor):
            if getattr(live, "shape", None) == saved.shape and live.dtype == saved.dtype:  # type: ignore[union-attr]
                copy_in_place(live, saved)
            else:
                setattr(algorithm, name, saved)
        elif isinstance(saved, int | float):
            setattr(algorithm, name, saved)
