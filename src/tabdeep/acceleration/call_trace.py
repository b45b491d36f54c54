"""Which Python code runs in one call, and whether it does anything that a replay would omit."""

import dis
import gc
import sys
from functools import cache
from types import CodeType, FrameType
from typing import Any

# Their functions are taken to depend only on their arguments and on their objects' attributes.
TENSOR_LIBRARIES = {"torch", "tensordict", "torchrl"}
_SUPPORT_LIBRARIES = {
    *("llvmlite", "numba", "numpy", "packaging", "pyvers", "typing_extensions"),
    *sys.stdlib_module_names,
}
# The capture mechanism itself, which tells the active tracer what it does.
_TRUSTED_MODULES = (
    "call_trace", "capture", "compilation", "guard", "kernels", "loop", "native", "tracing",
)  # fmt: skip
_TRUSTED_PREFIXES = (
    *("namedtuple_", "tabdeep.jit", "tabdeep.utils.clock"),
    "tabdeep.utils.interrupts",  # its signal handler can run inside any call
    *(f"{__package__}.{name}" for name in _TRUSTED_MODULES),
)
_IMPURE_PREFIXES = (
    *("torch.random", "torch.serialization", "torch.optim.lr_scheduler", "torch._tensor_str"),
    *("torch.utils.data", "torch.utils.tensorboard", "torchrl.record", "torchrl.data.replay"),
)
# These take values out of tensors, or change hidden state, with no operation that a tracer sees.
_IMPURE_METHODS = {"__array__", "__dlpack__", "__format__", "numpy", "tolist"}
_IMPURE_NAMES = {
    *_IMPURE_METHODS,
    *("backward", "Generator", "manual_seed", "seed", "get_state", "set_state"),
    *("data_ptr", "untyped_storage", "_version"),
}
_IMPURE_BUILTINS = {"print", "open", "input", "eval", "exec", "breakpoint", "globals", "__import__"}


def is_trusted_module(module: str) -> bool:
    return module.partition(".")[0] in _SUPPORT_LIBRARIES or module.startswith(_TRUSTED_PREFIXES)


class CallTrace:
    """Collects the code that runs in this thread inside a `with` block.

    "Checked" code is all that is outside the libraries above: the user's, and tabdeep's own.
    """

    def __init__(self) -> None:
        self.checked_code: set[CodeType] = set()
        self.library_code: set[CodeType] = set()
        self.has_impure_call = self.has_user_code = False

    def __enter__(self) -> "CallTrace":
        # A collection runs unrelated finalizers and callbacks. They would count as part of the
        # call, so chance would decide whether it is compiled, and with that how it rounds.
        self._previous, self._was_gc_enabled = sys.gettrace(), gc.isenabled()
        gc.disable()
        sys.settrace(self._record_call)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._previous)
        if self._was_gc_enabled:
            gc.enable()

    def _record_call(self, frame: FrameType, event: str, argument: Any) -> None:
        module, code = str(frame.f_globals.get("__name__")), frame.f_code
        package = module.partition(".")[0]
        if package in TENSOR_LIBRARIES:
            self.library_code.add(code)
            if module.startswith(_IMPURE_PREFIXES) or code.co_name in _IMPURE_METHODS:
                self.has_impure_call = True
        elif not is_trusted_module(module):
            self.checked_code.add(code)
            self.has_user_code |= package != "tabdeep"

    def is_replayable(self) -> bool:
        return not self.has_impure_call and all(map(_is_replayable, self.checked_code))

    def get_checked_names(self) -> set[str]:
        """The globals and attributes that checked code may use, also by `getattr` and a string."""
        names: set[str] = set()
        for code in self.checked_code:
            names.update(code.co_names, [code.co_name])
            names.update(value for value in code.co_consts if isinstance(value, str))
        return names

    def get_library_names(self) -> set[str]:
        return {name for code in self.library_code for name in code.co_names}


@cache
def _is_replayable(code: CodeType) -> bool:
    """An import is refused too, as it gives access to a module that no guard can reach."""
    return not any(
        instruction.opname == "IMPORT_NAME"
        or (instruction.opname == "LOAD_GLOBAL" and instruction.argval in _IMPURE_BUILTINS)
        or (instruction.opcode in dis.hasname and instruction.argval in _IMPURE_NAMES)
        for instruction in dis.get_instructions(code)
    )
