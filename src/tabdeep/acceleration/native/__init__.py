"""The native executor: runs a trace of ATen operations without Python or PyTorch's dispatcher.

`lower_trace` turns each operation into instructions (`rules/`), removes needless ones
(`optimization`), finds those that may run side by side (`scheduling`), gives temporary tensors
shared memory (`allocation`), and returns a `Program`. Its table of integers is all that depends on
the trace: the compiled code (`../kernels/`) is the same for every shape and algorithm.
"""

from tabdeep.acceleration.native.allocation import Arena
from tabdeep.acceleration.native.builder import UnsupportedOperation
from tabdeep.acceleration.native.calls import (
    KernelCall,
    OpaqueCall,
    ProgramCall,
    PythonCall,
    Repeat,
)
from tabdeep.acceleration.native.lowering import lower_trace, run_steps
from tabdeep.acceleration.native.program import Program
from tabdeep.acceleration.native.workers import set_thread_count

__all__ = [
    "Arena",
    "KernelCall",
    "OpaqueCall",
    "Program",
    "ProgramCall",
    "PythonCall",
    "Repeat",
    "UnsupportedOperation",
    "lower_trace",
    "run_steps",
    "set_thread_count",
]
