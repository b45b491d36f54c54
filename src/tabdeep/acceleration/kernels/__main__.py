"""Compiles the large kernels into the disk cache. A first run starts this as a process."""

from tabdeep.acceleration.kernels import adam, elementwise, indexing, matrix, pruning, reduction
from tabdeep.acceleration.kernels.compilation import Kernel

if __name__ == "__main__":
    # A run compiles those of a forward pass itself, before it needs those of an update.
    for module in (pruning, reduction, indexing, adam, matrix, elementwise):
        for value in vars(module).values():
            if isinstance(value, Kernel):
                _ = value.compiled
