"""Random streams that are plain state: two 64-bit words each, advanced by xoroshiro128+.

Each environment has its own stream, so its episodes do not depend on `num_envs`.
"""

import math
from enum import IntEnum

import numpy as np

from tabdeep.jit import compiled


class RngPhase(IntEnum):
    """Streams of different phases are independent. Changing a value changes every run."""

    TRAINING = 0
    LEARNER = 1
    VALIDATION = 2
    EVALUATION = 3


class RngConsumer(IntEnum):
    TASK = 0
    POLICY = 1


def create_rng_states(
    seed: int, phase: RngPhase, consumer: RngConsumer, count: int, first_index: int = 0
) -> np.ndarray:
    """Return the states of `count` consecutive streams, as uint64 [count, 2].

    A stream depends on its index, counted from `first_index`, and not on `count`.
    """
    generator = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(phase, consumer)))
    return generator.advance(2 * first_index).random_raw((count, 2))


@compiled
def _rotate_left(word: np.uint64, bits: int) -> np.uint64:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@compiled
def draw_uint64(rng_state: np.ndarray) -> np.uint64:
    first, second = rng_state[0], rng_state[1]
    mixed = first ^ second
    rng_state[0] = _rotate_left(first, 24) ^ mixed ^ (mixed << np.uint64(16))
    rng_state[1] = _rotate_left(mixed, 37)
    return np.add(first, second)  # wraps around; without the JIT, `+` would warn of it


@compiled
def uniform(rng_state: np.ndarray) -> float:
    """Draw from [0, 1), using the 53 high bits: the low bits of xoroshiro128+ are weak."""
    return np.int64(draw_uint64(rng_state) >> np.uint64(11)) * 2.0**-53


@compiled
def randint(rng_state: np.ndarray, count: int) -> int:
    """Draw an integer from [0, `count`), by scaling the 32 high bits."""
    return int(np.int64(draw_uint64(rng_state) >> np.uint64(32)) * count >> 32)


@compiled
def normal(rng_state: np.ndarray) -> float:
    """Draw from the standard normal distribution, by the Box-Muller transform."""
    radius = math.sqrt(-2 * math.log(1 - uniform(rng_state)))
    return radius * math.cos(math.tau * uniform(rng_state))
