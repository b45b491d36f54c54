"""The global generators of `random` and `np.random`, which users' code may draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def seed_global_rngs(seed: int) -> None:
    # Both are Mersenne Twisters, so each needs its own seed to give a distinct sequence.
    python_seed, numpy_seed = np.random.SeedSequence(seed).spawn(2)
    random.seed(python_seed.generate_state(4).astype("<u4").tobytes())
    np.random.seed(numpy_seed.generate_state(4))


def get_global_rng_state() -> dict[str, Any]:
    version, words, gauss_next = random.getstate()
    return {
        "python": [version, np.array(words, np.int64), gauss_next],
        "numpy": np.random.get_state(legacy=False),
    }


def set_global_rng_state(state: dict[str, Any]) -> None:
    version, words, gauss_next = state["python"]
    random.setstate((version, tuple(words.tolist()), gauss_next))
    np.random.set_state(state["numpy"])


@contextmanager
def preserve_global_rng_state() -> Iterator[None]:
    """Restore both generators after the block."""
    state = get_global_rng_state()
    try:
        yield
    finally:
        set_global_rng_state(state)
