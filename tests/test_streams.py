import numpy as np
from scipy import stats

from tabdeep.jit import get_cached_kernel
from tabdeep.streams import RngConsumer, RngPhase, create_rng_states, draw_uint64, randint, uniform


def test_draw_uint64_matches_xoroshiro128_plus():
    # From (1, 2): 1 ^ 2 = 3, so the state becomes 2^24 ^ 3 ^ 3 * 2^16 and 3 * 2^37.
    rng_state = np.array([1, 2], np.uint64)
    words = [get_cached_kernel(draw_uint64)(rng_state) for _ in range(2)]
    assert words == [3, 2**24 + 3 + 3 * 2**16 + 3 * 2**37]


def test_draws_are_uniform():
    rng_state = create_rng_states(0, RngPhase.TRAINING, RngConsumer.TASK, 1)[0]
    assert (
        stats.kstest([get_cached_kernel(uniform)(rng_state) for _ in range(5000)], "uniform").pvalue
        > 0.01
    )
    counts = np.bincount([get_cached_kernel(randint)(rng_state, 5) for _ in range(5000)])
    assert len(counts) == 5 and stats.chisquare(counts).pvalue > 0.01


def test_streams_differ_across_seeds_phases_and_envs():
    rng_states = [
        create_rng_states(seed, phase, consumer, 50)
        for seed in range(20)
        for phase in RngPhase
        for consumer in RngConsumer
    ]
    assert len(np.unique(rng_states)) == np.size(rng_states)


def test_stream_is_independent_of_count():
    all_states = create_rng_states(3, RngPhase.EVALUATION, RngConsumer.TASK, 10)
    assert (
        create_rng_states(3, RngPhase.EVALUATION, RngConsumer.TASK, 4, first_index=6)
        == all_states[6:]
    ).all()
