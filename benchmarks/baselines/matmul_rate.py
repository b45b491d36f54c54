"""The best rate at which torch multiplies large matrices on this CPU: `matmul_rate.py DTYPE`."""

import json
import sys
import timeit

import torch

MATRIX_SIZE = 1_024


def measure_peak_flops(dtype: torch.dtype) -> float:
    """The faster of torch's default product and oneDNN's, which differ by CPU."""
    layouts = [torch.randn(MATRIX_SIZE, MATRIX_SIZE).to(dtype)]
    if torch.backends.mkldnn.is_available():
        layouts.append(layouts[0].to_mkldnn())
    return max(2 * MATRIX_SIZE**3 / time_product(matrix) for matrix in layouts)


def time_product(matrix: torch.Tensor) -> float:
    times = timeit.repeat(lambda: torch.nn.functional.linear(matrix, matrix), number=1, repeat=30)
    return min(times)


if __name__ == "__main__":
    print(json.dumps({"flops_per_second": measure_peak_flops(getattr(torch, sys.argv[1]))}))
