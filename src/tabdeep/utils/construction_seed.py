"""Making the random draws of a user's constructor or module-level code repeatable.

Training, evaluation and resuming each construct their own environments. A layout that the
constructor draws at random must be the same in all of them.
"""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium.utils import seeding


@contextmanager
def seed_construction(seed: int) -> Iterator[None]:
    """Seed the global generators, and new generators that get no seed, only within the block."""
    seed_source = random.Random(seed)
    with ExitStack() as stack:
        stack.enter_context(_seed_global(random, random.getstate, random.setstate, seed_source))
        stack.enter_context(
            _seed_global(np.random, np.random.get_state, np.random.set_state, seed_source)
        )
        stack.enter_context(_seed_new_generators(seed_source))
        if torch := sys.modules.get("torch"):  # code that uses it has imported it
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def _seed_global(
    module: ModuleType, get_state: Callable, set_state: Callable, seed_source: random.Random
) -> Iterator[None]:
    """Restore the caller's state afterwards, unless the block calls `module.seed` itself."""
    state, is_reseeded = get_state(), False

    def record_seed_call(original: Callable, *args: Any, **kwargs: Any) -> None:
        nonlocal is_reseeded
        is_reseeded = True
        original(*args, **kwargs)

    module.seed(seed_source.getrandbits(32))
    try:
        with _intercept_calls(module, "seed", record_seed_call):
            yield
    finally:
        if not is_reseeded:
            set_state(state)


@contextmanager
def _seed_new_generators(seed_source: random.Random) -> Iterator[None]:
    """Covers `np.random.default_rng()`, and Gymnasium's `np_random` before the first reset."""
    generators: list[np.random.Generator] = []

    def create_generator(original: Callable, seed: Any = None) -> Any:
        if seed is not None:
            return original(seed)
        result = original(seed_source.getrandbits(63))
        generators.append(result[0] if isinstance(result, tuple) else result)
        return result

    try:
        with (
            _intercept_calls(np.random, "default_rng", create_generator),
            _intercept_calls(seeding, "np_random", create_generator),
        ):
            yield
    finally:
        # Instances that keep such a generator for their episodes must remain independent.
        for generator in generators:
            generator.bit_generator.state = np.random.PCG64().state


@contextmanager
def _intercept_calls(module: ModuleType, name: str, handler: Callable) -> Iterator[None]:
    original, is_active = getattr(module, name), True

    def replacement(*args: Any, **kwargs: Any) -> Any:
        # `from module import name` within the block keeps this function after the block ends.
        return handler(original, *args, **kwargs) if is_active else original(*args, **kwargs)

    setattr(module, name, replacement)
    try:
        yield
    finally:
        is_active = False
        setattr(module, name, original)
