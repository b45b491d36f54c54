"""Checking that an agent can act on a task other than the one that it was trained on."""

import math
from typing import Any

from tabdeep.envs.spaces import Dimension, Spaces, list_paths

FLOAT32_TOLERANCE = 1e-6


def find_mismatch(agent: Spaces, task: Spaces, compare_bounds: bool) -> str | None:
    """Describe the first difference that would make the agent's actions meaningless, if any."""
    if _format_actions(agent) != _format_actions(task):
        return _format_mismatch(_format_actions(agent), _format_actions(task))
    if len(agent.dimensions) != len(task.dimensions):
        return _format_mismatch(
            *(f"{len(spaces.dimensions)} observation values" for spaces in (agent, task))
        )
    if _list_keys(agent.structure) != _list_keys(task.structure):
        return _format_mismatch(_format_keys(agent), _format_keys(task))
    for expected, actual in zip(agent.dimensions, task.dimensions, strict=True):
        if not _is_compatible(expected, actual, compare_bounds):
            return _format_mismatch(_format_dimension(expected), _format_dimension(actual))
    return None


def _is_compatible(expected: Dimension, actual: Dimension, compare_bounds: bool) -> bool:
    if "category" in (expected.kind, actual.kind):
        return expected.kind == actual.kind and expected.bounds == actual.bounds
    return not compare_bounds or all(
        math.isclose(first, second, rel_tol=FLOAT32_TOLERANCE)
        for first, second in zip(expected.interval, actual.interval, strict=True)
    )


def _list_keys(structure: Any) -> list[tuple[str, ...]]:
    """The Dict keys that lead to each observation value, in flattened order."""
    return [tuple(key for key in path if isinstance(key, str)) for path in list_paths(structure)]


def _format_mismatch(agent_text: str, task_text: str) -> str:
    return f"The agent has {agent_text}, and the task has {task_text}."


def _format_actions(spaces: Spaces) -> str:
    if spaces.action_sizes is not None:
        return f"MultiDiscrete actions of sizes {spaces.action_sizes}"
    return f"actions {spaces.first_action} to {spaces.first_action + spaces.actions - 1}"


def _format_keys(spaces: Spaces) -> str:
    has_keys = any(_list_keys(spaces.structure))
    return f"the observation keys and sizes {spaces.structure}" if has_keys else "no Dict keys"


def _format_dimension(dimension: Dimension) -> str:
    low, high = dimension.interval
    return f"{dimension.name} ({dimension.kind}) with bounds {low:g} to {high:g}"
