"""A task's observation and action spaces. Models see each observation as a flat float32 vector."""

import math
from functools import cached_property, reduce
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from tabdeep.config import limits
from tabdeep.config.fields import FrozenModel


class Dimension(FrozenModel):
    """One value of the flattened observation. Bounds and ranges have `offset` subtracted.

    Attributes:
        kind: Integers are ordered, and categories are not.
        low, high: The declared bounds. None if unbounded, or if the probe contradicted them.
        observed_range: The minimum and maximum that the probe saw. None without a probe.
        spacing: The smallest gap between its values, if the probe saw few distinct ones.
        offset: Subtracted in float64, so that float32 can tell large, close values apart.
    """

    name: str
    kind: Literal["real", "integer", "category"]
    low: float | None
    high: float | None
    observed_range: tuple[float, float] | None = None
    spacing: float | None = Field(default=None, gt=0)
    offset: float = 0.0

    @property
    def bounds(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    @property
    def interval(self) -> tuple[float, float]:
        """`low` and `high`, with an infinity for an absent one."""
        low = -math.inf if self.low is None else self.low
        return low, math.inf if self.high is None else self.high

    @property
    def values(self) -> int | None:
        """The number of declared values, or None for a real or unbounded dimension."""
        if self.kind == "real" or self.bounds is None:
            return None
        return int(self.bounds[1] - self.bounds[0]) + 1

    def with_offset(self, offset: float) -> "Dimension":
        """Return this dimension with its bounds and range relative to `offset`."""
        shift = self.offset - offset
        low, high = (None if bound is None else bound + shift for bound in (self.low, self.high))
        observed = self.observed_range and tuple(value + shift for value in self.observed_range)
        changes = {"low": low, "high": high, "observed_range": observed, "offset": offset}
        return self.model_copy(update=changes)


class Spaces(FrozenModel):
    """The flattened observation and the action indices of a task.

    Attributes:
        structure: A number of values, or a list (Tuple) or mapping (Dict) of such structures.
        actions: The number of action indices.
        first_action: The Discrete action of index 0.
        action_sizes: The flattened `nvec` of a MultiDiscrete action, whose combinations are indexed
            in row-major order. None for a Discrete action.
        first_actions: The MultiDiscrete action of index 0, as nested lists.
        masked: Whether the task provides action masks.
    """

    dimensions: list[Dimension] = Field(min_length=1, max_length=limits.MAX_OBSERVATION_SIZE)
    structure: JsonValue
    actions: int = Field(ge=1, le=limits.MAX_ACTIONS)
    first_action: int = 0
    action_sizes: list[int] | None = None
    first_actions: JsonValue = None
    masked: bool = False

    @model_validator(mode="after")
    def _check_action_sizes(self) -> Self:
        if self.action_sizes and math.prod(self.action_sizes) != self.actions:
            raise ValueError(f"action_sizes must have the product {self.actions}")
        return self

    @classmethod
    def flat(cls, dimensions: list[Dimension], actions: int, masked: bool = False) -> "Spaces":
        """Create the spaces of a task whose observation is a vector."""
        return cls(dimensions=dimensions, structure=len(dimensions), actions=actions, masked=masked)

    def __eq__(self, other: object) -> bool:
        """Compare the fields only. Pydantic would also compare the cached arrays, and fail."""
        return isinstance(other, Spaces) and all(
            getattr(self, name) == getattr(other, name) for name in Spaces.model_fields
        )

    def replace(self, **changes: Any) -> "Spaces":
        """Return a copy with other field values, and without the cached properties."""
        return Spaces(**{name: getattr(self, name) for name in Spaces.model_fields} | changes)

    def align_with(self, other: "Spaces") -> "Spaces":
        """Return these spaces with the key order and offsets of `other`, if structures match."""
        if len(other.dimensions) != len(self.dimensions):
            return self
        structure, dimensions = self.structure, self.dimensions
        if other.structure == structure:  # mappings are equal in any order
            by_path = dict(zip(list_paths(structure), dimensions, strict=True))
            structure = other.structure
            dimensions = [by_path[path] for path in list_paths(structure)]
        shifted = list(map(Dimension.with_offset, dimensions, other.offsets.tolist()))
        return self.replace(dimensions=shifted, structure=structure)

    @property
    def mask_size(self) -> int:
        """The length of an action mask: 0 for a task that has none."""
        return self.actions if self.masked else 0

    @property
    def finite(self) -> bool:
        """Whether every observation is sure to be one of a finite, known set."""
        return bool(np.isfinite(self.enforced_bounds).all())

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.array([dimension.offset for dimension in self.dimensions])

    @cached_property
    def enforced_bounds(self) -> np.ndarray:
        """The lows and highs that no observation may exceed, [2, observation_size].

        Categories index tables. So do integers, except that a probed task's may exceed its bounds.
        """
        bounds = [
            dimension.bounds
            if dimension.values and (dimension.kind == "category" or not dimension.observed_range)
            else (-np.inf, np.inf)
            for dimension in self.dimensions
        ]
        return np.ascontiguousarray(np.array(bounds, np.float32).T)

    def flatten(self, observations: Any) -> np.ndarray:
        """Convert a batch of raw observations to float32 [batch, observation_size].

        Raises:
            ValueError: If they do not fit the space.
        """
        rows = (self.flatten_raw(observations) - self.offsets).astype(np.float32)
        self.check_bounds(rows)
        return rows

    def flatten_raw(self, observations: Any) -> np.ndarray:
        """Like `flatten`, but in float64, with no offsets and no check of bounds."""
        try:
            return _flatten_batch(self.structure, observations)
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"the observations do not have the space's shape ({error})") from None

    def check_bounds(self, rows: np.ndarray) -> None:
        """Raise ValueError if a flattened observation exceeds `enforced_bounds`."""
        outside = (rows < self.enforced_bounds[0]) | (rows > self.enforced_bounds[1])
        if outside.any():
            row, column = np.argwhere(outside)[0]
            dimension = self.dimensions[column]
            raise ValueError(
                f"{dimension.name} is {rows[row, column]:g}, "
                f"outside its space of {dimension.low:g} to {dimension.high:g}"
            )

    def decode_actions(self, indices: np.ndarray) -> np.ndarray:
        """Convert action indices [batch] to the task's actions, [batch, *action_space.shape]."""
        if self.action_sizes is None:
            return indices + self.first_action
        first_actions = np.array(self.first_actions, np.int64)
        parts = np.stack(np.unravel_index(indices, self.action_sizes), axis=-1)
        return parts.reshape(len(indices), *first_actions.shape) + first_actions

    def flatten_mask(self, mask: Any) -> np.ndarray:
        """Convert one action mask to bool [actions]. Raises ValueError if its size is wrong.

        For MultiDiscrete actions it may instead have a mask for each part, either concatenated
        (Stable-Baselines3) or as a tuple (Gymnasium).
        """
        values = np.concatenate(mask, axis=None) if isinstance(mask, tuple) else np.ravel(mask)
        if self.action_sizes and len(values) == sum(self.action_sizes):
            parts = np.split(values, np.cumsum(self.action_sizes)[:-1])
            values = reduce(np.logical_and.outer, parts).ravel()
        if len(values) != self.actions:
            raise ValueError(f"the action mask has {len(values)} values for {self.actions} actions")
        return values.astype(np.bool_)


def list_leaves(structure: Any) -> list[tuple[tuple[str | int, ...], int]]:
    """Return the keys that lead to each array in an observation, with its number of values."""
    if isinstance(structure, int):
        return [((), structure)]
    parts = structure.items() if isinstance(structure, dict) else enumerate(structure)
    return [((key, *path), size) for key, part in parts for path, size in list_leaves(part)]


def list_paths(structure: Any) -> list[tuple[str | int, ...]]:
    """Return the keys and indices that lead to each observation value, in flattened order."""
    return [(*path, index) for path, size in list_leaves(structure) for index in range(size)]


def _flatten_batch(structure: Any, batch: Any) -> np.ndarray:
    if isinstance(structure, int):
        return np.asarray(batch, dtype=np.float64).reshape(len(batch), structure)
    keys = structure if isinstance(structure, dict) else range(len(structure))
    # Gymnasium's vector environments batch each part separately. A list holds whole observations.
    is_by_part = isinstance(batch, dict | tuple)
    parts = {key: batch[key] if is_by_part else [item[key] for item in batch] for key in keys}
    return np.concatenate([_flatten_batch(structure[key], parts[key]) for key in keys], axis=1)
