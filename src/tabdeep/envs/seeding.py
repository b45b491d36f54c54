"""Making an episode depend on its seed alone, whichever generator the environment draws from.

Exact resume replays open episodes from their seeds, and evaluation must not depend on which
episodes run in parallel. Gymnasium seeds only `np_random`, so this module seeds the others.
"""

import copy
import random
from collections.abc import Callable, Collection, Iterator
from functools import partial
from types import FunctionType
from typing import Any

import gymnasium
import numpy as np

from tabdeep.envs.env_factory import iterate_layers
from tabdeep.envs.wrappers import TransparentWrapper
from tabdeep.utils.object_hashes import is_library_module

Seeder = Callable[[int], Any]

GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random)
GLOBAL_MODULES: dict[str, Any] = {"random": random, "np.random": np.random}
MAX_SEARCH_DEPTH = 7
MAX_SEARCHED_ITEMS = 64  # of a list or dict
# The golden ratio's bits, which put consecutive seeds far apart.
_SEED_MULTIPLIER = 0x9E3779B97F4A7C15F39CC0605CEDC835


def seed_in_place(generator: np.random.Generator, seed: int) -> None:
    """Set the generator's state, which is ten times faster than creating a generator."""
    bit_generator = generator.bit_generator
    if isinstance(bit_generator, np.random.PCG64):
        state: Any = {"state": seed * _SEED_MULTIPLIER % 2**128, "inc": 1}
        bit_generator.state = {
            "bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0,
        }  # fmt: skip
    else:
        bit_generator.state = type(bit_generator)(seed).state


def hash_global_rng_states() -> dict[str, int]:
    """Return a value for each of `GLOBAL_MODULES` that changes when it is drawn from."""
    numpy_state: Any = np.random.get_state()
    _, words, *position = numpy_state
    return {"random": hash(random.getstate()), "np.random": hash((bytes(words), *position))}


class SeededGenerators(TransparentWrapper):
    """Seeds an instance's generators at each reset, and shared ones at each step too.

    Args:
        reset_modules: The keys of `GLOBAL_MODULES` that `reset` draws from.
        step_modules: Those that `step` draws from.
    """

    def __init__(
        self, env: gymnasium.Env, reset_modules: Collection[str], step_modules: Collection[str]
    ) -> None:
        super().__init__(env)
        _copy_spaces(env.unwrapped)
        self._seed = 0
        self._instance_seeders = _make_seeders(_find_instance_generators(env))
        self._shared_seeders = _make_seeders(_find_shared_generators(type(env.unwrapped)))
        self.set_modules(reset_modules, step_modules)

    def set_modules(self, reset_modules: Collection[str], step_modules: Collection[str]) -> None:
        reset_seeders, step_seeders = (
            self._shared_seeders + [GLOBAL_MODULES[name].seed for name in names]
            for names in (reset_modules, step_modules)
        )
        self._reset_seeders = self._instance_seeders + reset_seeders
        self._step_seeders = step_seeders
        # Most environments have nothing to seed in a step, and then skip this wrapper's call.
        vars(self)["step"] = self._seed_and_step if step_seeders else self.env.step

    def reset(self, **kwargs: Any) -> Any:
        if kwargs.get("seed") is not None:
            self._seed = kwargs["seed"]
        self._call_seeders(self._reset_seeders)
        return self.env.reset(**kwargs)

    def _seed_and_step(self, action: Any) -> Any:
        self._call_seeders(self._step_seeders)
        return self.env.step(action)

    def _call_seeders(self, seeders: list[Seeder]) -> None:
        for seeder in seeders:
            # A 64-bit linear congruential generator, with Knuth's constants.
            self._seed = (self._seed * 6364136223846793005 + 1442695040888963407) % 2**64
            seeder(self._seed >> 32)


def _make_seeders(generators: Iterator[Any]) -> list[Seeder]:
    return [
        partial(seed_in_place, generator)
        if isinstance(generator, np.random.Generator)
        else generator.seed
        for generator in generators
    ]


def _copy_spaces(env: gymnasium.Env) -> None:
    """`space.sample()` draws from the space's generator, and instances often share a space."""
    for name in ("action_space", "observation_space"):
        vars(env)[name] = copy.deepcopy(getattr(env, name))


def _find_instance_generators(env: gymnasium.Env) -> Iterator[Any]:
    visited: set[int] = set()
    for layer in reversed(list(iterate_layers(env))):
        yield from _find_generators(layer, MAX_SEARCH_DEPTH, visited)


def _find_generators(value: Any, depth: int, visited: set[int]) -> Iterator[Any]:
    """Yield the generators in the attributes of `value`, except an environment's `np_random`."""
    if depth == 0 or id(value) in visited:
        return
    visited.add(id(value))
    if isinstance(value, GENERATOR_TYPES):
        yield value
    for child in _list_children(value):
        yield from _find_generators(child, depth - 1, visited)


def _list_children(value: Any) -> list[Any]:
    if isinstance(value, gymnasium.spaces.Dict | gymnasium.spaces.Tuple):
        return [value.spaces]
    if isinstance(value, gymnasium.Space):
        return [value.np_random]
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return list(items) if len(items) <= MAX_SEARCHED_ITEMS else []
    if isinstance(value, gymnasium.Env) or not is_library_module(type(value).__module__):
        return [
            item for name, item in getattr(value, "__dict__", {}).items() if name != "_np_random"
        ]
    return []


def _find_shared_generators(env_class: type) -> Iterator[Any]:
    """Yield the generators that are class attributes, or globals that a method names."""
    candidates = []
    for base in env_class.__mro__:
        if not is_library_module(base.__module__):
            for attribute in vars(base).values():
                candidates.append(attribute)
                if isinstance(attribute, FunctionType):
                    candidates += map(attribute.__globals__.get, attribute.__code__.co_names)
    yield from {id(item): item for item in candidates if isinstance(item, GENERATOR_TYPES)}.values()
