"""Converting Gymnasium's observation and action spaces to `Spaces`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from tabdeep.config import limits
from tabdeep.envs.spaces import Dimension, Spaces, list_leaves
from tabdeep.errors import InputError

# Many environments declare an unbounded dimension with the largest float32.
UNBOUNDED = 1e30
MAX_EXACT_INTEGER = 2**24
SIZE_ADVICE = "Use --wrappers to make it smaller."


def convert_spaces(observation_space: Space, action_space: Space) -> Spaces:
    """Raises InputError for a space that is unsupported or too large."""
    action_fields = _get_action_fields(action_space)
    limits.check_limit(
        "The number of actions", action_fields["actions"], limits.MAX_ACTIONS, SIZE_ADVICE
    )
    structure = _get_structure(observation_space)
    size = sum(size for _, size in list_leaves(structure))
    limits.check_limit(
        "The values in an observation", size, limits.MAX_OBSERVATION_SIZE, SIZE_ADVICE
    )
    if size == 0:
        raise InputError(f"The observation space {observation_space} has no values.")
    dimensions = list(_iterate_dimensions(observation_space, "observation"))
    return Spaces(dimensions=dimensions, structure=structure, **action_fields)


def _get_action_fields(space: Space) -> dict[str, Any]:
    if isinstance(space, spaces.Discrete):
        return {"actions": int(space.n), "first_action": int(space.start)}
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if not isinstance(space, spaces.MultiDiscrete):
        raise InputError(
            f"Actions must be Discrete, MultiDiscrete or MultiBinary, and this task's are {space}."
        )
    sizes, first_actions = space.nvec.ravel().tolist(), space.start.tolist()
    return {"actions": math.prod(sizes), "action_sizes": sizes, "first_actions": first_actions}


def _get_structure(space: Space) -> Any:
    if isinstance(space, spaces.Tuple):
        return [_get_structure(part) for part in space.spaces]
    if isinstance(space, spaces.Dict):
        return {key: _get_structure(part) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return math.prod(space.shape or ())
    raise InputError(
        "Observations must be Box, Discrete, MultiDiscrete, MultiBinary, or a Tuple or Dict of "
        f"those. This task has a {type(space).__name__}. Use --wrappers to convert or remove it."
    )


def _iterate_dimensions(space: Any, name: str) -> Iterator[Dimension]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from _iterate_dimensions(part, f"{name}[{key!r}]")
        return
    kind, lows, highs = _get_kind_and_bounds(space)
    max_magnitude = UNBOUNDED if kind == "real" else MAX_EXACT_INTEGER
    entries = zip(np.ndindex(space.shape), np.ravel(lows), np.ravel(highs), strict=True)
    for index, *bounds in entries:
        label = f"{name}{list(index)}" if index else name
        low, high = (bound if abs(bound) <= max_magnitude else None for bound in map(float, bounds))
        if kind == "category" and None in (low, high):
            raise InputError(f"{label} has values past the limit of {MAX_EXACT_INTEGER:,}.")
        yield Dimension(name=label, kind=kind, low=low, high=high)


def _get_kind_and_bounds(space: Any) -> tuple[Any, Any, Any]:
    if isinstance(space, spaces.Discrete):
        return "category", space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return "category", space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return "integer", np.zeros(space.shape), np.ones(space.shape)
    return "real" if np.issubdtype(space.dtype, np.floating) else "integer", space.low, space.high
