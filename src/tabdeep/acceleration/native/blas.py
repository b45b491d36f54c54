"""Finding a BLAS `sgemm` that runs on the calling thread alone.

The executor shares work between threads itself. A library's own threads would make results
depend on their number, and would spin while another program holds a core.
"""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from numba.extending import get_cython_function_address


class Blas(NamedTuple):
    sgemm: int
    # Sets the calling thread's thread count and returns the previous one. 0 if there is none.
    set_thread_count: int


def _get_address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@cache
def find_blas() -> Blas:
    """PyTorch's MKL where it is exported (x86 Linux), as it is quicker. Otherwise SciPy's."""
    for path in Path(torch.__file__).parent.glob("lib/libtorch_cpu.so"):
        library = ctypes.CDLL(str(path))
        if hasattr(library, "sgemm_") and hasattr(library, "MKL_Set_Num_Threads_Local"):
            return Blas(*map(_get_address, (library.sgemm_, library.MKL_Set_Num_Threads_Local)))
    return find_scipy_blas()


def find_scipy_blas() -> Blas:
    """Also limits the OpenBLAS that SciPy's wheels bundle to one thread, for the whole process."""
    import scipy

    sgemm = get_cython_function_address("scipy.linalg.cython_blas", "sgemm")
    package = Path(scipy.__file__).parent
    for directory in (package.with_name("scipy.libs"), package / ".dylibs"):
        for path in directory.glob("libscipy_openblas*"):
            ctypes.CDLL(str(path)).scipy_openblas_set_num_threads(1)
    return Blas(sgemm, 0)
