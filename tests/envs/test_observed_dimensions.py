import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabdeep.envs.observed_dimensions import measure_dimension
from tabdeep.envs.spaces import Dimension

UNIFORM = np.random.default_rng(0).random(2000)


def measure(samples, low=None, high=None, kind="real"):
    declared = Dimension(name="x", kind=kind, low=low, high=high)
    return measure_dimension(declared, np.array(samples, np.float64))


@given(st.integers(5, 1000), st.floats(0.01, 100))
def test_spacing_of_float32_lattice_is_its_step(count, step):
    samples = (np.arange(count) * step).astype(np.float32)
    assert measure(samples).spacing == pytest.approx(step, rel=1e-6)


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([3, 3, 3], None),
        (UNIFORM, None),
        (np.repeat(UNIFORM[:40], 50), None),  # drawn once for each episode
        (np.maximum(UNIFORM, 0.95), None),  # mostly clipped
        ([0, 7, 3], 3),
        ([12.5, 19, 31.25] * 5, 6.5),
        ([0.1 + 0.2, 0.3, 0.1, 0.2, 0.4, 0.5], pytest.approx(0.1)),
    ],
)
def test_spacing_is_none_unless_values_are_few(samples, expected):
    assert measure(samples).spacing == expected


@pytest.mark.parametrize(
    ("samples", "kind", "expected"),
    [
        (UNIFORM * 1.05, "real", (0, 1)),
        (UNIFORM * 40, "real", None),
        ([0, 1, 2], "integer", None),
        ([0, 1], "integer", (0, 1)),
    ],
)
def test_contradicted_bounds_are_dropped(samples, kind, expected):
    assert measure(samples, 0, 1, kind).bounds == expected


def test_offset_shifts_large_close_values():
    dimension = measure(1.7e9 + np.arange(5), 1.7e9 - 1, 1.7e9 + 9)
    assert (dimension.offset, dimension.observed_range, dimension.bounds) == (
        1.7e9,
        (0, 4),
        (-1, 9),
    )
    assert measure([1000, 1001]).offset == 0
